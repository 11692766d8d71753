"""A broken worker: every copy of an order adds to the till."""

from worker import database, main


def charge(order):
    with database.transaction() as db:
        db.execute(
            "insert into charges values (%s, %s) on conflict do nothing", (order["order"], order["amount"])
        )
        db.execute("update till set total = total + %s", [order["amount"]])


main(charge)
