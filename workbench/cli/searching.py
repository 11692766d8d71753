"""The commands that search for a failure, and reduce it."""

from pathlib import Path
from typing import Any

import click

import workbench as wb
from workbench.cli.common import (
    RUN_HELP,
    Results,
    gives_a_verdict,
    output_kept_clean,
    scenario_argument,
    scenario_options,
)
from workbench.errors import InputError


def _grid(_context: click.Context, _option: click.Parameter, axes: tuple[str, ...]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for axis in axes:
        name, _, listed = axis.partition("=")
        if not (values := [value.strip() for value in listed.split(",") if value.strip()]):
            raise InputError(f"--grid takes KEY=A,B such as late_policy=flag,drop, not {axis!r}")
        grid.setdefault(name, []).extend(values)
    return grid


@click.command()
@scenario_argument
@click.option("--seeds", type=int, default=20, metavar="N", help="How many seeds, from --seed on. [20]")
@click.option(
    "--grid",
    multiple=True,
    metavar="KEY=A,B",
    callback=_grid,
    help="Values of an option or a key. May be repeated.",
)
@click.option(
    "--random-faults",
    type=int,
    metavar="N",
    help="For each seed, draw up to N faults in place of the scenario's.",
)
@click.option(
    "--fault-kinds", metavar="A,B", help="The kinds to draw from. [those that the subject supports]"
)
@click.option("--workers", type=int, metavar="N", help="Local processes. [one a core; one on the wall clock]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--resume", is_flag=True, help="Go on with the newest sweep of this scenario and this code.")
@click.option("--fail-fast", is_flag=True, help="Stop at the first fail_contract.")
@click.option("--keep-all", is_flag=True, help="Keep the evidence of passing runs too.")
@gives_a_verdict
@scenario_options
def sweep(scenario: str | None, results: Results, **options: Any) -> int:
    """Search for a failure over seeds, a grid or random faults.

    SCENARIO is a built-in name or a TOML file. Options override it.
    """
    with output_kept_clean():
        done = wb.sweep(scenario, **options)
    return results.give(done)


@click.command(epilog=RUN_HELP)
@click.argument("run", default="latest")
@click.option(
    "--failing", metavar="CHECK", help="The check that must go on failing. [the first that is violated]"
)
@click.option(
    "--budget", default="5m", metavar="TIME", help="Wall time for the search, after the replay. [5m]"
)
@click.option(
    "--repeats", type=int, default=3, metavar="N", help="On the wall clock, tries for each scenario. [3]"
)
@click.option(
    "--to",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The scenario file to write. [in the smallest run's folder]",
)
@gives_a_verdict
@scenario_options
def shrink(run: str, results: Results, **options: Any) -> int:
    """Reduce a failing run to a minimal scenario file."""
    with output_kept_clean():
        done = wb.shrink(run, **options)
    return results.give(done)


COMMANDS = [sweep, shrink]
