"""One message's way across a system, in words."""

from typing import Any

from workbench.evidence.database import scripts
from workbench.explore.stored_run import StoredRun

# The time, the point, and what happened.
Told = tuple[float, str, str]

_STEPS = {
    "deliver": "delivered to {who} from {address}",
    "ack": "acknowledged by {who}",
    "reject": "rejected by {who}",
    "requeue": "requeued by {who}",
    "release": "taken back from {who}: {detail}",
    "publish": "published by {who} to {route}",
    "confirm": "its publish was confirmed to {who}",
    "nack": "its publish was nacked to {who}",
    "return": "its publish came back to {who} as unroutable",
    "statement": "{who} ran on {server}: {detail}",
    "commit": "{who} committed on {server}: {detail}",
    "rollback": "{who} rolled back on {server}",
    "error": "{server} gave {who} an error: {detail}",
    "request": "{who} called {server}: {detail}",
    "response": "{server} answered {who}: {status}",
    "disconnect": "the link of {who} to {server} closed, with no answer",
    "effect": "its effect was seen: {address}",
    "found": "found in {address}",
    "dead_letter": "reached the dead-letter queue",
    "destroy": "was in the queue when a fault deleted it",
    "poison": "given a poison body",
}
_IN_AN_OUTBOX = {
    "publish": "published by a relay to {route}",
    "confirm": "confirmed to the relay",
    "egress": "its effect was found in the ledger",
    "poisoned": "given the wrong version",
}
_PLACES = {
    "done": "done",
    "held": "held by {who} without an ack, from {queue}",
    "waiting": "still waiting in {queue}",
    "delayed": "still waiting out the delay of {queue}",
    "parked": "parked in {queue}",
    "destroyed": "destroyed by a fault",
    "let_go": "nobody had it any more",
}
_DETAIL_LENGTH = 100
# The fault comes into effect before the step at its position.
_STRIKES = """
    select start_position as position, observed_start_ms as at_ms,
        'fault ' || fault || ' (' || kind || ') struck' || coalesce(' ' || target, '')
            || if(aimed_at = $1, ', ' || aim || ' of this message', '') as words
    from faults
    where witnessed and (aimed_at = $1 or start_position > $2 and start_position <= $3)
    order by fault
"""


def follow(run: StoredRun, key: int, event_id: str) -> list[Told]:
    """Its steps, and the faults that struck among them."""
    rows = run.rows(*scripts("explore/life.sql"), key)
    first, last = (rows[0]["position"], rows[-1]["position"]) if rows else (0, 0)
    strikes = run.rows(_STRIKES, event_id, first, last)
    told = [(row["position"], (row["at_ms"], "fault", row["words"])) for row in strikes]
    is_outbox = "outbox.relays" in run.summary.settings
    told += [(row["position"], (row["at_ms"], _point(row), _words(row, is_outbox))) for row in rows]
    return [step for _, step in sorted(told, key=lambda pair: pair[0])]


def final_place(run: StoredRun, key: int) -> str | None:
    """None if that is not known, as in a run that was cut off."""
    for row in run.rows("from raw.places where event_key = ?", key):
        words = _PLACES[row["place"]].format(who=_who(row["part"]), queue=row["queue"])
        lacks = "` or `".join(row["lacks"] or ())
        return words + (f"; it never caused `{lacks}`" if lacks else "")
    return None


def _point(row: dict[str, Any]) -> str:
    return str("lost" if row["lost"] else row["point"] or row["step"])


def _who(part: str | None) -> str:
    return (
        f"the {part}" if part and part.endswith(("service", "relay", "producer")) else part or "the workbench"
    )


def _words(row: dict[str, Any], is_outbox: bool) -> str:
    detail = " ".join(row["detail"].split())
    template = (is_outbox and _IN_AN_OUTBOX.get(row["point"])) or _STEPS.get(row["step"], row["step"])
    words = template.format(
        who=_who(row["part"]),
        server=row["server"] or "the application",
        address=row["address"],
        route="/".join(filter(None, [row["address"], detail])),
        detail=detail if len(detail) <= _DETAIL_LENGTH else f"{detail[:_DETAIL_LENGTH]}...",
        status=row["amount"] or "",
    ).rstrip(": ")
    notes = {
        "redelivery": row["step"] == "deliver" and "redelivered" in row["marks"],
        "resend": row["route"] == "resend",
        row["cause"]: row["cause"],
        "automatically": row["step"] == "ack" and detail == "automatic",
        "a dead letter": row["step"] in ("deliver", "found") and "dead" in row["marks"],
    }
    if said := ", ".join(note for note, applies in notes.items() if applies):
        words += f" ({said})"
    return f"lost on the way: {words}" if row["lost"] else words
