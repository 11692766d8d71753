"""The commands that set a project up and keep it tidy."""

import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import click

import workbench as wb
from workbench.cli.common import common_options, show, write_file
from workbench.errors import InputError


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a service.toml to start from, and copy the notebooks.

    Files that are already there are left as they are.
    """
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
