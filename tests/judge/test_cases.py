import pytest
from judge.cases import CASES
from judge.cases.case import CHECKS
from judge.cases.evidence import ready_to_judge


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.name}: {case.title}")
def test_case(case):
    with ready_to_judge(case.evidence) as connection:
        assert case.observe(connection) == case.expected


@pytest.mark.parametrize("name", CHECKS)
def test_each_check_has_a_case_that_holds_and_one_that_does_not(name):
    statuses = {case.expected.status for case in CASES if case.name == name}
    assert "held" in statuses
    assert statuses & {"violated", "unknown"}
