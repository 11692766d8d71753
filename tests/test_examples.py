"""Each example gives its commands at its top. They run here as they are written."""

import re
import shlex
import shutil

import pytest
from support import EXAMPLES, ROOT, cli

README = (ROOT / "README.md").read_text(encoding="utf-8")
COMMANDS = [
    command
    for path in sorted(EXAMPLES.glob("*.*"))
    for command in re.findall(r"^(?:# )?workbench (.+)$", path.read_text(encoding="utf-8"), re.M)
    # tests/search/test_shrinking.py runs the careless monitor's two, and test_docs.py those of the README.
    if path.name != "careless_monitor.py" and f"workbench {command}" not in README
]


def test_there_are_commands():
    assert len(COMMANDS) >= 4


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.long
def test_the_command_passes(command):
    shutil.copytree(EXAMPLES, "examples")
    assert cli(*shlex.split(command)).returncode == 0
