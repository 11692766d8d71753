"""Writing a run's evidence to its folder, and opening it again."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import duckdb

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.evidence.database import Connection, connect, literal
from workbench.evidence.schema import is_current, reinterpreted

# DuckDB 1.x cannot read what 2.0 writes by default.
_STORAGE_VERSION = "v1.2.0"
# Each table takes a block at least, and the usual ones would make megabytes of a handful of messages.
_SMALL_BLOCK_BYTES = 16_384


class Sealer:
    """Builds the database under another name, so that `evidence.duckdb` is whole or absent."""

    def __init__(self, folder: Path, version: int = layout.FORMAT_VERSION, is_small: bool = False) -> None:
        from workbench.evidence.building import Builder

        self._folder = folder
        self._partial = folder / f".{layout.EVIDENCE}.{os.urandom(4).hex()}.partial"
        try:
            options = (
                f"storage_version {literal(_STORAGE_VERSION)}"
                + f", block_size {_SMALL_BLOCK_BYTES}" * is_small
            )
            self._connection = connect(self._partial, options)
            self._connection.execute("set memory_limit = '200MB'")  # Or it would cache all that it writes.
            if is_small:
                self._connection.execute("set threads = 1")
            self.builder = Builder(self._connection, version)
        except BaseException:
            _remove(folder, f"{self._partial.name}*")
            raise

    def publish(self) -> None:
        """Call this once the builder has finished."""
        self._connection.execute("checkpoint evidence")
        self._connection.close()
        self._partial.replace(self._folder / layout.EVIDENCE)
        for name in (layout.JOURNAL, layout.LOCK):
            with suppress(OSError):  # Windows keeps a file that is open; the evidence has priority anyway.
                (self._folder / name).unlink()

    def discard(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()
        _remove(self._folder, f"{self._partial.name}*")


def open_evidence(folder: Path) -> Connection:
    """A connection that cannot change the evidence. A run that was never sealed is rebuilt first."""
    if not (folder / layout.EVIDENCE).exists():
        try:
            with (folder / layout.JOURNAL).open("rb") as journal:
                if in_memory := _recover(folder, journal):
                    return in_memory
        except FileNotFoundError:
            pass  # It was sealed just now.
    path = folder / layout.EVIDENCE
    try:
        connection = connect(path)
        [(version,)] = connection.execute("select format_version from run").fetchall()
    except duckdb.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if version > layout.FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; upgrade fault-workbench to read it")
    if is_current(connection):
        return connection
    connection.close()
    return reinterpreted(path)


def _recover(folder: Path, journal: BinaryIO) -> Connection | None:
    """Seal what a dead run left. If it is alive, or the disk is full or read-only, build in memory."""
    from workbench.evidence.building import Builder
    from workbench.evidence.journal import read_frames, version_of

    live = layout.is_live(folder)
    if (folder / layout.EVIDENCE).exists():
        return None
    if not live:
        with suppress(OSError, duckdb.Error):
            _remove(folder, f".{layout.EVIDENCE}.*.partial*")
            sealer = Sealer(folder, version_of(journal))
            try:
                sealer.builder.add(read_frames(journal))
                sealer.builder.finish("unsealed")
                sealer.publish()
            finally:
                sealer.discard()
            return None
    connection = connect()
    builder = Builder(connection, version_of(journal))
    builder.add(read_frames(journal))
    builder.finish("running" if live else "unsealed")
    return connection


def _remove(folder: Path, pattern: str) -> None:
    for path in folder.glob(pattern):
        with suppress(OSError):
            path.unlink()
