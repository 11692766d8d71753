"""Reading the files that users write."""

import io
import json
import tomllib
from pathlib import Path
from typing import Any

from workbench.errors import InputError, unknown
from workbench.scenario.limits import MAX_FILE_BYTES, MAX_YAML_DEPTH, MAX_YAML_NODES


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


def _read_bytes(path: Path, limit: int) -> bytes:
    try:
        with require_file(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20} MiB")
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(_read_bytes(path, limit)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def read_toml(path: Path, may_be_empty: bool = False) -> dict[str, Any]:
    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if not table and not may_be_empty:  # It would run with no faults, and pass.
        raise InputError(f"{path} is empty")
    return table


def read_json(path: Path, limit: int = MAX_FILE_BYTES) -> dict[str, Any]:
    data = _read_bytes(path, limit)
    try:
        table = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(table, dict):
        raise InputError(f"{path} must hold one JSON object")
    return table


def read_yaml(path: Path, limit: int = MAX_FILE_BYTES, as_nodes: bool = False) -> list[Any]:
    """Its documents. Nodes keep their lines."""
    import yaml

    text = read_text(path, limit)
    loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    # Measured first, because deep nesting overflows the parser's stack, and aliases can multiply without end.
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    count = 0
    try:
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append((event.anchor, count))
                sizes[event.anchor] = MAX_YAML_NODES
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = open_nodes.pop()
                sizes[anchor] = count - before
            count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if len(open_nodes) > MAX_YAML_DEPTH or count > MAX_YAML_NODES:
                break
        else:
            return list(yaml.compose_all(text, loader) if as_nodes else yaml.load_all(text, loader))
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    raise InputError(f"{path} is over the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_NODES:,} values")
