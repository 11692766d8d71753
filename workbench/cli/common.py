"""The options and the output that commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from workbench.errors import InputError
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.scenario.options import OPTIONS

if TYPE_CHECKING:
    from workbench.judge.results import Summary
    from workbench.views.document import Document

Command = TypeVar("Command", bound=Callable[..., Any])


def common_options(command: Command) -> Command:
    as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    folder = click.Path(file_okay=False, path_type=Path)
    output_dir = click.option(
        "--output-dir", type=folder, default=DEFAULT_OUTPUT_DIR, help="Where runs are kept. [runs]"
    )
    return output_dir(as_json(command))


def _make_room(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """A result file that cannot be written is refused before the run, and an old one cannot outlive it."""
    if path:
        write_file(path, "")
    return path


def result_file(flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, type=click.Path(dir_okay=False, path_type=Path), callback=_make_room, help=text)


def junit_option(command: Command) -> Command:
    return result_file("--junit", "Also write the verdicts as JUnit XML.")(command)


def scenario_options(command: Command) -> Command:
    """Values stay text here. The scenario checks them, the same way for flags, files and Python."""
    for option in reversed(OPTIONS.values()):
        shape: dict[str, Any] = (
            {"metavar": option.value} if option.value else {"is_flag": True, "default": None}
        )
        command = click.option(option.flag, help=option.help, multiple=option.name == "check", **shape)(
            command
        )
    return command


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_result(path: Path | None, text: Callable[[], str]) -> None:
    """After the load, a file that cannot be written must not turn the verdict into a refusal."""
    if path:
        try:
            write_file(path, text())
        except InputError as error:
            print(f"workbench: {error}", file=sys.stderr)


def write_junit(path: Path | None, runs: Sequence[Summary], error: str | None = None) -> None:
    from workbench.views.junit import junit_xml

    write_result(path, lambda: junit_xml(runs, error))


@contextmanager
def output_kept_clean() -> Iterator[None]:
    """What the code under test prints goes to standard error, leaving standard output to the result."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)  # For child processes and C libraries.
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def show(document: Document, as_json: bool) -> None:
    from workbench.judge.results import to_json

    try:
        if as_json:
            click.echo(to_json(document.data).encode(), nl=False)
        else:
            document.write(sys.stdout)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. The verdict's exit status still stands.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
