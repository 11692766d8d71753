import re
from pathlib import Path

import pytest
from support import EXAMPLES, column, small_run, stage, write

import workbench as wb

WRAPPER = """
from workbench import reference
from neighbour import NOTE

def order(context, emit):
    context.log(NOTE)
    context.gauge("answer", 42)
    return reference.order(context, emit)
"""


@pytest.mark.parametrize("name", ["stages.py", "./stages.py", "stages"])
def test_a_file_or_module_supplies_some_stages_and_the_model_the_rest(name):
    write("stages.py", WRAPPER)
    write("neighbour.py", "NOTE = 'hello'")
    run = small_run(pipeline=name)
    assert run.digest == small_run().digest
    assert run.summary.subject == f"transport (model) -> dedupe (model) -> order ({Path(name).name})"
    assert (run.folder / "subject.log").read_text() == "[0s] hello\n"
    assert column(run, "select value from gauges where name = 'answer'") == [42]


def test_a_stored_scenario_runs_again_from_another_folder(monkeypatch):
    first = wb.run(EXAMPLES / "overlapping_faults.toml")
    monkeypatch.chdir(first.folder.parent)
    again = wb.run(first.folder / "scenario.toml")
    assert (again.verdict, again.digest) == ("pass_with_expected_degradation", first.digest)
    assert again.checks["within_ten_minutes"].status == "held"


def test_a_run_of_an_object_is_never_repeated_with_the_model_in_its_place():
    run = small_run(pipeline={"dedupe": lambda context, emit: stage(emit)})
    with pytest.raises(wb.InputError, match="passed as a Python object"):
        wb.run(run.folder / "scenario.toml")


def test_a_dedupe_that_emits_later_needs_no_fault_code():
    def dedupe(context, emit):
        waiting = []

        def release():
            if waiting:
                emit(waiting.pop(0))

        def close():
            while waiting:
                release()

        def later(event):
            waiting.append(event)
            context.clock.call_later(3_000, release)

        return stage(wb.reference.dedupe(context, later).push, close)

    run = small_run("monitor-order-outage", pipeline={"dedupe": dedupe})
    assert run.verdict == "pass"
    assert not column(run, "from sightings where point = 'order' and at_ms > 200000 and at_ms < 320000")


SENDS = "class A:\n async def start(s): pass\n async def send(s, e): pass\n async def stop(s): pass\n"


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        (
            "pipeline",
            "def ordr(context, emit): pass",
            "must define `monitor` or `dedupe` or `order`; it has 'ordr'",
        ),
        ("pipeline", "from workbench.reference import dedupe\ndef oder(c, e): pass", "it has 'oder'"),
        (
            "adapter",
            SENDS.replace("async def send", "def send") + "adapter = lambda c, e: A()",
            "must be `async def`",
        ),
        ("pipeline", "def order(emit): pass", "must be callable as order(context, emit)"),
        ("pipeline", "def order(context, emit): pass", "(NoneType) lacks push(), close()"),
        ("pipeline", "def order(:", "raised SyntaxError"),
        ("pipeline", "import sys; sys.exit(0)", "raised SystemExit"),
        ("pipeline", "import not_installed_anywhere", "No module named 'not_installed_anywhere'"),
        ("adapter", "x = 1", "must define `adapter`"),
        ("adapter", SENDS + "def adapter(c, e): return A()", "does not support the transport_outage fault"),
    ],
)
def test_bad_code_is_refused_and_leaves_no_run(option, text, message):
    with pytest.raises(wb.InputError, match=re.escape(message)):
        small_run("monitor-transport-outage-burst", **{option: write("mine.py", text)})
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"faults": [{"kind": "order_outage"}], "monitor": False}, "it needs the monitor"),
        ({"faults": [{"kind": "replay_failure"}]}, "nothing is replayed without an order_outage"),
        ({"pipeline": {"ordr": print}}, "it has 'ordr'"),
        ({"pipeline": "no_such_module"}, "there is no module 'no_such_module'"),
        ({"adapter": "missing.mjs"}, "there is no file"),
        ({"durration": "1m"}, "did you mean 'duration'?"),
    ],
)
def test_preflight(options, message):
    with pytest.raises(wb.InputError, match=re.escape(message)):
        small_run(**options)


@pytest.mark.parametrize(
    "stages", ["from helper import dedupe", "def dedupe(c, e):\n import helper\n return helper.dedupe(c, e)"]
)
def test_each_file_gets_its_own_neighbours(stages):
    write("good/helper.py", "from workbench.reference import dedupe")
    write("bad/helper.py", (EXAMPLES / "high_water_dedupe.py").read_text())
    for folder in ("good", "bad"):
        write(f"{folder}/stages.py", stages)
        write(f"{folder}/s.toml", 'duration = "10m"\npipeline = "stages.py"')
    suite = wb.suite(write("suite.toml", 'scenarios = ["good/s.toml", "bad/s.toml"]'))
    assert [run.verdict for run in suite] == ["pass", "fail_contract"]
