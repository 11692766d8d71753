"""Connections to DuckDB, set up the same way everywhere."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def literal(text: object) -> str:
    """A SQL string, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def files_at(*patterns: str) -> list[Path]:
    """Of this package. A server or a drill keeps its SQL in its own folder."""
    return [path for pattern in patterns for path in sorted(Path(__file__).parents[1].glob(pattern))]


def scripts(*patterns: str) -> list[str]:
    return [path.read_text(encoding="utf-8") for path in files_at(*patterns)]


def dicts(connection: Connection, query: str, *parameters: object) -> list[dict[str, Any]]:
    cursor = connection.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def connect(path: Path | None = None, options: str = "read_only") -> Connection:
    """To a file, or to memory, as the database `evidence`.

    The instance is private, loads nothing from the network, and spills to a folder of its own.
    """
    spill = Path(tempfile.gettempdir()) / f"workbench-{uuid.uuid4().hex}"
    connection = duckdb.connect(config={**SETTINGS, "temp_directory": str(spill)})
    target = (
        f"{literal(path.absolute())} as evidence (type duckdb, {options})"
        if path
        else "':memory:' as evidence"
    )
    connection.execute(f"set enable_progress_bar = false; attach {target}; use evidence")
    return connection
