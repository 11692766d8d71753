"""JUnit XML: a test suite for each run, with a case for its verdict and one for each check."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from workbench.judge.results import Summary
from workbench.views.document import visible

_TAGS = {
    "fail_contract": "failure",
    "violated": "failure",
    "invalid_run": "error",
    "unknown": "error",
    "not_applicable": "skipped",
}


def junit_xml(runs: Sequence[Summary], error: str | None = None) -> str:
    """`error` is what went wrong outside any run, so that the file is never green by omission."""
    root = Element("testsuites")
    for run in runs:
        cases = [("verdict", run.verdict, "; ".join(run.reasons), run.run_dir)]
        for check in run.checks:
            details = "\n".join(": ".join(filter(None, [f.event_id, f.detail])) for f in check.findings)
            cases.append((check.name, check.status, check.note, details))  # type: ignore[arg-type]
        _add_suite(root, run.scenario, cases, run.wall_seconds or 0)
    if error:
        _add_suite(root, "workbench", [("finished", "invalid_run", error, "")], 0)
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _add_suite(root: Element, name: str, cases: Sequence[tuple[str, str, str, str]], seconds: float) -> None:
    suite = SubElement(root, "testsuite", name=visible(name), tests=str(len(cases)), time=f"{seconds:.3f}")
    for case_name, status, message, details in cases:
        case = SubElement(suite, "testcase", classname=visible(name), name=visible(case_name))
        if status in _TAGS:
            SubElement(case, _TAGS[status], type=status, message=visible(message)).text = visible(details)
    for tag, attribute in (("failure", "failures"), ("error", "errors"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
