"""The commands that set a project up and keep it tidy."""

import os
import shutil
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

import workbench as wb
from workbench.cli.common import common_options, show, write_file
from workbench.errors import InputError

_HOW_TO_INIT = "put its command after --, as in: workbench init --sample order.json -- node worker.js"


class _WithACommand(click.Command):
    """All that follows `--` is the parameter `command`, so that it cannot be taken for the folder."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if rest := super().parse_args(ctx, args[:end]):
            raise InputError(f"{rest[0]!r} is one argument too many; {_HOW_TO_INIT}")
        if args[end:] == ["--"]:
            raise InputError(f"nothing follows --; {_HOW_TO_INIT}")
        ctx.params["command"] = args[end + 1 :]
        return []

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command(cls=_WithACommand, context_settings={"allow_extra_args": True})
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--sample",
    "samples",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="One real input message. Give one for each kind.",
)
@click.option("--id", metavar="PLACE", help="Where its id is, such as json:order.id. [guessed]")
@click.option(
    "--listen", type=click.IntRange(1, 65_535), metavar="PORT", help="The broker's port, if it is built in."
)
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable, such as URL={broker.url}.")
@click.option(
    "--start-within", metavar="TIME", help="How long to wait for an application that starts slowly."
)
@click.option("--output", type=click.Path(path_type=Path), metavar="FILE", help="[FOLDER/service.toml]")
def init(folder: Path, command: list[str], **options: Any) -> None:
    """Write a service.toml.

    With a COMMAND, run that application once in FOLDER, say what it does, and write its file. With none, write
    one to fill in, and copy the notebooks. Files that are already there are left as they are.
    """
    if command:
        _look_at(folder, command, **options)
    elif any(options.values()):
        raise InputError(f"these options describe an application; {_HOW_TO_INIT}")
    else:
        _copy_the_templates(folder)


def _look_at(folder: Path, command: list[str], env: Sequence[str], output: Path | None, **given: Any) -> None:
    from workbench.engine.interrupts import Interrupts
    from workbench.explore.first_look import Application, first_look
    from workbench.infra.shared import Shared
    from workbench.views.first_file import first_file
    from workbench.views.first_look import first_look_document, why_not_started

    file, interrupts = output or folder / "service.toml", Interrupts()
    if os.path.lexists(file):
        raise InputError(f"{file} is already there, and was left as it is; remove it, or add --output FILE")
    if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise InputError(f"cannot write {file}: {file.parent} is no folder that can be written to")
    if not all("=" in one for one in env):
        raise InputError("--env takes NAME=VALUE, as in --env 'AMQP_URL={broker.url}'")
    application = Application(command, folder, env=dict(one.split("=", 1) for one in env), **given)
    with interrupts.from_signals(), Shared() as shared:
        look = first_look(application, shared, interrupts)
    if interrupts.requests:
        raise click.Abort
    if not look.has_started:
        raise InputError(why_not_started(look))
    try:
        with file.open("x", encoding="utf-8") as opened:
            opened.write(first_file(look, file))
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    show(first_look_document(look, file), as_json=False)


def _copy_the_templates(folder: Path) -> None:
    from workbench.views.built_in import built_in_notebooks

    sources = {folder / "service.toml": Path(__file__).with_name("service.toml")}
    sources |= {folder / "notebooks" / path.name: path for path in built_in_notebooks().values()}
    new = [path for path in sources if not os.path.lexists(path)]
    if not new:
        raise InputError(
            f"{folder / 'service.toml'} is already there, as are the notebooks; all were left as they are"
        )
    for path, source in sources.items():
        if path in new:
            write_file(path, source.read_text(encoding="utf-8"))
        click.echo(f"Wrote {path}" if path in new else f"Kept  {path}")
    click.echo(f"\nSet the `command` of service.toml, then run: workbench suite {folder / 'service.toml'}")
    click.echo(f"Or explore: jupyter lab {folder / 'notebooks' / 'investigate.ipynb'}")


@click.command()
@click.option("--keep", type=int, metavar="N", help="Keep the newest N runs.")
@click.option("--older-than", metavar="TIME", help="Remove only runs older than this, such as 30d.")
@click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
@common_options
def prune(keep: int | None, older_than: str | None, dry_run: bool, output_dir: Path, as_json: bool) -> None:
    """Remove old runs.

    Live runs, runs that you renamed, and all other files stay.
    """
    from workbench.views.document import Bullets, Document, Paragraph

    folders = wb.prune(output_dir, keep=keep, older_than=older_than, dry_run=dry_run)
    said = Paragraph(
        f"{'Would remove' if dry_run else 'Removed'} {len(folders):,} of the runs in {output_dir}."
    )
    show(
        Document([Bullets(list(map(str, folders))), said], {"removed": folders, "dry_run": dry_run}), as_json
    )


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def doctor(as_json: bool) -> None:
    """Say what is installed and what is missing."""
    from workbench.infra.installer import cache_folder, installed
    from workbench.infra.node import node_on_path
    from workbench.servers.postgres.server import installed_server
    from workbench.servers.rabbitmq.brokers.local import PACKAGE
    from workbench.views.document import Document, Table

    cache = cache_folder()
    found = {
        "Python": f"{sys.version.split()[0]} at {sys.executable}",
        **{
            name: version(name)
            for name in ("fault-workbench", "duckdb", "aio-pika", "jupyterlab", "papermill")
        },
        "cache": f"{cache}, {_room_in(cache)}",
        "RabbitMQ": ", ".join(installed(PACKAGE))
        or "missing; the first run of a service installs it in the cache",
        "PostgreSQL": str(installed_server() or ", ".join(installed("postgresql")))
        or "missing; the first run of an outbox installs it in the cache",
        "Node": node.version
        if (node := node_on_path())
        else ", ".join(installed("nodejs"))
        or "missing, or older than 22.13; the first run of the npm stack installs it in the cache",
        "Docker": _docker(),
    }
    show(Document([Table(("what", "found"), list(found.items()))], found), as_json)


def _room_in(cache: Path) -> str:
    nearest = next(filter(os.path.exists, (cache, *cache.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return "which cannot be written; WORKBENCH_CACHE can name another folder"
    return f"with {shutil.disk_usage(nearest).free / 2**30:.0f} GiB free"


def _docker() -> str:
    import docker

    try:
        return str(docker.from_env(timeout=3).version()["Version"])
    except (docker.errors.DockerException, OSError):
        return "no engine answers; only --broker docker needs one"


COMMANDS = [init, doctor, prune]
