"""Each example gives its commands at its top. They run here as they are written."""

import re
import shlex
import shutil

import pytest
from support import EXAMPLES, cli

COMMANDS = [
    command
    for path in sorted(EXAMPLES.glob("*.*"))
    for command in re.findall(r"^(?:# )?workbench (.+)$", path.read_text(encoding="utf-8"), re.M)
    if path.name
    != "careless_monitor.py"  # Its two belong together, and tests/explore/test_shrinking.py runs them.
]


def test_there_are_commands():
    assert len(COMMANDS) >= 5


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_gives_the_verdict_that_its_example_promises(command):
    shutil.copytree(EXAMPLES, "examples")
    meant_to_fail = "high_water" in command and "outage" in command
    assert cli(*shlex.split(command)).returncode == int(meant_to_fail)
