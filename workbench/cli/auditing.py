"""`workbench audit PATH`."""

from pathlib import Path

import click

import workbench as wb
from workbench.cli.common import Results, gives_a_verdict


@click.command()
@click.argument("path")
@click.option("--reports", metavar="GLOB", multiple=True, help="JUnit XML of real test runs. Quote the glob.")
@click.option("--settings", metavar="FILE", help="The audit's settings. [PATH/workbench-audit.toml]")
@gives_a_verdict
def audit(
    path: str, reports: tuple[str, ...], settings: str | None, results: Results, output_dir: Path
) -> int:
    """Find tests and gates that prove nothing."""
    return results.give(wb.audit(path, reports=reports, settings=settings))


COMMANDS = [audit]
