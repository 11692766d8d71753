"""Connections to DuckDB, set up the same way everywhere."""

import tempfile
import uuid
from importlib.resources import files
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection


def literal(text: object) -> str:
    """A SQL string, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def script(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


def connect() -> Connection:
    """A private instance that loads nothing from the network, and spills to disk before it grows large."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": "900MB",
            "temp_directory": str(Path(tempfile.gettempdir()) / f"workbench-{uuid.uuid4().hex}"),
        }
    )
    connection.execute("set enable_progress_bar = false")
    return connection
