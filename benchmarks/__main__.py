"""Runs the benchmarks, and prints Markdown for docs/benchmarks.md. Fails if any process does not do its job."""

import argparse
import os
import platform
import random
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

from aims import AIMS, Aims, print_npm_ratios
from features import FEATURES
from further import FURTHER, print_further
from matrix import INTERFACES, SIZES, print_matrix
from page import Page
from systems import SYSTEMS, print_systems

SECTIONS = {
    "matrix": [*FEATURES],
    "aims": [*AIMS, "npm-ratios"],
    "systems": [*SYSTEMS],
    "further": [*FURTHER],
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python benchmarks",
        description=__doc__,
        epilog="\n".join(f"{section}: {' '.join(parts)}" for section, parts in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="sections or their parts, as listed below [all]")
    add("--size", action="append", choices=SIZES, help="of the matrix [both]")
    add("--interface", action="append", choices=INTERFACES, help="of the matrix [all]")
    add("--seed", type=int, default=random.randrange(10**6), help="it also draws the profiles [a fresh one]")
    add("--repeats", type=int, default=3, help="of each aim [3]")
    add("--big-run", type=lambda text: Path(text).resolve(), help="a stored run for big-judge [a new one]")
    options = parser.parse_args()
    options.names = {part for name in options.names or SECTIONS for part in SECTIONS.get(name, [name])}
    if unknown := options.names.difference(*SECTIONS.values()):
        parser.error(f"there is no {', '.join(sorted(unknown))}; --help lists the names")
    if options.repeats < 1:
        parser.error("--repeats must be 1 or more")
    return options


def main() -> None:
    options, page = parse(), Page()
    features, aims, systems, further = (
        [name for name in parts if name in options.names] for parts in (FEATURES, AIMS, SYSTEMS, FURTHER)
    )
    print(
        f"Seed {options.seed}, on {os.cpu_count()} cores, with {platform.system()}, "
        f"Python {platform.python_version()} and DuckDB {version('duckdb')}."
    )
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if features:
            print_matrix(page, options.seed, features, options.size or SIZES, options.interface or INTERFACES)
        if aims:
            Aims(page, options.seed, options.repeats, options.big_run).print(aims)
        if "npm-ratios" in options.names:
            print_npm_ratios(page, options.seed, options.repeats)
        if systems:
            print_systems(page, systems)
        if further:
            print_further(page, options.seed, further)
    raise SystemExit(f"{page.failures} of the benchmarks failed" if page.failures else 0)


if __name__ == "__main__":
    main()
