import os
import pty
import subprocess
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from jupyter_client.manager import start_new_kernel
from support import COMMAND, column, small_run

import workbench as wb
from workbench.views.charts.traffic import ROUTES

SLOW_RUN = {"duration": "90s", "time_scale": 60, "profile": "transport-sanity-mesh"}


def test_the_replay_chart_adds_up_to_the_evidence(stored):
    run = wb.open("passing", output_dir=stored)
    for chart in (run.charts.replay(), run.charts.replay("10m", "11m")):
        rows = chart.to_dict()["datasets"]["traffic"]
        widths = [(b["at"] - a["at"]) / 1000 for a, b in pairwise(rows)]
        totals = {
            route: sum(row[route] * width for row, width in zip(rows, widths, strict=False))
            for route in ROUTES
        }
        [buffered] = column(run, "select count(*) from holds where route = 'order_buffer_only'")
        assert totals["order_buffer_only"] == pytest.approx(buffered, rel=0.01)
        assert totals["normal"] + totals["replay_through_dedupe"] == pytest.approx(
            run.counts["sends"], rel=0.01
        )
        assert max(row["buffered by the monitor"] for row in rows) == buffered
        assert rows[-1]["buffered by the monitor"] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"duration": "1ms"},
        {"adapter": lambda context, emit: 1 / 0},
        {
            "node_ids": [f"n{n}" for n in range(40)],
            "dark_nodes": [f"n{n}" for n in range(40)],
            "dark_start_after": "1m",
            "dark_stagger": "1s",
        },
    ],
    ids=["empty", "never started", "many faults"],
)
def test_every_chart_draws_for_an_odd_run(options):
    run = small_run(**options)
    for chart in (run.charts.verdict(), run.charts.replay(), run.charts.shutdown()):
        chart.to_dict()
        assert len(chart._repr_mimebundle_()["image/png"]) > 5_000


def test_control_characters_reach_neither_a_terminal_nor_xml():
    def order(context, emit):
        return wb.reference.order(
            context, lambda e: emit(e.replace(id="\x1b[2J[bold]\x00") if e.sequence == 1 else e)
        )

    run = small_run(pipeline={"order": order})
    assert "\\x1b[2J[bold]\\x00" in str(run)
    assert "\\x1b[2J" in "".join(ElementTree.fromstring(run.junit()).itertext())


def test_a_terminal_gets_a_progress_bar():
    reader, writer = pty.openpty()
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SLOW_RUN.items()]
    with subprocess.Popen(
        [*COMMAND, "run", *flags],
        stdout=subprocess.DEVNULL,
        stderr=writer,
        env=os.environ | {"TERM": "xterm"},
    ):
        os.close(writer)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown += os.read(reader, 4096)
    os.close(reader)
    assert b"of 1m30s" in shown


def test_a_live_notebook_gets_a_progress_widget():
    manager, client = start_new_kernel()
    messages = []
    try:
        code = f"import workbench as wb; wb.run(**{SLOW_RUN})"
        client.execute_interactive(code, allow_stdin=True, output_hook=messages.append, timeout=120)
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    shown = [message["content"].get("data", {}) for message in messages]
    assert any("application/vnd.jupyter.widget-view+json" in data for data in shown)
    assert any("of 1m30s" in str(data.get("state")) for data in shown)
    assert "reference model" in next(data["text/html"] for data in reversed(shown) if "text/html" in data)
