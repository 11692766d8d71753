"""The charts of a run. Each is an Altair chart, which can be changed or saved like any other."""

from workbench.explore.stored_run import StoredRun
from workbench.views import quick_jsonschema  # noqa: F401
from workbench.views.charts import panels
from workbench.views.charts.figure import Figure
from workbench.views.charts.recovery import recovery_chart
from workbench.views.charts.shutdown import shutdown_chart
from workbench.views.charts.timeline import Timeline
from workbench.views.charts.verdict import verdict_chart


class Charts:
    """A chart over time opens on the outages, or on the times given, such as "2h"."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run

    def verdict(self) -> Figure:
        """Each check, what it examined, and its findings."""
        return verdict_chart(self._run.summary)

    def replay(self, start: str | None = None, end: str | None = None) -> Figure:
        """Traffic by route and the backlog."""
        return Timeline(self._run, start, end).figure(panels.replay)

    def latency(self, start: str | None = None, end: str | None = None) -> Figure:
        """Percentiles of the time from creation to egress."""
        return Timeline(self._run, start, end).figure(panels.latency)

    def nodes(self, start: str | None = None, end: str | None = None) -> Figure:
        """A lane for each node, with its delays and its missing events."""
        return Timeline(self._run, start, end).figure(panels.nodes)

    def timeline(self, start: str | None = None, end: str | None = None) -> Figure:
        """The replay, latency and node charts, under one brush."""
        return Timeline(self._run, start, end).figure(panels.replay, panels.latency, panels.nodes)

    def overlay(self, other: StoredRun, start: str | None = None, end: str | None = None) -> Figure:
        """This run's output and latency, with another's on top."""
        return Timeline(self._run, start, end).figure(lambda timeline: panels.overlay(timeline, other))

    def recovery(self) -> Figure:
        """How long recovery from each fault took."""
        return recovery_chart(self._run.summary)

    def shutdown(self) -> Figure:
        """The shutdown phases in order, with the work pending in each."""
        return shutdown_chart(self._run.summary)
