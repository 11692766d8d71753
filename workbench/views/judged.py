"""What everything with a verdict can do: render itself, gate CI, and write JUnit XML and Markdown."""

from __future__ import annotations

import sys
from typing import Any

import msgspec

from workbench.errors import VerdictError
from workbench.judge.results import EXIT_STATUS, Summary, Verdict
from workbench.views.document import Document
from workbench.views.junit import Cases, junit_xml, run_cases
from workbench.views.markdown import markdown

# An output that carries the verdict, so that `workbench notebook` learns it from the notebook itself.
VERDICT_MIME = "application/vnd.fault-workbench.verdict+json"


class Marker(msgspec.Struct):
    gate: bool
    name: str
    verdict: Verdict
    reasons: list[str]
    runs: list[Summary]
    junit: list[Cases]


class Judged:
    @property
    def verdict(self) -> Verdict:
        raise NotImplementedError

    def headline(self) -> tuple[str, list[str]]:
        """What was judged, and why the verdict is what it is."""
        raise NotImplementedError

    def document(self) -> Document:
        raise NotImplementedError

    def summaries(self) -> list[Summary]:
        """The runs that the verdict rests on."""
        return []

    def junit_cases(self) -> list[Cases]:
        return list(map(run_cases, self.summaries()))

    @property
    def passed(self) -> bool:
        return not self.exit_status

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    def junit(self) -> str:
        return junit_xml(self.junit_cases())

    def markdown(self) -> str:
        return markdown(self.document())

    def require_pass(self) -> None:
        """Raise `VerdictError` unless the verdict is a pass. This is how a notebook or a test gates CI."""
        if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
            shell.display_pub.publish({VERDICT_MIME: self._marker(gate=True), "text/plain": ""})
        if not self.passed:
            name, reasons = self.headline()
            raise VerdictError(f"{self.verdict} in {name}: {'; '.join(reasons)}")

    def _marker(self, gate: bool) -> Any:
        name, reasons = self.headline()
        return msgspec.to_builtins(
            Marker(gate, name, self.verdict, reasons, self._marked_runs(), self.junit_cases())
        )

    def _marked_runs(self) -> list[Summary]:
        return self.summaries()

    def _repr_mimebundle_(self, **_options: object) -> dict[str, Any]:
        return {"text/html": self.document()._repr_html_(), VERDICT_MIME: self._marker(gate=False)}

    def __str__(self) -> str:
        return repr(self.document())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.headline()[0]}: {self.verdict}>"
