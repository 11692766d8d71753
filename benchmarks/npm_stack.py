"""Times the real causal-order packages under the npm harness and under the workbench, on the same flags."""

import os
import random
import tempfile

from speed import WORKBENCH, generated, harness_rate, measure

ADAPTER = ["--adapter", "@causal-order/transport/testing"]
# Each with the time scale at which the harness is fastest. Beyond it the harness thins its load.
CASES = {
    "no monitor": (["--duration", "2h", "--profile", "expected-production-3way-mesh"], "600"),
    "monitor, order outage": (
        [
            "--duration",
            "20m",
            "--profile",
            "monitor-order-outage",
            "--monitor",
            "--monitor-scenario",
            "monitor-order-outage",
        ],
        "60",
    ),
}


def main():
    seed = str(random.randrange(10**6))
    print(f"Seed {seed}.\n\n| What | Seconds | Peak MB | Events a second |\n|---|--:|--:|--:|")
    for label, (flags, scale) in CASES.items():
        against = harness_rate(label, "adapter-runtime", [*flags, *ADAPTER, "--time-scale", scale], 1)
        run = [*WORKBENCH, "run", *flags, "--seed", seed, "--json"]
        for way, more in {
            "`--stack npm`": ["--stack", "npm"],
            "`--adapter`": [*ADAPTER, "--time-scale", "3000"],
        }.items():
            _, rate = measure(f"{way}, {label}", [*run, *more], 1, generated)
            print(f"| | | | {rate / against:.1f} times the harness |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
