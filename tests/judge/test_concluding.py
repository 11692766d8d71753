"""From a check's rows to its result. `benchmarks/mutants.py` calls these tests, so they take no fixtures."""

from pathlib import Path

import pytest
from judge.cases.evidence import empty_evidence

from workbench.judge.check import Check, checks_for

HEADER = "-- examines: parcels\n-- failure: parcels broke\n-- degrades: parcels were dented\n"
FINE, BROKEN, DENTED = "null, null, null", "'broken', null, null", "'dented', 'by design', null"
UNSEEN = "null, null, 'unseen'"


def result_of(rows, header=HEADER, event_id="'e' || at_ms", sample_limit=20):
    """Each row is a problem, an excuse and a doubt. The first has the time 1, and so on."""
    values = ", ".join(f"({at_ms}, {row})" for at_ms, row in reversed([*enumerate([FINE, *rows])]))
    query = f"select *, {event_id} as event_id from (values {values}) t(at_ms, problem, excuse, doubt) where at_ms > 0"
    result = Check("mine", header + query, Path()).run(empty_evidence(), sample_limit)
    assert "boom" in header or not result.note.startswith("its query failed"), result.note
    return result


@pytest.mark.parametrize(
    ("rows", "status", "counts", "note"),
    [
        ([], "unknown", (0, 0, 0), "there were no parcels to examine"),
        ([FINE], "held", (0, 0, 0), ""),
        ([FINE, "'', 'needless', ' '"], "held", (0, 0, 0), ""),
        ([FINE, DENTED], "excused", (0, 0, 1), "e2: dented; excused: by design"),
        ([DENTED, DENTED], "excused", (0, 0, 2), "2 parcels were dented (by design)"),
        ([DENTED, "'wet', 'rain', null"], "excused", (0, 0, 2), "2 parcels were dented (by design; rain)"),
        ([DENTED, UNSEEN], "unknown", (0, 1, 1), "e2: unseen"),
        ([UNSEEN, UNSEEN], "unknown", (0, 2, 0), "e1: unseen (and 1 more)"),
        (["'dented', 'by design', 'unseen'"], "unknown", (0, 1, 0), "e1: unseen"),
        ([DENTED, UNSEEN, FINE, BROKEN], "violated", (1, 1, 1), "e4: broken"),
        (["'broken', ' ', 'unseen'"], "violated", (1, 0, 0), "e1: broken"),
        ([BROKEN, BROKEN], "violated", (2, 0, 0), "2 parcels broke"),
    ],
)
def test_the_gravest_kind_of_finding_decides(rows, status, counts, note):
    result = result_of(rows)
    assert (result.status, result.examined, result.note) == (status, len(rows), note)
    assert (result.violations, result.doubts, result.excused) == counts


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([BROKEN], "broken"),
        ([BROKEN, "'wet', null, null"], "broken (and 1 more)"),
        ([DENTED], "dented; excused: by design"),
    ],
)
def test_findings_without_an_event_speak_for_themselves(rows, note):
    result = result_of(rows, event_id="null")
    assert (result.note, result.examples) == (note, [])


def test_a_first_finding_without_an_event_is_not_hidden_in_a_count():
    assert result_of([BROKEN, BROKEN], event_id="if(at_ms = 1, null, 'e')").note == "broken (and 1 more)"


def test_the_first_findings_are_kept_and_all_are_counted():
    result = result_of([BROKEN] * 4, event_id="'e' || (9 - at_ms) // 2", sample_limit=3)
    assert [finding.at_ms for finding in result.findings] == [1, 2, 3]
    assert (result.violations, result.examples) == (4, ["e4", "e3"])


def test_a_check_needs_no_header():
    result = result_of([BROKEN, BROKEN], header="")
    assert (result.note, result.claim, result.degrades) == ("2 findings of mine", "mine", False)
    assert result_of([DENTED]).degrades


@pytest.mark.parametrize(
    ("condition", "status", "note"),
    [
        ("true", "violated", "e1: broken"),
        ("false", "not_applicable", "no parcels"),
        ("null", "not_applicable", "no parcels"),
        ("error('boom')", "unknown", "its query failed: Invalid Input Error: boom"),
    ],
)
def test_a_check_runs_only_if_its_condition_holds(condition, status, note):
    result = result_of([BROKEN], header=f"-- applies: {condition}\n-- otherwise: no parcels\n")
    assert (result.status, result.note) == (status, note)


def names(settings):
    return {check.name for check in checks_for(settings)}


EVERY_LOAD = "no_loss nothing_stuck no_phantom no_ghost no_repeat node_order recovery drained shutdown_order"
EVERY_LOAD += " faults_witnessed load_offered"
PIPELINE = f"{EVERY_LOAD} payload_intact causal_order expected_routing replay_through_dedupe replay_backoff"
PIPELINE += " buffer_bound stop_barrier"
SERVICE = f"{EVERY_LOAD} poison_contained sigterm_obeyed publish_in_time throughput_returns"
GATE = "queues_drained consumers_settled no_traffic watch_unbroken"
RECONNECT = "backoff_followed backoff_reset never_gave_up nothing_leaked quiet_after_shutdown"
OUTBOX = "published_once not_starved version_routing mismatch_dead_lettered"


@pytest.mark.parametrize(
    ("subject", "settings", "expected"),
    [
        ("pipeline", {}, PIPELINE),
        ("service", {}, SERVICE),
        ("service", {"service.pacts": "a.json"}, f"{SERVICE} pacts_honoured"),
        ("service", {"contract.crashes": "never"}, f"{SERVICE} no_crash"),
        (
            "service",
            {"service.effects": "stated", "service.state": "1"},
            f"{SERVICE} effects_match state_matches",
        ),
        ("service", {"outbox.relays": "1"}, f"{SERVICE} {OUTBOX}"),
        ("service", {"drill": "credential-rotation"}, f"{SERVICE} refusals_end"),
        ("service", {"drill": "dead-letter"}, f"{SERVICE} rejections_accounted"),
        ("service", {"drill": "reconnect"}, f"{SERVICE} {RECONNECT}"),
        ("service", {"drill": "migration", "gate.watch_ms": "1"}, f"{SERVICE} {GATE}"),
        ("inspection", {"drill": "drain-gate", "gate.watch_ms": "1"}, GATE),
        ("inspection", {"drill": "topology"}, "no_drift redeclarable dead_letters_land permitted"),
        (
            "imported",
            {},
            "faults_witnessed counts_balance no_counted_repeat counted_routing recorded_shutdown",
        ),
    ],
)
def test_each_kind_of_run_gets_its_own_checks(subject, settings, expected):
    assert names({"subject": subject, **settings}) == set(expected.split())


def test_the_checks_that_degrade_a_verdict():
    checks = [*checks_for({}), *checks_for({"subject": "service", "outbox.relays": "1"})]
    checks += checks_for({"subject": "imported"})
    assert {check.name for check in checks if "degrades" in check.header} == {
        *("no_loss", "no_repeat", "expected_routing"),
        *("counts_balance", "no_counted_repeat", "counted_routing"),
    }


@pytest.mark.parametrize("column", ["problem", "doubt"])
def test_a_finding_that_has_only_a_key_gets_its_id(column):
    query = f"from (values (3072, 'odd'), (4096, null)) rows(event_key, {column})"
    result = Check("mine", query, Path()).run(empty_evidence(), sample_limit=20)
    assert (result.examined, result.examples) == (2, ["a-000000000003"])
