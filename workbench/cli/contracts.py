"""`workbench contracts`: Pact files against real traffic, and against each other."""

from pathlib import Path

import click

import workbench as wb
from workbench.cli.common import Results, gives_a_verdict


@click.command()
@click.argument("pacts", metavar="PACT...", nargs=-1, required=True)
@click.option("--run", metavar="RUN", help="A run of a service that captured its messages.")
@click.option("--messages", metavar="FILE", help="JSON Lines of routing_key, headers and body.")
@gives_a_verdict
def verify(
    pacts: tuple[str, ...], run: str | None, messages: str | None, results: Results, output_dir: Path
) -> int:
    """Hold Pact files against the messages that a producer really sent."""
    return results.give(wb.verify_contracts(pacts, run=run, messages=messages, output_dir=output_dir))


@click.command()
@click.argument("a")
@click.argument("b")
@gives_a_verdict
def diff(a: str, b: str, results: Results, output_dir: Path) -> int:
    """Compare two pacts for one pair by content, not by description."""
    return results.give(wb.diff_contracts(a, b))


COMMANDS = [click.Group("contracts", [verify, diff], help="Verify message contracts, or compare two.")]
