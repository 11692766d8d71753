"""investigate.ipynb in a real JupyterLab."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect
from support import EXAMPLES, ROOT, cli, wait_for

import workbench as wb

OFFLINE = (
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def server_url():
    for path in Path("home/runtime").glob("jpserver-*.json"):
        with suppress(ValueError):
            return json.loads(path.read_text())["url"]
    return None


@pytest.fixture
def lab(browser):
    """The notebook, with the stage that its prose suggests pasted into a cell, and every cell run."""
    notebook = nbformat.read(ROOT / "notebooks/investigate.ipynb", 4)
    suggested = re.search(r"```python\n(.+)```", notebook.cells[-1].source, re.S)[1]
    notebook.cells[-1] = nbformat.v4.new_code_cell(suggested)
    nbformat.write(notebook, "investigate.ipynb")
    shutil.copy(EXAMPLES / "careless_monitor.py", ".")
    token, home = secrets.token_hex(16), Path("home").absolute()
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--allow-root",
        "--no-browser",
        "--ip=127.0.0.1",
        "--port=0",
    ]
    server = subprocess.Popen(
        [*command, *OFFLINE, "--LabApp.expose_app_in_browser=True"],
        env=os.environ
        | {"HOME": str(home), "JUPYTER_RUNTIME_DIR": str(home / "runtime"), "JUPYTER_TOKEN": token},
    )
    try:
        page = browser.new_page(viewport={"width": 1500, "height": 2200})
        page.set_default_timeout(90_000)
        page.goto(f"{wait_for(server_url)}lab/tree/investigate.ipynb?token={token}")
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.get_by_label("Subject")).to_contain_text("this notebook's dedupe")
        yield page
    finally:
        server.terminate()
        server.wait()


def press(page, name):
    page.locator("button.jupyter-button", has_text=re.compile(rf"^\s*{name}$")).click()


def type_in(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def test_set_a_fault_stop_a_run_and_follow_a_failure_to_a_file_for_ci(lab):
    shown = lab.locator(".jp-OutputArea-output").first
    expect(shown).to_contain_text("There are no runs yet")

    type_in(lab, "Duration", "300h")
    press(lab, "Run")
    expect(shown).to_contain_text(re.compile(r"of 12d12h, [\d,]+ sent"))
    press(lab, "Stop")
    expect(shown).to_contain_text("the run was interrupted by the Stop button")
    assert [phase.outcome for phase in wb.open().summary.shutdown.phases] == ["completed"] * 12

    type_in(lab, "Duration", "20m")
    expect(shown).to_contain_text("at 6m40s for 4m")
    lab.get_by_label("Subject").select_option("careless_monitor.py (pipeline)")
    press(lab, "Add a fault")
    added = lab.locator(".workbench-fault").nth(1)
    added.locator("select").first.select_option("dedupe_outage")
    expect(lab.get_by_role("img", name="timeline")).to_contain_text("dedupe_outage")
    box = added.locator(".noUi-connect").bounding_box()
    lab.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
    lab.mouse.down()
    lab.mouse.move(box["x"] + box["width"] / 2 + 26, box["y"] + 1)
    lab.mouse.up()
    expect(added).to_contain_text(re.compile(r"at (8m5\ds|9m(\ds)?) for 2m"))
    press(lab, "Run")
    expect(shown).to_contain_text("confirmed events never arrived")
    run = wb.open()
    assert [(fault["kind"], round(fault["observed_start_ms"], -4)) for fault in run.summary.faults] == [
        ("order_outage", 400_000),
        ("dedupe_outage", 540_000),
    ]

    third = run.checks["no_loss"].examples[2]
    findings = lab.locator("select[size]").nth(1)
    findings.select_option(index=2)
    expect(lab.get_by_label("Event", exact=True)).to_have_value(third)
    expect(shown).to_contain_text(re.compile(f"lost{third}.+kept by the monitor.+Causal neighbours", re.S))
    neighbour = run.explain(third).data.neighbours[0].event_id
    press(lab, neighbour)
    expect(lab.get_by_label("Event", exact=True)).to_have_value(neighbour)
    lab.screenshot(path="counterexample.png")
    lab.get_by_role("tab", name="Charts").click()
    expect(shown.locator(".vega-embed svg.marks")).to_contain_text("Latency, by time of creation")
    lab.screenshot(path="charts.png")


def test_a_stage_in_a_cell_is_run_shrunk_and_saved_for_ci(lab):
    shown = lab.locator(".jp-OutputArea-output").first
    lab.get_by_label("Subject").select_option("this notebook's dedupe")
    press(lab, "Run")
    expect(shown).to_contain_text("extra copies left the pipeline")
    press(lab, "Shrink")
    expect(shown).to_contain_text("kept failing: no_repeat", timeout=300_000)
    press(lab, "Save for CI")
    expect(shown).to_contain_text("workbench run scenario.toml")
    lab.screenshot(path="shrunk.png")
    summary = json.loads(cli("run", "scenario.toml", "--json").stdout)
    _, shrunk, again = wb.runs()
    assert (summary["verdict"], again.digest) == ("fail_contract", shrunk.digest)
