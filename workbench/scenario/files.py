"""Reading the files that users write."""

import io
import json
import tomllib
from pathlib import Path
from typing import Any

from workbench.errors import InputError, unknown
from workbench.scenario.limits import MAX_FILE_BYTES


def require_file(path: Path) -> Path:
    try:
        if path.is_file():
            return path
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a file")
        siblings = [str(sibling) for sibling in path.parent.glob(f"*{path.suffix}")]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    raise unknown("file", str(path), siblings) if siblings else InputError(f"there is no file {path}")


def _read_bytes(path: Path) -> bytes:
    try:
        with require_file(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def read_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(_read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if not table:  # It would run with no faults, and pass.
        raise InputError(f"{path} is empty")
    return table


def read_json(path: Path) -> dict[str, Any]:
    data = _read_bytes(path)
    try:
        table = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(table, dict):
        raise InputError(f"{path} must hold one JSON object")
    return table
