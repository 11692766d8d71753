import ast
import base64
import json
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
import support
from in_process import cli
from support import EXAMPLES, ROOT, announcing_pipeline, small_run, start_cli, wait_for, write

import workbench as wb
from workbench.views.parameters import convert, declared_parameters


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def notebook(*sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    # The kernel that it names does not exist, so only the current interpreter can run it.
    kernel = {"name": "elsewhere", "display_name": "Elsewhere", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


@pytest.mark.long
def test_t12_gives_a_small_notebook_with_a_picture_of_each_chart():
    done = support.cli("notebook", "qualify", "-p", "scenario", "T12", "--json", "--output-dir", "out")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"], done.stderr) == (0, "pass", "")
    assert Path(result["runs"][0]["run_dir"]).parent == Path("out")
    assert Path(result["notebook"]).stat().st_size < 3_000_000
    charts = [output.data for output in outputs(result["notebook"]) if "image/png" in output.get("data", {})]
    assert [base64.b64decode(chart["image/png"])[1:4] for chart in charts] == [b"PNG"] * 4
    assert all("application/vnd.vegalite.v5+json" in chart for chart in charts)
    assert "jupyter.widget" not in Path(result["notebook"]).read_text()


@pytest.mark.long
def test_a_campaign_with_no_faults_says_so():
    parameters = ["-p", "scenario", "default", "-p", "seeds", "2", "-p", "duration", "3m"]
    done = support.cli("notebook", "campaign", *parameters, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert "No run had a fault." in Path(json.loads(done.stdout)["notebook"]).read_text()


@pytest.mark.long
def test_plain_papermill_draws_everything_and_then_fails_the_last_cell(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    parameters = ["-p", "duration", "10m", "-p", "pipeline", EXAMPLES / "high_water_dedupe.py"]
    command = [sys.executable, "-m", "papermill", ROOT / "notebooks/qualify.ipynb", "out.ipynb", *parameters]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 1
    shown = outputs("out.ipynb")
    assert sum("image/png" in output.get("data", {}) for output in shown) == 4
    assert (
        [output.ename for output in shown if output.output_type == "error"]
        == [shown[-1].ename]
        == ["VerdictError"]
    )


RUN = "import workbench as wb\nrun = wb.run(duration='10m', late_policy=policy, pipeline=pipeline or None)"
BROKEN = str(EXAMPLES / "high_water_dedupe.py")


@pytest.mark.parametrize(
    ("last_cells", "parameters", "status"),
    [
        (["run.require_pass()"], ["-p", "pipeline", BROKEN], 1),
        pytest.param(["run"], ["-p", "pipeline", BROKEN], 1, marks=pytest.mark.long),
        pytest.param(["run.require_pass()"], ["-p", "policy", "fail"], 3, marks=pytest.mark.long),
        (["run.require_pass()"], ["-p", "policy", "nonsense"], 2),
        (["run.require_pass()", "1 / 0"], [], 3),
        pytest.param(["import sys; sys.exit(0)", "run.require_pass()"], [], 3, marks=pytest.mark.long),
        pytest.param(["import os; os._exit(0)"], [], 3, marks=pytest.mark.long),
    ],
)
def test_exit_status(last_cells, parameters, status):
    nbformat.write(notebook("policy = 'flag'\npipeline = ''", RUN, *last_cells), "mine.ipynb")
    done = cli("notebook", "mine.ipynb", *parameters)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert len(list(Path("runs").glob("*.html"))) == (status != 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qualify", "-p", "sead", "7"], "unknown parameter 'sead'; did you mean 'seed'?"),
        (["qualify", "-p", "seed", "seven"], "must be a whole number"),
        (["qualify", "-p", "adapter", "amqp://user:hunter2@localhost"], "holds a password"),
        (["qualfy"], "did you mean 'qualify'?"),
        (["text.ipynb"], "is not a notebook"),
    ],
)
def test_refusals(arguments, message):
    write("text.ipynb", "hello")
    done = cli("notebook", *arguments)
    assert (done.returncode, message in done.stderr, "hunter2" in done.stderr) == (2, True, False)
    assert not Path("runs").exists()


def test_parameters_keep_the_types_that_the_notebook_declares():
    declared = declared_parameters(
        notebook("code = 'x'\nflag = True\nrate: float | None = None\nfree = None")
    )
    given = {"code": "007", "flag": "False", "rate": "2", "free": "[1]"}
    assert convert(given, declared) == {"code": "007", "flag": False, "rate": 2.0, "free": [1]}


@pytest.mark.long
def test_sigterm_reaches_the_run_inside_the_kernel():
    process = start_cli(
        "notebook", "qualify", "-p", "duration", "300h", "-p", "pipeline", announcing_pipeline()
    )
    try:
        wait_for(Path("flowing").exists)
        kernels = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=120)
    finally:
        process.kill()
    assert (process.returncode, wb.open().summary.status) == (3, "interrupted")
    assert kernels
    assert not psutil.wait_procs(kernels, timeout=30)[1]


NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# What a notebook needs beyond its defaults, or to be quick.
PARAMETERS = {
    "audit": {"path": str(ROOT)},
    "campaign": {"seeds": 4},
    "contracts": {
        "pacts": str(EXAMPLES / "contracts/ledger-billing.json"),
        "messages": str(EXAMPLES / "contracts/messages.jsonl"),
    },
    "drills": {"drill": "topology"},
    "qualify": {"duration": "20m"},
    "service": {"service": "alone.toml", "duration": "6s"},
}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_notebook_holds_logic_or_output(path):
    assert not outputs(path)
    code = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    logic = (
        ast.FunctionDef,
        ast.AsyncFunctionDef,
        ast.ClassDef,
        ast.Lambda,
        ast.For,
        ast.While,
        ast.comprehension,
    )
    assert not [node for node in ast.walk(ast.parse("\n".join(code))) if isinstance(node, logic)]


@pytest.mark.long
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_runs_under_papermill(path, monkeypatch):
    small_run(), small_run()
    write("alone.toml", "[service]\n[contract]\nreal_time = false\n")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    parameters = json.dumps(PARAMETERS.get(path.stem, {"output_dir": "runs"}))
    done = subprocess.run(
        [sys.executable, "-m", "papermill", path, "out.ipynb", "-y", parameters],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert any(
        {"text/html", "application/vnd.jupyter.widget-view+json"} & set(o.get("data", ()))
        for o in outputs("out.ipynb")
    )
