"""Node, and the causal-order packages: the user's own where they have them, and otherwise the qualified ones."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workbench.infra.installer import cache_folder, install, install_once

QUALIFIED = {
    "causal-order": "1.0.1",
    "@causal-order/dedupe": "1.2.1",
    "@causal-order/monitor": "0.6.2",
    "@causal-order/transport": "0.2.2",
}
_OLDEST_NODE = (22, 13)


@dataclass(frozen=True)
class Node:
    program: Path
    version: str

    @property
    def environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        }


def _usable(program: str | Path | None) -> Node | None:
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.run([program or "", "--version"], capture_output=True, text=True, check=True).stdout
        if program and tuple(map(int, re.findall(r"\d+", said))) >= _OLDEST_NODE:
            return Node(Path(program), said.strip().lstrip("v"))
    return None


def node_on_path() -> Node | None:
    """If it is new enough."""
    return _usable(shutil.which("node"))


def find_node() -> Node:
    found = node_on_path() or _usable(install("nodejs", "22") / "bin/node")
    assert found, "conda-forge's newest Node 22 is new enough"
    return found


def version_in(project: Path, package: str) -> str | None:
    """As Node would find it from this folder."""
    for folder in (project, *project.parents):
        with suppress(OSError, ValueError, LookupError, TypeError):
            return str(
                json.loads((folder / "node_modules" / package / "package.json").read_bytes())["version"]
            )
    return None


def install_packages(node: Node, packages: dict[str, str]) -> Path:
    """A folder in the cache whose node_modules has these versions."""
    wanted = [f"{name}@{version}" for name, version in packages.items()]
    prefix = cache_folder() / f"npm-{'-'.join(packages.values())}"
    return install_once(prefix, f"{', '.join(wanted)} from npm", partial(_npm_install, node, wanted, prefix))


def _npm_install(node: Node, wanted: list[str], prefix: Path) -> None:
    prefix.mkdir()
    command = [
        "npm",
        "install",
        "--prefix",
        str(prefix),
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        # The home folder may be read-only.
        f"--cache={prefix.parent / 'npm-downloads'}",
        # With no network, npm's own schedule takes over a minute to say so.
        "--fetch-retry-mintimeout=1000",
        "--fetch-retry-maxtimeout=3000",
        *wanted,
    ]
    done = subprocess.run(
        command, env=node.environment, cwd=prefix, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-500:].strip())
