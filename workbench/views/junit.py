"""JUnit XML. A run is a test suite, with a case for its verdict and one for each check."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.judge.results import CheckResult, Summary
from workbench.views.document import visible

_TAGS = {
    "fail_contract": "failure",
    "violated": "failure",
    "invalid_run": "error",
    "unknown": "error",
    "not_applicable": "skipped",
}


class Case(NamedTuple):
    name: str
    # A verdict, or the status of a check.
    status: str
    message: str
    details: str = ""


class Cases(NamedTuple):
    name: str
    cases: Sequence[Case]
    seconds: float = 0


def check_case(check: CheckResult) -> Case:
    details = "\n".join(": ".join(filter(None, [found.event_id, found.detail])) for found in check.findings)
    return Case(check.name, check.status, check.note, details)


def run_cases(run: Summary) -> Cases:
    verdict = Case("verdict", run.verdict, "; ".join(run.reasons), run.run_dir)
    return Cases(run.scenario, [verdict, *map(check_case, run.checks)], run.wall_seconds or 0)


def unfinished(why: str | None) -> list[Cases]:
    """What went wrong outside any run, so that the file is never green by omission."""
    return [Cases("workbench", [Case("finished", "invalid_run", why)])] if why else []


def junit_xml(suites: Iterable[Cases]) -> str:
    root = Element("testsuites")
    for name, cases, seconds in suites:
        suite = SubElement(
            root, "testsuite", name=visible(name), tests=str(len(cases)), time=f"{seconds:.3f}"
        )
        for case_name, status, message, details in cases:
            case = SubElement(suite, "testcase", classname=visible(name), name=visible(case_name))
            if status in _TAGS:
                SubElement(case, _TAGS[status], type=status, message=visible(message)).text = visible(details)
        for tag, attribute in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"
