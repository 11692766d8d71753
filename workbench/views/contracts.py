"""A verification and a comparison of pacts, as findings."""

from workbench.contracts.pacts import Pact
from workbench.contracts.verifying import Tally, Verification
from workbench.judge.findings import Found, Kind
from workbench.views.document import Block, Heading, Paragraph, Status, Table
from workbench.views.findings import Findings

_COLUMNS = ("result", "consumer", "routing_key", "description", "matched", "failed")


def _row(tally: Tally) -> dict[str, object]:
    return {
        "pact": tally.pact.path,
        "consumer": tally.pact.consumer,
        "routing_key": tally.interaction.routing_key,
        "description": tally.interaction.description,
        "result": "broken" if tally.failed else "verified" if tally.matched else "unverified",
        "matched": tally.matched,
        "failed": tally.failed,
    }


def verification_view(done: Verification, source: str) -> Findings:
    rows = list(map(_row, done.tallies))
    table = Table(
        [name.replace("_", " ") for name in _COLUMNS],
        [[Status(row["result"]), *(row[name] for name in _COLUMNS[1:])] for row in rows],
    )
    data = {"messages": done.messages, "interactions": rows}
    return Findings(
        f"contracts against {source}", done.kinds, done.findings, [Heading("Interactions"), table], data
    )


def diff_view(a: Pact, b: Pact, kinds: list[Kind], findings: list[Found]) -> Findings:
    sides: list[Block] = [Heading("Pacts"), Paragraph(f"A is {a.path}"), Paragraph(f"B is {b.path}")]
    return Findings(f"two pacts between {a.consumer} and {a.provider}", kinds, findings, sides)
