"""Markdown, saved scenarios, frames, the new charts and the documented workflow."""

import re
import subprocess
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_process import cli
from markdown_it import MarkdownIt
from support import EXAMPLES, ROOT, write

import workbench as wb
from workbench.infra.installer import install
from workbench.scenario.catalogue import SCENARIOS
from workbench.views.document import Bullets, Code, Document, Heading, Paragraph, Table
from workbench.views.markdown import markdown

PIECES = [
    *"\\`*_[]()<>&|~#$@!:-+=.\n a1",
    "```",
    "<b>",
    "&amp;",
    "1. ",
    "](x)",
    "    ",
    "---",
    "www.a.b",
    "http://a.b",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip))
def test_text_stays_text_in_markdown(text):
    renderer = MarkdownIt().enable(["table", "strikethrough"])
    for block, tags in [
        (Paragraph(text), "p"),
        (Heading(text), "h3"),
        (Bullets([text]), "ul li"),
        (Code(text), "pre code"),
        (Table([""], [[text]]), "table thead tbody tr th td"),
    ]:
        html = renderer.render(markdown(Document([block])))
        assert set(re.findall(r"<(\w+)", html)) - {"br"} == set(tags.split())
        assert unescape(re.sub("<[^>]+>", " ", html)).split() == text.split()


def test_commands_add_to_githubs_summary_and_replace_any_other_file(stored, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    for name in ("step.md", "other.md"):
        write(name, "earlier\n")
        cli("judge", "failing", "--output-dir", stored, "--markdown", name)
    assert Path("step.md").read_text() == "earlier\n" + Path("other.md").read_text()
    assert Path("other.md").read_text().startswith("## fail_contract")


SOURCES = [*SCENARIOS, *sorted(EXAMPLES.rglob("*.toml"))]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: Path(source).stem)
def test_a_saved_scenario_is_short_and_loads_as_it_was(source):
    scenario = wb.load_scenario(source, seed=9)
    path = scenario.save("ci/saved.toml")
    assert wb.load_scenario(path).to_table() == scenario.to_table()
    assert "phase_rates" not in path.read_text()


def test_things_render_themselves_and_convert_to_frames(stored):
    run = wb.open("failing", output_dir=stored)
    scenario = wb.load_scenario("T12", name="<b>")
    assert "dark edge-b" in scenario._repr_html_() and "<b>" not in scenario._repr_html_()
    assert len(scenario.to_frame()) == len(scenario.windows())
    assert run.to_frame().fate.value_counts()["lost"] == run.counts["lost"]
    assert run.checks.to_frame().set_index("name").violations["no_loss"] == run.counts["lost"]
    check = run.checks["no_loss"]
    assert check.examples[0] in check._repr_html_() and check.to_frame().event_id[0] == check.examples[0]
    assert "no_loss" in run.checks._repr_html_()
    assert wb.runs(stored).to_frame().verdict.tolist() == [run.verdict for run in wb.runs(stored)]


def test_the_charts_show_the_evidence(stored):
    run = wb.open("failing", output_dir=stored)
    data = run.charts.timeline().to_dict()["datasets"]
    assert sum(cell["missing"] for cell in data["nodes"]) == run.counts["lost"]
    assert sum(cell["events"] for cell in data["nodes"]) == run.counts["generated"]
    assert max(row["max"] or 0 for row in data["latency"]) == pytest.approx(
        run.summary.latency_ms["max"], abs=0.1
    )
    [bar] = run.charts.recovery().to_dict()["datasets"]["faults"]
    assert bar["ms"] == run.summary.faults[0]["recovery_ms"] > 0


def test_explain_names_the_causal_neighbours(stored):
    run = wb.open("passing", output_dir=stored)
    [(child, parent)] = run.sql(
        "select event_id, parent_id from events where parent_id is not null limit 1"
    ).fetchall()
    assert ("its parent", parent) in [(n.relation, n.event_id) for n in run.explain(child).data.neighbours]
    assert ("depends on it", child) in [(n.relation, n.event_id) for n in run.explain(parent).data.neighbours]


def test_the_documented_workflow_passes_actionlint():
    [workflow] = re.findall(r"```yaml\n(.+?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    actionlint = install("actionlint", "1") / "bin/actionlint"
    for text, status in ((workflow, 0), (workflow.replace("runs-on", "runs_on"), 1)):
        assert subprocess.run([actionlint, "-"], input=text, text=True, check=False).returncode == status


def test_init_copies_the_notebooks_and_overwrites_nothing():
    write("notebooks/qualify.ipynb", "mine")
    assert cli("init").returncode == 0
    assert {path.name for path in Path("notebooks").iterdir()} == {
        p.name for p in ROOT.glob("notebooks/*.ipynb")
    }
    assert Path("notebooks/qualify.ipynb").read_text() == "mine"
