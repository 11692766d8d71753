"""The charts of a run. Each is an Altair chart, which can be changed or saved like any other."""

from workbench.explore.stored_run import StoredRun
from workbench.scenario.durations import parse_duration
from workbench.views.charts.figure import Figure
from workbench.views.charts.replay import replay_chart
from workbench.views.charts.shutdown import shutdown_chart
from workbench.views.charts.verdict import verdict_chart


class Charts:
    def __init__(self, run: StoredRun) -> None:
        self._run = run

    def verdict(self) -> Figure:
        """Each check, what it examined, and its findings."""
        return verdict_chart(self._run.summary)

    def replay(self, start: str | None = None, end: str | None = None) -> Figure:
        """Traffic by route and the backlog. It opens on the outages, or on the times given, such as "2h"."""
        return replay_chart(
            self._run, *(None if time is None else parse_duration(time) for time in (start, end))
        )

    def shutdown(self) -> Figure:
        """The shutdown phases in order, with the work pending in each."""
        return shutdown_chart(self._run.summary)
