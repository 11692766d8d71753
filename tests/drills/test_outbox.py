from pathlib import Path

import pytest
from support import EXAMPLES, column, culprits, fired, write

import workbench as wb

MISTAKES = ["{python}", str(EXAMPLES / "outbox/mistakes.py")]


@pytest.fixture
def outbox(drill):
    """A short run with these faults, and with a mistake in the relay or the consumer."""

    def run(faults, relay=None, consumer=None, patience="6s", duration="2s", **table):
        return drill(
            "outbox",
            duration=duration,
            faults=faults,
            outbox=table | ({"relay": [*MISTAKES, relay]} if relay else {}),
            service={"command": consumer if isinstance(consumer, list) else [*MISTAKES, consumer]}
            if consumer
            else {},
            contract={"recover_within": patience},
        )

    return run


@pytest.mark.long
def test_each_committed_row_takes_effect_once_through_every_crash(drill):
    run = drill("outbox")
    assert run.verdict == "pass", str(run)
    assert run.counts["refused"] > 0 and run.counts["copies_arrived"] > run.counts["delivered"] > 500
    repeated = run.checks["published_once"].examples[0]
    assert str(run.explain(repeated)).count("published by a relay") >= 2
    assert b"postgresql://run_" not in b"".join(path.read_bytes() for path in run.folder.iterdir())
    assert run.charts.timeline().to_dict()["datasets"]["latency"]


@pytest.mark.long
def test_an_inbox_after_an_idempotent_handler_is_right_too_on_an_installed_server(outbox):
    faults = [
        {"kind": "service_kill", "at": "500ms", "after": "commit"},
        {"kind": "database_reset", "at": "2500ms"},
        {"kind": "database_kill", "at": "3500ms"},
    ]
    run = outbox(
        faults, consumer=["{reference}", "inbox", "--after"], patience="30s", duration="4s", postgres=17
    )
    assert (run.verdict, "PostgreSQL 17" in run.summary.subject) == ("pass", True), str(run)


@pytest.mark.long
def test_marking_before_the_confirm_loses_rows(outbox):
    run = outbox(
        [{"kind": "half_open", "at": "1s", "for": "200ms", "connections": "publishing"}],
        "MarkBeforeConfirm",
        patience="15s",
        duration="4s",
    )
    assert fired(run) == {"no_loss"}, str(run)
    assert {found.detail for found in run.checks["no_loss"].findings} == {
        "its row was committed, and never delivered"
    }


def test_without_a_reaper_the_rows_of_a_killed_relay_are_stuck(outbox):
    # The rate gives each batch several rows, and all but the first are cut off.
    faults = [
        {"kind": "database_latency", "at": "0s", "for": "2s"},
        {"kind": "relay_kill", "at": "1s", "after": "publish"},
    ]
    run = outbox(faults, "NoReaper")
    assert "drained" in fired(run) and "no_loss" not in fired(run), str(run)
    assert run.verdict == "fail_contract"


def test_an_inbox_row_before_the_effect_loses_the_event_in_hand(outbox):
    run = outbox([{"kind": "service_kill", "at": "0s", "after": "commit"}], consumer="InboxBeforeEffect")
    assert fired(run) == {"no_loss"}, str(run)
    [lost] = culprits(run, "no_loss")
    assert column(run, f"select arrivals from fates where event_id = '{lost}'") == [2]


def test_without_an_inbox_a_kill_between_effect_and_ack_applies_it_twice(outbox):
    run = outbox([{"kind": "service_kill", "at": "0s", "after": "effect"}], consumer="NoInbox")
    assert fired(run) == {"no_repeat"}, str(run)


@pytest.mark.parametrize("aim", [{}, {"after": "deliver"}], ids=["at its reply", "at a step on the broker"])
def test_a_lost_reply_of_the_database_is_survived(outbox, aim):
    run = outbox([{"kind": "lose_reply", "at": "0s", **aim}], patience="30s", duration="1s")
    assert run.verdict == "pass", str(run)


def test_a_row_that_escapes_its_rollback_is_a_ghost(outbox):
    insert = "insert into outbox (id, routing_key, version, payload) values ($id, $routing_key, 1, $payload); commit"
    run = outbox([], insert=insert, rollbacks=0.3)
    assert "no_ghost" in fired(run), str(run)


@pytest.mark.parametrize("relay", [None, "NoLock"])
def test_two_relays_exclude_each_other_only_with_the_lock(drill, relay):
    run = drill(
        "outbox-relays",
        duration="4s",
        faults=[{"kind": "database_latency", "at": "0s", "for": "4s", "delay": "15ms"}],
        outbox={"relay": [*MISTAKES, relay]} if relay else None,
    )
    assert fired(run) == ({"published_once"} if relay else set()), str(run)
    assert len(column(run, "from connections where publishes > 0")) == 2


@pytest.mark.long
@pytest.mark.parametrize("lock_id", [900_002, 900_001])
def test_a_neighbour_starves_the_relay_only_if_they_share_a_lock_id(drill, lock_id):
    run = drill("outbox-lock", neighbour_lock_id=lock_id)
    assert fired(run) == ({"not_starved"} if lock_id == 900_001 else set()), str(run)


ODD_RELAY = """
import os, pathlib, sys
from workbench.programs.relay import Relay

class Away(Relay):
    async def claim(self, database):
        # As if between two polls for just as long as the neighbour holds its lock.
        held = await database.execute("select count(*) from pg_locks where objid = 900003")
        return await super().claim(database) if await held.fetchone() == (0,) else []

class Blocking(Relay):
    async def take_lock(self, database):
        return await database.execute("select pg_advisory_xact_lock(900003)")

class Falling(Relay):
    async def relay(self, *arguments):
        await super().relay(*arguments)
        if not started.read_text():
            started.write_text("and fell")
            os._exit(4)

started = pathlib.Path(__file__).with_name("started")
if not started.exists():
    started.touch()
    sys.exit(3)
globals()[sys.argv[1]]().main()
"""


@pytest.mark.parametrize(("relay", "status"), [("Away", "unknown"), ("Blocking", "violated")])
@pytest.mark.long
def test_only_a_relay_that_tried_was_starved(drill, relay, status):
    run = drill(
        "outbox-lock",
        duration="6s",
        faults=[{"kind": "neighbour_relay", "at": "0s", "for": "6s", "lock_id": 900_003}],
        outbox={"relay": ["{python}", str(Path(write("odd.py", ODD_RELAY)).resolve()), relay]},
    )
    check = run.checks["not_starved"]
    assert (fired(run), check.status) == ({"not_starved"}, status), str(run)
    assert "not seen to try" in check.note if relay == "Away" else check.examples


def test_an_exit_of_the_relay_is_its_own_and_counts_once_the_load_has_begun(drill):
    relay = ["{python}", str(Path(write("odd.py", ODD_RELAY)).resolve()), "Falling"]
    run = drill("outbox", duration="500ms", faults=[], outbox={"relay": relay})
    assert (fired(run), run.reasons) == ({"no_crash"}, ["the relay exited with status 4"]), str(run)


def test_confirms_are_lost_from_a_publish_however_seldom_the_relay_polls():
    faults = wb.plan_drill("outbox").data["scenario"]["faults"]
    assert [fault.get("after") for fault in faults if fault["kind"] == "lose_confirms"] == ["publish"]


@pytest.mark.long
def test_a_relay_from_which_a_policy_hides_its_rows_is_stuck(run_service):
    run = run_service(None, EXAMPLES / "outbox/tenants.toml")
    assert (run.verdict, run.counts["lost"], run.counts["stuck"] > 50) == ("fail_contract", 0, True)
    assert "row-level security" in run.summary.diagnoses[0]


VERSIONS = [
    {"kind": "version_change", "at": "300ms", "for": "700ms"},
    {"kind": "version_mismatch", "at": "1400ms"},
]


@pytest.mark.long
def test_versions(drill):
    run = drill("outbox-versions")
    assert (run.verdict, fired(run)) == ("pass", set()), str(run)
    assert run.checks["mismatch_dead_lettered"].examined == 1
    keys = "select distinct list_sort(list(routing_key)) from messages where not is_dead_letter group by event_id"
    assert sorted(column(run, keys)) == [
        ["order.changed"],
        ["order.changed", "order.changed.v2"],
        ["order.changed.v2"],
    ]


@pytest.mark.parametrize(
    ("relay", "check", "detail"),
    [
        ("HeadersByKey", "version_routing", "its copies have different headers"),
        (
            "OldKeyForEver",
            "version_routing",
            "it went to order.changed and order.changed.v2, not order.changed.v2",
        ),
        ("NoVersionCheck", "mismatch_dead_lettered", "it reached the normal exchange"),
        (
            "BareDeadLetter",
            "mismatch_dead_lettered",
            "its dead letter lacks the original key, the expected version, the actual version, a reason, the payload",
        ),
    ],
)
def test_mistakes_with_versions(outbox, relay, check, detail):
    run = outbox(VERSIONS, relay)
    assert {found.detail for found in run.checks[check].findings} == {detail}, str(run)
    assert run.verdict == "fail_contract"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"insert": "insert into nowhere values ($id)"}, 'outbox.insert: relation "nowhere" does not exist'),
        ({"insert": "insert into outbox values ('$id')"}, "without quotes"),
        ({"pending": "select 0"}, "it missed a new one"),
        ({"relay": "no-such-relay"}, "outbox.relay: there is no program"),
        ({"setup": "bad.sql"}, "outbox.setup: syntax error"),
    ],
)
def test_a_wrong_set_up_is_refused(outbox, table, message):
    write("bad.sql", "create tabel x")
    with pytest.raises(wb.InputError, match=message):
        wb.drill("outbox", outbox=table) if "relay" in table else outbox([], **table)
    assert not list(Path("runs").glob("*"))


@pytest.mark.long
def test_an_outbox_can_be_migrated(drill):
    run = drill("migration", write("mine.toml", "[outbox]"), duration="6s")
    assert (run.passed, run.checks["queues_drained"].status) == (True, "held"), str(run)
    assert column(run, "select distinct part from steps where step = 'publish' order by 1") == [
        "new relay",
        "relay",
    ]


@pytest.mark.long
def test_the_consumer_of_an_outbox_can_be_held_to_its_back_off(drill):
    run = drill("reconnect", write("mine.toml", "[outbox]"), base="200ms", cap="2s", jitter="100ms")
    assert (run.passed, run.checks["backoff_followed"].status) == (True, "held"), str(run)
