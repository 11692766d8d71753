"""From a command as the user wrote it to one that can be run."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import InputError
from workbench.scenario.service import REFERENCE, Service
from workbench.scenario.validation import choose

_REFERENCE_PROGRAMS = ("worker", "relay", "inbox")


@dataclass(frozen=True)
class Program:
    # With its secrets, which the description lacks.
    command: tuple[str, ...]
    description: str
    is_reference: bool
    folder: str
    grace_ms: int


def program(service: Service, key: str, command: Sequence[str], as_stored: Sequence[str]) -> Program:
    """Raises InputError, naming the key, if there is no such program."""
    if not command:
        raise InputError(f"{key}: this key is required")
    python = _find(service, service.python or sys.executable, f"{service.key}.python")
    if is_reference := command[0] == REFERENCE:
        name = choose("reference program", "".join(command[1:2]), _REFERENCE_PROGRAMS)
        words = (sys.executable, "-P", "-m", f"workbench.programs.{name}", *command[2:])
        description = f"the reference {' '.join(as_stored[1:])} (model)"
    else:
        words = tuple(python if word == "{python}" else word for word in command)
        description = f"`{' '.join(as_stored).replace('{python}', 'python')}`"
        _find(service, words[0], key)
    return Program(words, description, is_reference, service.folder, service.grace_ms)


def _find(service: Service, name: str, key: str) -> str:
    if not (folder := Path(service.folder)).is_dir():
        raise InputError(f"{key.rpartition('.')[0]}.folder: there is no folder {folder}")
    if not (found := shutil.which(folder / name if os.sep in name else name)):
        raise InputError(f"{key}: there is no program {name!r} that can be run")
    if problem := _wrong_with_a_script(Path(found), folder):
        raise InputError(f"{key}: {name!r} cannot be run, because {problem}")
    return os.fspath(found)


def _wrong_with_a_script(path: Path, folder: Path) -> str | None:
    """A shell forgives the first of these, and blames the script for the second."""
    try:
        with path.open("rb") as file:
            start = file.read(1_024)
    except OSError:  # A program may be run without being read.
        return None
    if not start.startswith(b"#!"):
        return None if b"\0" in start else "it has no #! line; add one, or put its interpreter before it"
    first_line = start[2:].partition(b"\n")[0]
    if first_line.endswith(b"\r"):
        return "its #! line has a Windows line ending; save it with LF"
    interpreter = os.fsdecode(b"".join(first_line.split()[:1]))
    with suppress(OSError):
        if (folder / interpreter).is_file():
            return None
    return f"its #! line names {interpreter!r}, which is not there"
