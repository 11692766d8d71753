"""The commands that run something and give a verdict."""

from pathlib import Path
from typing import Any

import click

import workbench as wb
from workbench.cli.common import (
    RUN_HELP,
    Results,
    gives_a_verdict,
    output_kept_clean,
    result_file,
    scenario_argument,
    scenario_options,
    write_result,
)
from workbench.scenario.options import OPTIONS

_OF_ANY_SUITE = {"seed", "broker", "check"}


@click.command()
@scenario_argument
@gives_a_verdict
@click.option("--run-name", metavar="NAME", help="Name in the run's folder. [the scenario's]")
@result_file("--output", "Also write the summary to this file.")
@scenario_options
def run(scenario: str | None, results: Results, output: Path | None, **options: Any) -> int:
    """Run one scenario.

    SCENARIO is a built-in name (see `workbench scenarios`) or a TOML file. Options override it.
    """
    from workbench.judge.results import to_json

    with output_kept_clean():
        done = wb.run(scenario, **options)
    write_result(output, lambda: to_json(done.summary))
    return results.give(done)


class _SuiteCommand(click.Command):
    """It takes every option of `run`, but most are for a pipeline, and would bury those of a search."""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for parameter in self.params:
            if isinstance(parameter, click.Option) and parameter.name in OPTIONS.keys() - _OF_ANY_SUITE:
                parameter.hidden = True
        super().format_options(context, formatter)


@click.command(cls=_SuiteCommand, epilog="A suite of pipelines also takes the options of `workbench run`.")
@click.argument("name_or_file")
@click.option("--all", "all_faults", is_flag=True, help="Search deeper, and add the slow faults.")
@click.option("--only", metavar="A,B", help="Only these trials: kinds of fault, or parts of their names.")
@click.option("--skip", metavar="A,B", help="Not these trials.")
@click.option("--fail-fast", is_flag=True, help="Start no more runs once one has failed.")
@click.option("--dry-run", is_flag=True, help="Make the clean runs, and print the plan.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
@gives_a_verdict
@scenario_options
def suite(name_or_file: str, results: Results, **options: Any) -> int:
    """Search a service for what makes it lose, repeat or stop, or run many scenarios.

    NAME_OR_FILE is a TOML file with a [service], one with a list of `scenarios`, `qualification` or `monitor`.
    """
    with output_kept_clean():
        done = wb.suite(name_or_file, **options)
    return results.give(done)


@click.command()
@click.argument("name_or_file")
@click.option(
    "-p",
    "--parameter",
    "given",
    nargs=2,
    multiple=True,
    metavar="KEY VALUE",
    help="Such as -p seed 7. May be repeated.",
)
@gives_a_verdict
def notebook(
    name_or_file: str, given: tuple[tuple[str, str], ...], output_dir: Path, results: Results
) -> int:
    """Execute a notebook, and export it as HTML.

    NAME_OR_FILE is an .ipynb file, or one of `qualify`, `service`, `drills`, `campaign`, `compare`,
    `contracts` and `audit`.
    """
    from workbench.views.notebooks import execute_notebook

    return results.give(execute_notebook(name_or_file, dict(given), output_dir))


@click.command(epilog=RUN_HELP)
@click.argument("run")
@click.option(
    "--check", multiple=True, metavar="FILE", help="A further check: a .sql file, or a folder of them."
)
@click.option("--save", is_flag=True, help="Make this the run's stored verdict, and keep the checks with it.")
@gives_a_verdict
def judge(run: str, check: tuple[str, ...], save: bool, output_dir: Path, results: Results) -> int:
    """Judge a run's evidence again, with today's checks."""
    stored = wb.open(run, output_dir=output_dir)
    return results.give(wb.Run(stored.folder, stored.judge(check, save=save)))


@click.command("import")
@click.argument("folder")
@gives_a_verdict
def import_runs(folder: str, output_dir: Path, results: Results) -> int:
    """Judge a run folder of the npm harness, or a folder of them."""
    done = wb.import_runs(folder, output_dir=output_dir)
    return results.give(done.runs[0] if len(done.runs) == 1 else done)


COMMANDS = [run, suite, notebook, judge, import_runs]
