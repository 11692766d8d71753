"""The npm harness, `@causal-order/testing`: the rival, and the maker of folders to import."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from timing import Timing, timed

from workbench.infra.node import QUALIFIED, Node, find_node, install_packages


@cache
def _installed() -> tuple[Node, Path]:
    node = find_node()
    modules = install_packages(node, {**QUALIFIED, "@causal-order/testing": "0.3.3"}) / "node_modules"
    # Both the harness and the workbench resolve packages from the current folder.
    Path("node_modules").symlink_to(modules)
    return node, modules


def run_harness(program: str, flags: str) -> Timing:
    """Gives its folder and its count of events under the names that the workbench prints."""
    node, modules = _installed()
    output = Path(tempfile.mkdtemp(prefix="harness-", dir="."))
    words = [modules / f".bin/causal-order-testing-{program}", *flags.split(), "--output-dir", output]
    timing = timed(words, environment=node.environment)
    [summary] = output.glob("*/summary.json")
    generated = json.loads(summary.read_bytes())["simulation"]["generated"]
    return replace(timing, printed={"run_dir": str(summary.parent), "counts": {"generated": generated}})
