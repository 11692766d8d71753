import pytest
from support import write

import workbench as wb
from workbench.api import running

PASSING = 'duration = "1m"'
EXITING = '[service]\ncommand = ["{python}", "-c", "raise SystemExit(\'no settings\')"]\n'
NO_BROKER = 'broker = "env:NO_SUCH_BROKER"\nfaults = [{ kind = "reset", at = "1s" }]\n' + EXITING


@pytest.fixture(autouse=True)
def _on_the_shared_servers(shared, monkeypatch):
    run_plan = running.run_plan
    monkeypatch.setattr(running, "run_plan", lambda plan, _, *rest: run_plan(plan, shared, *rest))


def listing(*members):
    names = [write(f"member-{number}.toml", text) for number, text in enumerate(members)]
    return wb.suite(write("suite.toml", f"scenarios = {names}"))


def test_a_member_whose_service_exits_does_not_cancel_the_rest():
    suite = listing(EXITING, PASSING)
    assert [run.summary.status for run in suite] == ["not_started", "completed"]
    assert "no settings" in suite.worst.reasons[0]


def test_a_member_that_cannot_be_set_up_is_an_invalid_run_with_its_cause():
    suite = listing(NO_BROKER, PASSING, NO_BROKER)
    assert [run.verdict for run in suite] == ["invalid_run", "pass", "invalid_run"]
    assert (suite.verdict, "NO_SUCH_BROKER" in suite.runs[2].reasons[0]) == ("invalid_run", True)
    assert "held" not in {check.status for check in suite.worst.checks.values()}
    assert wb.open(suite.worst.folder).reasons == suite.worst.reasons


def test_the_suite_of_one_service_is_refused_if_it_cannot_be_set_up():
    with pytest.raises(wb.InputError, match="NO_SUCH_BROKER"):
        wb.suite(write("service.toml", NO_BROKER))
