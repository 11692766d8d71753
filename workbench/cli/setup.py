"""The commands that help to get started."""

import shutil
import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import click

from workbench.cli.common import show, write_file
from workbench.errors import InputError


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a commented service.toml to start from."""
    path = folder / "service.toml"
    if path.exists():
        raise InputError(f"{path} is already there, and was left as it is")
    write_file(path, files(__package__).joinpath("service.toml").read_text(encoding="utf-8"))
    click.echo(f"Wrote {path}. Set its `command`, then run: workbench suite {path}")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def doctor(as_json: bool) -> None:
    """Say what is installed and what is missing."""
    from workbench.infra.brokers.local import PACKAGE
    from workbench.infra.installer import cache_folder, installed
    from workbench.views.document import Document, Table

    cache = cache_folder()
    free = shutil.disk_usage(next(path for path in (cache, *cache.parents) if path.exists())).free
    found = {
        "Python": f"{sys.version.split()[0]} at {sys.executable}",
        **{
            name: version(name)
            for name in ("fault-workbench", "duckdb", "aio-pika", "jupyterlab", "papermill")
        },
        "cache": f"{cache}, with {free / 2**30:.0f} GiB free",
        "RabbitMQ": ", ".join(installed(PACKAGE))
        or "missing; the first run of a service installs it in the cache",
        "Docker": _docker(),
    }
    show(Document([Table(("what", "found"), list(found.items()))], found), as_json)


def _docker() -> str:
    import docker

    try:
        return str(docker.from_env(timeout=3).version()["Version"])
    except (docker.errors.DockerException, OSError):
        return "no engine answers; only --broker docker needs one"


COMMANDS = [init, doctor]
