"""The options and the output that commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from workbench.errors import InputError
from workbench.evidence.layout import DEFAULT_OUTPUT_DIR
from workbench.scenario.options import OPTIONS, Option

if TYPE_CHECKING:
    from workbench.views.document import Document
    from workbench.views.judged import Judged

Command = TypeVar("Command", bound=Callable[..., Any])
RUN_HELP = "RUN is `latest`, a run's folder, or a unique prefix of its name. `workbench list` shows them."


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


def result_file(flag: str, text: str, prepare: Any = _make_room) -> Callable[[Command], Command]:
    return click.option(flag, type=click.Path(dir_okay=False, path_type=Path), callback=prepare, help=text)


def _make_room_for_markdown(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    return path if _is_job_summary(path) else _make_room(context, option, path)


def _is_job_summary(path: Path | None) -> bool:
    """Every command of a GitHub Actions step adds to that one file."""
    return path is not None and path == Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))


@dataclass(frozen=True)
class Results:
    """Where a verdict goes."""

    as_json: bool
    junit: Path | None
    markdown: Path | None

    def give(self, judged: Judged) -> int:
        """Returns the exit status."""
        write_result(self.junit, judged.junit)
        write_result(self.markdown, judged.markdown)
        show(judged.document(), self.as_json)
        return judged.exit_status


def gives_a_verdict(command: Callable[..., int]) -> Callable[..., int]:
    """Adds the common options, and passes those that say where the verdict goes as `results`."""

    @common_options
    @result_file("--junit", "Also write the verdicts as JUnit XML.")
    @result_file(
        "--markdown", "Also write a Markdown summary, such as $GITHUB_STEP_SUMMARY.", _make_room_for_markdown
    )
    @wraps(command)
    def with_results(as_json: bool, junit: Path | None, markdown: Path | None, **rest: Any) -> int:
        return command(results=Results(as_json, junit, markdown), **rest)

    return with_results


def with_options(options: Iterable[Option]) -> Callable[[Command], Command]:
    """Values stay text here. The scenario checks them, the same way for flags, files and Python."""
    listed = list(options)

    def decorate(command: Command) -> Command:
        for option in reversed(listed):
            shape: dict[str, Any] = (
                {"metavar": option.value} if option.value else {"is_flag": True, "default": None}
            )
            command = click.option(option.flag, help=option.help, multiple=option.name == "check", **shape)(
                command
            )
        return command

    return decorate


def scenario_options(command: Command) -> Command:
    return with_options(OPTIONS.values())(command)


def _refuse_code(_context: click.Context, _argument: click.Parameter, name: str | None) -> str | None:
    if name and name.endswith((".py", ".js", ".mjs")):
        raise InputError(
            f"{name} is code, not a scenario; give stages with --pipeline, a transport with --adapter, "
            "and a service in a file such as `workbench init` writes"
        )
    return name


def scenario_argument(command: Command) -> Command:
    return click.argument("scenario", required=False, callback=_refuse_code)(command)


def write_file(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a" if _is_job_summary(path) else "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_result(path: Path | None, text: Callable[[], str]) -> None:
    """After the load, a file that cannot be written must not turn the verdict into a refusal."""
    if path:
        try:
            write_file(path, text())
        except InputError as error:
            print(f"workbench: {error}", file=sys.stderr)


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
