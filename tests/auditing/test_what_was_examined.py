"""No check holds on what it did not examine."""

import pytest

from tests.auditing.test_gates import CI, workflow
from tests.auditing.test_sources_and_reports import TEST, case, report

SETTINGS = "workbench-audit.toml"
SOUND = {
    "test_a.py": TEST,
    "r.xml": report(case()),
    "Makefile": "all:",
    CI: workflow(run="pytest\nscripts/drills/a.sh"),
    "scripts/drills/a.sh": "",
    "ids/a.json": '{"id": 1}',
    SETTINGS: "[[unique]]\nname = 'id'\nvalues = [{file = 'ids/*', key = 'id'}]",
}
FROM_REPORTS = {"orphan_test", "silent_skip", "empty_suite", "masked_flake"}
HELD = {*FROM_REPORTS, "non_blocking_gate", "real_sleep", "unwired_script", "collision"}


def held(result):
    return {name for name, check in result.checks.items() if check.status == "held"}


def test_with_no_reports_nothing_that_they_would_show_holds(audit):
    accept = "\n[[accept]]\nkind = 'orphan_test'\npath = 'test_a.py'\nreason = 'It is slow.'"
    result = audit(SOUND | {SETTINGS: SOUND[SETTINGS] + accept})
    assert (result.verdict, held(result)) == ("pass", HELD - FROM_REPORTS)


@pytest.mark.parametrize(
    ("files", "lost"),
    [
        ({}, set()),
        ({"bad.xml": "<"}, FROM_REPORTS),
        ({"test_b.py": "\0"}, {"orphan_test", "silent_skip", "real_sleep"}),
        ({"test_a.py": "def test_it(:\n  sleep(1)"}, {"silent_skip", "real_sleep"}),
        ({"tox.ini": "\0"}, {"empty_suite"}),
        ({".github/workflows/bad.yml": "on: ["}, {"non_blocking_gate", "unwired_script", "empty_suite"}),
        ({"ids/b.json": "{"}, {"collision"}),
        (
            {CI: workflow(job="if: vars.A", run="pytest\nscripts/drills/$A.sh")},
            {"non_blocking_gate", "unwired_script"},
        ),
        ({"r.xml": report(case(inside="<skipped/>"))}, {"silent_skip", "masked_flake"}),
    ],
)
def test_what_is_hidden_from_a_check_keeps_it_from_holding(audit, files, lost):
    assert held(audit(SOUND | files, reports="*.xml")) == HELD - lost


def test_an_unreadable_file_can_be_accepted(audit):
    accept = "\n[[accept]]\nkind = 'unreadable'\npath = 'test_b.py'\nreason = 'It is a sample.'"
    assert audit(SOUND | {"test_b.py": "\0", SETTINGS: SOUND[SETTINGS] + accept}).passed


def test_a_report_that_cannot_show_retries_does_not_vouch_for_them(audit):
    result = audit({"a.test.js": "it('a')", "r.xml": report(case("a.test.js"))}, reports="r.xml")
    assert held(result) == {"orphan_test", "silent_skip", "empty_suite", "real_sleep"}


def test_sleeps_are_not_judged_in_an_unknown_language(audit):
    assert audit({"a.lua": "socket.sleep(1)", SETTINGS: "tests = '*.lua'"}).verdict == "invalid_run"
