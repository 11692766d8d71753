"""A join of every repeat with every lost frame would never end here."""

import pytest
from judge.cases.evidence import Tables, fault, phase, row
from judge.cases.story import SYSTEM

from workbench.evidence import schema
from workbench.evidence.database import connect
from workbench.judge.judging import judge

COUNT, LOOPS = 100_000, 20_000
# Each act is one step of every message. All are held when the link goes silent, and done again on another link.
ACTS = [
    ("expect", "out", [], None, False),
    ("deliver", "in", ["input"], 1, False),
    ("publish", "out", ["output", "confirms"], 1, False),
    ("effect", "out", [], None, False),
    ("confirm", "out", ["output"], 1, True),
    ("deliver", "in", ["input", "redelivered"], 2, False),
    ("publish", "out", ["output", "confirms"], 2, False),
    ("effect", "out", [], None, False),
    ("confirm", "out", ["output"], 2, False),
    ("ack", "in", ["input"], 2, False),
]
# One more goes round and round, and is never confirmed.
LOOP = [("deliver", "in", ["input"]), ("publish", "audit", ["confirms"]), ("requeue", "in", ["input"])]


def fill(connection):
    small = [
        SYSTEM,
        {"service.effects": "learned", "contract.duplicates": "after_faults"},
        fault("half_open", start=4 * COUNT, end=5 * COUNT),
        lambda tables: tables["faults"][0].update(start_position=4 * COUNT, end_position=5 * COUNT),
        row("raw.nodes", node_index=0, node_id="a"),
        row("expectations", effect="out", times=1),
        [row("raw.links", link=link, client="service", server="broker") for link in (1, 2)],
        [
            row("raw.shapes", shape=n, step=s, address=a, detail="", marks=m)
            for n, (s, a, m, *_) in enumerate(ACTS + LOOP)
        ],
        row("raw.shapes", shape=99, step="disconnect", address="", detail="server", marks=[]),
        row("raw.steps", position=20 * COUNT, at_us=5000 * COUNT, link=1, lost=False, shape=99),
        phase("output_draining"),
        lambda tables: tables["run"][0].update(format_version=2),
    ]
    connection.execute("; ".join(Tables(small).inserts()))
    connection.execute(f"""
        insert into raw.events (event_key, created_ms) select range * 1024, 0 from range({COUNT + 1});
        insert into raw.attempts select range, range * 1024, 0 from range({COUNT + 1});
        insert into raw.outcomes select range, 0, 'confirmed' from range({COUNT + 1})
    """)
    for act, (*_, link, lost) in enumerate(ACTS):
        connection.execute(
            f"insert into raw.steps select {act * COUNT} + range as n, range * 1024, n * 1000,"
            f" ?, ?, ?, 2 * range + ?, 0 from range({COUNT})",
            [link, lost, act, int(ACTS[act][1] == "out")],
        )
    connection.execute(f"""
        insert into raw.steps select {10 * COUNT} + range as n, {COUNT * 1024}, n * 1000, 2, false,
            {len(ACTS)} + range % 3, n - 2 * (range % 3 = 2)::integer, 0
        from range({3 * LOOPS})
    """)


@pytest.mark.long
def test_a_fault_that_repeats_every_message_of_a_large_load(tmp_path):
    with connect(tmp_path / "evidence.duckdb", "read_write") as connection:
        schema.create_tables(connection)
        fill(connection)
        connection.execute("set memory_limit = '200MB'")  # As when a run is sealed.
        connection.begin()
        schema.interpret(connection)
        connection.commit()
        summary = judge(connection, tmp_path, [], lambda: False)
    assert (summary.counts["delivered"], summary.counts["lost"]) == (COUNT, 1)
    assert (summary.check("no_repeat").excused, summary.check("effects_match").status) == (COUNT, "held")
