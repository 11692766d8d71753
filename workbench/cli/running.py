"""The commands that run something and give a verdict."""

from pathlib import Path
from typing import Any

import click

from workbench.cli.common import (
    common_options,
    junit_option,
    output_kept_clean,
    result_file,
    scenario_options,
    show,
    write_junit,
    write_result,
)


@click.command()
@click.argument("scenario", required=False)
@common_options
@junit_option
@click.option("--run-name", metavar="NAME", help="Name in the run's folder. [the scenario's]")
@result_file("--output", "Also write the summary to this file.")
@scenario_options
def run(scenario: str | None, as_json: bool, junit: Path | None, output: Path | None, **options: Any) -> int:
    """Run one scenario.

    SCENARIO is a built-in name (see `workbench scenarios`) or a TOML file. Options override it.
    """
    from workbench import api
    from workbench.judge.results import to_json

    with output_kept_clean():
        done = api.run(scenario, **options)
    write_junit(junit, [done.summary])
    write_result(output, lambda: to_json(done.summary))
    show(done.document(), as_json)
    return done.exit_status


@click.command()
@click.argument("name_or_file")
@click.option(
    "--all", "all_faults", is_flag=True, help="For a service: every kind of fault, not only the standard."
)
@common_options
@junit_option
@scenario_options
def suite(name_or_file: str, as_json: bool, junit: Path | None, **options: Any) -> int:
    """Run many scenarios and print one table.

    NAME_OR_FILE is `qualification`, `monitor`, a TOML file with a list of `scenarios`, or one with a
    [service], which is run against the standard faults.
    """
    from workbench import api
    from workbench.judge.results import EXIT_STATUS

    with output_kept_clean():
        done = api.suite(name_or_file, **options)
    write_junit(junit, done.summaries(), "the suite was cut short" if len(done.runs) < done.planned else None)
    show(done.document(), as_json)
    return EXIT_STATUS[done.verdict]


@click.command()
@click.argument("name_or_file")
@click.option(
    "-p", "--parameter", "given", nargs=2, multiple=True, metavar="KEY VALUE", help="Set a parameter."
)
@common_options
@junit_option
def notebook(
    name_or_file: str, given: tuple[tuple[str, str], ...], output_dir: Path, as_json: bool, junit: Path | None
) -> int:
    """Execute a notebook, and export it as HTML.

    NAME_OR_FILE is `qualify`, `service` or an .ipynb file.
    """
    from workbench.judge.results import EXIT_STATUS
    from workbench.views.document import Banner, Block, Document, Paragraph, Status
    from workbench.views.notebooks import execute_notebook

    done = execute_notebook(name_or_file, dict(given), output_dir)
    write_junit(junit, done.runs, done.error)
    blocks: list[Block] = [Banner(Status("invalid_run"), name_or_file, [done.error])] if done.error else []
    blocks += [Banner(Status(run.verdict), run.scenario, run.reasons) for run in done.runs]
    blocks += [] if done.verdict else [Paragraph("The notebook ran to its end, and showed no run.")]
    blocks += [Paragraph(f"Notebook: {done.notebook}"), Paragraph(f"Report:   {done.html}")]
    show(Document(blocks, done), as_json)
    return EXIT_STATUS[done.verdict or "pass"]


@click.command()
@click.argument("run")
@click.option(
    "--check", multiple=True, metavar="FILE", help="A further check: a .sql file, or a folder of them."
)
@click.option("--save", is_flag=True, help="Make this the run's stored verdict, and keep the checks with it.")
@common_options
@junit_option
def judge(
    run: str, check: tuple[str, ...], save: bool, output_dir: Path, as_json: bool, junit: Path | None
) -> int:
    """Judge a run's evidence again, with today's checks."""
    from workbench import api
    from workbench.judge.results import EXIT_STATUS
    from workbench.views.sections import Sections

    summary = api.open(run, output_dir=output_dir).judge(check, save=save)
    write_junit(junit, [summary])
    show(Sections(summary).overview(), as_json)
    return EXIT_STATUS[summary.verdict]


COMMANDS = [run, suite, notebook, judge]
