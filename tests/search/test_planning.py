"""From steps to trials. Nothing is started."""

import re
from dataclasses import replace

import pytest
from support import write

import workbench as wb
from workbench.evidence.database import scripts
from workbench.explore.learning import varied
from workbench.search.steps.causes import known_causes
from workbench.search.steps.isolation import shared_by_its_file
from workbench.search.steps.planning import Planner
from workbench.search.steps.trials import Site

ONE = {"service": {"command": "true"}}
SYSTEM = {
    "services": {
        "api": {"command": "true {port}", "input": {"url": "{api.url}/orders"}, "effects": "learned"},
        "worker": {"command": "true"},
    },
    "dependencies": {"db": {"kind": "postgres", "state": "select 1"}, "hook": {"kind": "http"}},
}


def site(step, label="broker", part="service", protocol="rabbitmq", first_input=1):
    return Site(part, label.split()[0], protocol, step, label, first_input, False, False, False)


LIFE = [site(step) for step in ("deliver", "publish", "confirm", "ack")]
CHAIN = [
    site("statement", "db insert into orders values (?)", "api", "postgres"),
    site("statement", "db begin", "api", "postgres"),
    site("commit", "db orders", "api", "postgres"),
    site("publish", "broker shop placed", "api"),
    site("deliver", "broker work", "worker"),
    site("request", "hook POST /paid", "worker", "http", first_input=2),
    site("response", "hook POST /paid", "worker", "http", first_input=2),
    site("ack", "broker work", "worker"),
]


def planned(table, sites, is_deep=False):
    scenario = wb.load_scenario(table)
    return scenario, Planner(scenario, sites, 8, table is SYSTEM, is_deep)


@pytest.mark.parametrize(("table", "sites"), [(ONE, LIFE), (SYSTEM, CHAIN)], ids=["one", "system"])
def test_each_trial_has_its_own_name_and_passes_preflight(table, sites):
    scenario, planner = planned(table, sites)
    trials, subject = planner.trials(), varied(scenario, "clean").subject
    assert len({trial.name for trial in trials}) == len(trials) >= 40
    for trial in trials:
        if not any(map(subject.why_unsupported, trial.kinds)):
            assert len(varied(scenario, "trial", faults=trial.faults, **trial.load).scenario.faults) == len(
                trial.faults
            )


def test_a_search_with_state_gives_every_trial_the_load_of_the_clean_run():
    assert {trial.load["load"]["messages"] for trial in planned(SYSTEM, CHAIN)[1].trials()} == {8}


def test_each_dependency_gets_its_own_faults_and_bookkeeping_gets_none():
    trials = planned(SYSTEM, CHAIN)[1].trials()
    at = {
        place: {trial.does for trial in trials if trial.at == place}
        for place in {trial.at for trial in trials}
    }
    assert at["before worker's request"] >= {
        "http_error 503",
        "http_error 429",
        "http_timeout",
        "service_kill",
    }
    assert "lose_reply" in at["before worker's response"] & at["before api's commit"]
    assert [place for place in at if "statement" in place] == [
        "before api's statement insert into orders values (?)"
    ]


def test_a_step_that_only_a_later_input_takes_gets_that_input_before_the_last_wave():
    planner = planned(ONE, [*LIFE[:3], replace(LIFE[3], first_input=3)])[1]
    assert {trial.load["load"]["messages"] for trial in planner.trials() if trial.at == "before ack"} == {6}


def test_a_step_that_a_fault_brings_out_gets_a_second_fault_once():
    planner, retry = planned(ONE, LIFE)[1], site("publish", "broker retry")
    first = next(trial for trial in planner.trials() if trial.does == "nack_publish")
    more = planner.follow_ups(first, [*LIFE, retry])
    assert {tuple(trial.kinds) for trial in more} == {
        ("nack_publish", "service_kill"),
        ("nack_publish", "nack_publish"),
    }
    assert {trial.faults[1]["on"] for trial in more} == {"broker retry"}
    assert planner.follow_ups(first, [*LIFE, retry]) == []


def test_all_goes_deeper_and_waits_out_a_silent_link():
    usual, deep = (
        {trial.name: trial for trial in planned(ONE, LIFE, is_deep)[1].trials()} for is_deep in (False, True)
    )
    assert usual.keys() < deep.keys()
    assert {"return_publish before publish", "half_open for good", "queue_delete under load"} <= deep.keys()
    silences = [
        fault
        for trial in usual.values()
        for fault in trial.faults
        if fault["kind"] in ("half_open", "lose_confirms")
    ]
    assert {fault["ends"] for fault in silences} == {"reset"}


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (ONE, None),
        (SYSTEM, None),
        (ONE | {"broker": "env:THEIRS"}, "your own broker"),
        (
            {
                "service": {
                    "command": "true",
                    "effects": "learned",
                    "input": {"url": "http://127.0.0.1:{port}/$id"},
                }
            },
            None,
        ),
        (
            {
                "service": {
                    "command": "true",
                    "effects": "learned",
                    "input": {"url": "http://127.0.0.1:8000/{x}"},
                }
            },
            "port is fixed",
        ),
        (
            ONE | {"dependencies": {"mine": {"kind": "http", "url": "http://127.0.0.1:8000"}}},
            "your own server",
        ),
    ],
)
def test_what_a_file_gives_every_run_makes_them_take_turns(table, reason):
    found = shared_by_its_file(wb.load_scenario(table))
    assert reason in found if reason else found is None


def test_every_cause_that_the_evidence_can_name_has_a_message_and_advice():
    [text] = scripts("search/steps/causes.sql")
    named = set(re.findall(r"(?:then|else) '(\w+)'", text))
    assert len(named) > 15 and named <= known_causes().keys()
    assert {tuple(words) for words in known_causes().values()} == {("message", "advice")}


def test_a_suite_of_pipelines_refuses_the_options_of_a_search():
    with pytest.raises(wb.InputError, match=r"need a file with a \[service\]"):
        wb.suite(write("suite.toml", 'scenarios = ["default"]'), only="reset")
