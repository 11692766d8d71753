"""Reading JUnit XML, as a stream, so that a report's captured output takes no memory."""

from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from workbench.errors import InputError

MAX_REPORT_BYTES = 256 << 20
MAX_REPORT_DEPTH = 100


@dataclass(slots=True)
class ReportedTest:
    name: str
    classname: str
    suite: str
    file: str
    # Which <testsuite> holds it. A merged report repeats a test in several.
    run: int = 0
    skipped: bool = False
    failed: bool = False
    retries: int = 0


class _Reader:
    def __init__(self) -> None:
        self.tests: list[ReportedTest] = []
        self._suites = 0
        self._open: list[tuple[str, dict[str, str]]] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open and tag not in ("testsuites", "testsuite"):
            raise InputError(f"is not a JUnit report: its root is <{tag}>")
        if len(self._open) >= MAX_REPORT_DEPTH:
            raise InputError(f"is over the limit of {MAX_REPORT_DEPTH} levels")
        parent, around = self._open[-1] if self._open else ("", {})
        self._open.append((tag, attributes))
        self._suites += tag == "testsuite"
        if tag == "testcase":
            file = attributes.get("file") or around.get("file") or around.get("filepath", "")
            name, classname = attributes.get("name", ""), attributes.get("classname", "")
            self.tests.append(ReportedTest(name, classname, around.get("name", ""), file, self._suites))
        elif parent == "testcase":
            test = self.tests[-1]
            # An expected failure did run.
            test.skipped |= tag == "skipped" and attributes.get("type") != "pytest.xfail"
            test.failed |= tag in ("failure", "error")
            test.retries += tag in ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")

    def end(self, _tag: str) -> None:
        self._open.pop()


def _refuse_doctype(*_declaration: object) -> None:
    raise InputError("has a DOCTYPE, which could declare entities; no test runner writes one")


def read_report(path: Path) -> list[ReportedTest]:
    reader, parser = _Reader(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    try:
        if path.stat().st_size > MAX_REPORT_BYTES:
            raise InputError(f"is over the limit of {MAX_REPORT_BYTES >> 20} MiB")
        with path.open("rb") as file:
            # Large pieces, because expat scans an unfinished token again with each one.
            while piece := file.read(16 << 20):
                parser.Parse(piece)
        parser.Parse(b"", True)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"is not valid XML: {error}") from None
    return reader.tests
