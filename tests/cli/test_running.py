import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
import support
from in_process import cli
from support import EXAMPLES, write

MONITORED = (
    "--monitor --duration 20m --time-scale {scale} --profile {0} --monitor-scenario {0} --run-name {1}"
)
HARNESS_COMMANDS = [
    ("--duration 20m --time-scale {scale} --profile expected-production-3way-mesh", "pass"),
    (
        "--duration 20m --time-scale {scale} --profile expected-production-mesh-dark-jitter"
        " --dark-nodes edge-b --jitter-nodes edge-c",
        "pass",
    ),
    *[
        (MONITORED.format(scenario, name, scale="{scale}"), verdict)
        for scenario, name, verdict in [
            ("monitor-healthy-rolling-4h", "monitor-healthy", "pass"),
            ("monitor-order-outage", "monitor-order-outage", "pass"),
            ("monitor-dedupe-bypass", "monitor-dedupe-bypass", "pass_with_expected_degradation"),
            ("monitor-replay-retry-backoff", "monitor-replay-retry", "pass"),
        ]
    ],
]


@pytest.mark.parametrize(("flags", "verdict"), HARNESS_COMMANDS)
def test_the_commands_of_the_npm_harness(flags, verdict):
    done = cli("run", *shlex.split(flags.format(scale=1_200)), "--events-per-second", 3)
    assert (done.returncode, done.stdout.split()[0]) == (0, verdict)


def test_json_is_one_document_whatever_a_stage_prints():
    noisy = write("noisy.py", "from workbench.reference import order\nimport os; os.write(1, b'noise')")
    done = support.cli(
        "run",
        "monitor-recovery-through-dedupe",
        "--duration=5m",
        "--seed",
        7,
        "--json",
        "--pipeline",
        noisy,
        "--output",
        "out/s.json",
    )
    summary = json.loads(done.stdout)
    assert "noise" in done.stderr
    assert (
        summary
        == json.loads(Path(summary["run_dir"], "summary.json").read_text())
        == json.loads(Path("out/s.json").read_text())
    )
    assert (summary["format_version"], summary["scenario"], summary["seed"]) == (2, "monitor-order-outage", 7)
    assert {"generated", "delivered", "lost", "stuck", "duplicated"} <= summary["counts"].keys()
    assert {"name", "status", "examined", "violations", "excused", "examples"} <= summary["checks"][0].keys()
    assert (summary["faults"][0]["kind"], summary["faults"][0]["witnessed"]) == ("order_outage", True)
    assert summary["shutdown"]["phases"][1]["name"] == "ingress_stopping"


@pytest.mark.parametrize(
    ("arguments", "status", "tag"),
    [
        ([], 0, None),
        (["--pipeline", EXAMPLES / "high_water_dedupe.py"], 1, "failure"),
        (["--late-policy", "fail"], 3, "error"),
    ],
)
def test_exit_status_and_junit(arguments, status, tag):
    done = support.cli("run", "--duration", "10m", "--junit", "ci/junit.xml", *arguments)
    assert done.returncode == status
    verdict = ElementTree.parse("ci/junit.xml").find(".//testcase[@name='verdict']")
    assert [child.tag for child in verdict] == ([tag] if tag else [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run monitor-order-outag", "did you mean 'monitor-order-outage'?"),
        ("run --duraton 5m", "--duration"),
        ("run --duration 20", "--duration: the duration 20 has no unit"),
        ("run --seed x", "--seed: must be a valid integer"),
        ("run --time-scale 0", "--time-scale: must be greater than"),
        ("run --late-policy drp", "--late-policy: unknown late policy 'drp'; did you mean 'drop'?"),
        (
            "run --profile typical",
            "--profile: unknown profile 'typical'; did you mean 'typical-real-world-mesh'?",
        ),
        ("run --dark-nodes edge-z", "unknown dark node 'edge-z'"),
        ("run --dark-nodes edge-a --dark-duration 1h", "for is above every"),
        ("run --dark-interval soon", "--dark-interval: 'soon' is not a duration"),
        ("run --profile-file nothing.json", "there is no file nothing.json"),
        ("run nothing.toml", "there is no file nothing.toml"),
        ("run monitor-order-outage --duration 20m --dedupe-preset standard", "needs 7m"),
        ("run --junit /dev/null/x.xml", "cannot write"),
        ("run --output-dir /dev/null/runs", "cannot create a folder"),
        ("suite qualificaton", "did you mean 'qualification'?"),
        ("suite qualification --dedupe-preset standard", "T05-order: dedupe may remember"),
        ("explain latest", "Usage: workbench explain [OPTIONS] RUN EVENT_ID"),
        ("summary latest", "there are no runs"),
        ("sumary", "summary"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(arguments, message):
    done = cli(*arguments.split())
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr
    assert not Path("runs").exists()


def test_a_scenario_that_is_given_as_a_suite_points_to_run():
    done = cli("suite", write("one.toml", 'duration = "10m"'))
    assert (done.returncode, "use `workbench run`" in done.stderr) == (2, True)


def test_a_suite_gives_the_worst_verdict_of_its_runs():
    write("plans/broken.toml", f"pipeline = {str(EXAMPLES / 'high_water_dedupe.py')!r}")
    write("plans/suite.toml", 'scenarios = ["monitor-dedupe-outage", "broken.toml", "default"]')
    done = cli("suite", "plans/suite.toml", "--duration", "10m", "--json", "--junit", "junit.xml")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (1, "fail_contract")
    assert [run["verdict"] for run in result["runs"]] == [
        "pass_with_expected_degradation",
        "fail_contract",
        "pass",
    ]
    assert [suite.get("failures") for suite in ElementTree.parse("junit.xml").getroot()] == ["0", "2", "0"]
