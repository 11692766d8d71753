"""`workbench drill NAME`: a subcommand for each drill."""

from pathlib import Path
from typing import Any

import click

import workbench as wb
from workbench.cli.common import Results, gives_a_verdict, output_kept_clean, show, with_options
from workbench.drills import About, drills
from workbench.scenario.options import OPTIONS

_OF_A_RUN = [OPTIONS[name] for name in ("broker", "seed", "events_per_second", "check")]


def _command(name: str, about: About) -> click.Command:
    @click.command(
        name,
        help=f"{about.proves}\n\nFILE is a scenario file with your own service, outbox or [drill].",
        short_help=about.proves,
    )
    @click.argument("file", required=False)
    @click.option("--dry-run", is_flag=True, help="Print the plan, and start nothing.")
    @with_options([*about.options, *_OF_A_RUN])
    @gives_a_verdict
    def command(file: str | None, dry_run: bool, results: Results, output_dir: Path, **options: Any) -> int:
        if dry_run:
            show(wb.plan_drill(name, file, **options), results.as_json)
            return 0
        with output_kept_clean():
            done = wb.drill(name, file, output_dir=output_dir, **options)
        return results.give(done)

    return command


drill = click.Group(
    "drill",
    [_command(name, about) for name, about in drills().items()],
    help="Run one of the broker and outbox drills.",
)
COMMANDS = [drill]
