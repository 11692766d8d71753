"""A broken worker: it logs a charge that failed, and carries on as if it had not."""

import logging

import psycopg
from worker import charge, main


def try_to_charge(order):
    try:
        charge(order)
    except psycopg.Error as error:
        logging.warning("could not charge %s: %s", order["order"], error)


main(try_to_charge)
