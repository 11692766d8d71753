"""Times each drill with its defaults, and a large outbox run, as whole processes. Prints a Markdown table."""

import os
import tempfile
from pathlib import Path

from campaigns import command, row

from workbench.scenario.drill_options import DRILLS

LARGE = """
duration = "21s"
rate = 1000
faults = [
    { kind = "relay_kill", at = "5s", after = "publish" },
    { kind = "service_kill", at = "10s", after = "effect" },
    { kind = "relay_kill", at = "15s" },
]
outbox.relays = 2
contract.real_time = false
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print("| What | Seconds |\n|---|--:|")
        Path("large.toml").write_text(LARGE)
        row("An outbox of 21,000 rows, with two relays and three kills", command("run large.toml"))
        for name in DRILLS:
            row(f"`drill {name}`", command(f"drill {name}"))
