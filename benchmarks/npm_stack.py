"""Times the real causal-order packages under the npm harness and under the workbench, on the same flags."""

import os
import random
import tempfile

from speed import WORKBENCH, generated, harness_rate, measure

ADAPTER = ["--adapter", "@causal-order/transport/testing"]
NODES = ",".join(f"edge-{letter}" for letter in "abcdefgh")
OUTAGE = "--profile monitor-order-outage --monitor --monitor-scenario monitor-order-outage"
# The flags, and the harness's time scale. At these scales it is saturated, and thins its load.
CASES = {
    "no monitor": (f"--duration 2h --profile expected-production-3way-mesh --node-ids {NODES}", "600"),
    "monitor": (f"--duration 1h {OUTAGE} --dedupe-preset high-latency", "240"),
}
WAYS = {"`--stack npm`": ["--stack", "npm"], "`--adapter`": [*ADAPTER, "--time-scale", "3000"]}


def main():
    seed = str(random.randrange(10**6))
    print(f"Seed {seed}.\n\n| What | Seconds | Peak MB | Events a second |\n|---|--:|--:|--:|")
    for label, (flags, scale) in CASES.items():
        against = harness_rate(label, "adapter-runtime", [*flags.split(), *ADAPTER, "--time-scale", scale], 1)
        for way, more in WAYS.items():
            command = [*WORKBENCH, "run", *flags.split(), *more, "--seed", seed, "--json"]
            _, rate = measure(f"{way}, {label}", command, 1, generated)
            print(f"| | | | {rate / against:.1f} times the harness |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
