"""Runs of the real npm harness, and a recording of them.

The harness has no seed, and its clock runs on while a process waits for a core, so on a busy machine a fault can miss.
Tests that need a fault to land read the recording. After a change to VERSION or RUNS, `python tests/npm/harness.py`
makes it anew.
"""

import json
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workbench.infra.node import find_node, install_packages

VERSION = "0.3.3"
RECORDING = Path(__file__).with_name(f"harness-{VERSION}.tar.xz")
ADAPTER = "adapter-runtime --adapter @causal-order/transport/testing --duration 10m --time-scale 30"
RUNS = {
    "nodes": "runtime --duration 5m --time-scale 15 --jitter-nodes edge-c"
    " --dark-nodes edge-b --dark-start-after 1m --dark-duration 3m",
    "order": f"{ADAPTER} --monitor --monitor-scenario monitor-transport-order-outage",
    "dedupe": f"{ADAPTER} --monitor --monitor-scenario monitor-dedupe-outage",
    # The node is to go dark after the run has ended.
    "unfired": "runtime --duration 1m --time-scale 3 --dark-nodes edge-b --dark-start-after 1h",
}
# Megabytes that the importer never opens. The recording keeps its start.
UNREAD_LOG = "monitor-replay.ndjson"


def run_the_harness(folder):
    """Returns its folder of runs."""
    node = find_node()
    project = install_packages(node, {"@causal-order/testing": VERSION})
    # With so long a window, a busy machine cannot make dedupe forget an event.
    window = folder / "window.json"
    window.write_text(json.dumps({"slidingWindowSeconds": 7200, "maxSlidingWindowSeconds": 7200}))

    def run(name):
        program, *options = RUNS[name].split()
        script = project / f"node_modules/@causal-order/testing/bin/causal-order-testing-{program}.js"
        options += ["--events-per-second", "2", "--dedupe-config", window]
        options += ["--run-name", name, "--output-dir", folder / "runs"]
        done = subprocess.run(
            [node.program, script, *options],
            cwd=project,
            env=node.environment,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    with ThreadPoolExecutor(len(RUNS)) as pool:
        list(pool.map(run, RUNS))
    return folder / "runs"


def recorded_runs(folder):
    with tarfile.open(RECORDING) as archive:
        archive.extractall(folder, filter="data")
    return folder / "runs"


def record():
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tempfile.TemporaryDirectory() as scratch:
        runs = run_the_harness(Path(scratch).resolve())
        for path in filter(Path.is_file, runs.rglob("*")):
            lines = path.read_text().replace(str(runs.parent), ".").splitlines(keepends=True)
            path.write_text("".join(lines[:100] if path.name == UNREAD_LOG else lines))
        with tarfile.open(RECORDING, "w:xz") as recording:
            recording.add(runs, "runs", filter=anonymous)


if __name__ == "__main__":
    record()
