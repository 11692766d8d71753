"""A private PostgreSQL on loopback, with a random port and passwords. Every call here blocks."""

import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg

from workbench.errors import InputError
from workbench.infra.installer import install, others_can_reach
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.infra.reaper import Reaper
from workbench.infra.shared import Shared

PACKAGE, _DEFAULT_VERSION, _OLDEST_VERSION = "postgresql", "17", 14
_PATIENCE_S = 120
_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    # Only processes are killed, never the machine, so what was written is safe without it.
    "fsync": "off",
    "dynamic_shared_memory_type": "mmap",
    "max_connections": 1_000,
}
# By name, because an application's own variables may begin with PG too.
_LIBPQ_VARIABLE = re.compile(
    r"PG((SSL|GSS|REQUIRE|SERVICE|HOST)[A-Z]*|M(IN|AX)PROTOCOLVERSION|PORT|DATABASE|USER|PASSWORD|PASSFILE|OPTIONS"
    r"|APPNAME|CHANNELBINDING|KRBSRVNAME|CONNECT_TIMEOUT|CLIENTENCODING|TARGETSESSIONATTRS|LOADBALANCEHOSTS"
    r"|DATESTYLE|TZ|GEQO|SYSCONFDIR)"
)


_hiding, _hiders, _hidden = threading.Lock(), set[object](), dict[str, str]()


@contextmanager
def _without_libpq_variables() -> Iterator[None]:
    """They describe the user's own server. No URL can overrule them all: libpq always reads PGSERVICE and PGTZ."""
    with _hiding:
        _hiders.add(own := object())
        _hidden.update(
            {name: os.environ.pop(name) for name in list(os.environ) if _LIBPQ_VARIABLE.fullmatch(name)}
        )
    try:
        yield
    finally:
        with _hiding:
            _hiders.remove(own)
            while _hidden and not _hiders:
                os.environ.update([_hidden.popitem()])


def installed_server() -> Path | None:
    """The folder of a server on PATH or in Debian's place, if it is new enough."""
    on_path = shutil.which("postgres")
    candidates = [Path(on_path).resolve()] if on_path else []
    for server in (*candidates, *sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"), reverse=True)):
        with suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run(
                [server, "--version"], capture_output=True, text=True, cwd="/", check=True, **_as_user()
            )
            if (major := re.search(r" (\d+)", said.stdout)) and int(major[1]) >= _OLDEST_VERSION:
                return server.parent
    return None


def _as_user() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@dataclass(frozen=True)
class Database:
    """One run's. The subject's role has the same name. It owns no table, so row-level security applies to it."""

    name: str
    port: int
    password: str = field(repr=False)
    admin_password: str = field(repr=False)

    def url(self, port: int | None = None) -> str:
        return self.address(port or self.port)["url"]

    def address(self, port: int, user: str | None = None) -> dict[str, str]:
        login = {"user": user or self.name, "password": self.password, "name": self.name}
        url = f"postgresql://{login['user']}:{self.password}@{LOOPBACK}:{port}/{self.name}"
        return {"url": url, "host": LOOPBACK, "port": str(port), **login}

    @property
    def admin_url(self) -> str:
        return f"postgresql://workbench:{self.admin_password}@{LOOPBACK}:{self.port}/{self.name}"


class Postgres:
    def __init__(self, version: str | None, reaper: Reaper) -> None:
        self._bin = (None if version else installed_server()) or install(
            PACKAGE, version or _DEFAULT_VERSION, for_others=bool(_as_user())
        ) / "bin"
        is_shut_out = _as_user() and not others_can_reach(Path(tempfile.gettempdir()))
        self._reaper, self._folder = reaper, reaper.folder("/tmp" if is_shut_out else None)
        [port] = free_ports(1)
        self._maintenance = Database("postgres", port, "", secrets.token_hex(16))
        self._server: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self.description = "PostgreSQL"
        (self._folder / "password").write_text(self._maintenance.admin_password)
        for path in (self._folder, self._folder / "password") if _as_user() else ():
            os.chown(path, _as_user()["user"], _as_user()["group"])
        options = [
            "-U",
            "workbench",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        making = self._spawn("initdb", *options)
        try:
            if making.wait(_PATIENCE_S):
                raise self._failure()
        finally:
            reaper.end(making)

    @_without_libpq_variables()
    def start(self) -> None:
        """Returns once it takes connections."""
        with self._starting:
            if not self._server or self._server.poll() is not None:
                self.stop(crash=True)
                settings = {**_SETTINGS, "port": self._maintenance.port}
                self._server = self._spawn(
                    "postgres", *(f"--{name}={value}" for name, value in settings.items())
                )
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            with suppress(psycopg.OperationalError), psycopg.connect(self._maintenance.admin_url) as probe:
                self.description = f"PostgreSQL {probe.info.server_version // 10_000}"
                return
            if self._server.poll() is not None or time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.05)

    def stop(self, crash: bool) -> None:
        """After a crash, the next start recovers from the write-ahead log."""
        server, self._server = self._server, None
        if server:
            try:
                server.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
                server.wait(_PATIENCE_S)
            finally:
                self._reaper.end(server)

    def close(self) -> None:
        self.stop(crash=True)

    @contextmanager
    def database(self, like: Database | None = None) -> Iterator[Database]:
        """For as long as it is in use, neither this process nor one that it starts has libpq's variables.

        With `like`, it is a copy, and its role may do all that the maker of that one could.
        """
        with _without_libpq_variables(), self._fresh_database(like) as database:
            yield database

    @contextmanager
    def _fresh_database(self, like: Database | None) -> Iterator[Database]:
        self.start()
        name, kept = f"run_{secrets.token_hex(4)}", self._maintenance
        fresh = Database(name, kept.port, secrets.token_hex(16), kept.admin_password)
        _execute(
            kept.admin_url,
            f"create role {name} login password '{fresh.password}' "
            + ("superuser" if like else "in role pg_read_all_data, pg_write_all_data"),
            f"create database {name} template {like.name if like else 'template1'}",
        )
        _execute(
            fresh.admin_url,
            f"grant all on database {name} to {name}",
            f"grant all on schema public to {name}",
        )
        try:
            yield fresh
        finally:
            with suppress(psycopg.Error):
                _execute(kept.admin_url, f"drop database {name} with (force)", f"drop role {name}")

    def _spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with (self._folder / "log").open("ab") as log:
            return self._reaper.start(
                [str(self._bin / program), "-D", "data", *arguments],
                cwd=self._folder,
                env={"PATH": os.defpath, "LANG": "C"},
                stdout=log,
                stderr=subprocess.STDOUT,
                **_as_user(),
            )

    def _failure(self) -> InputError:
        said = (self._folder / "log").read_text(errors="replace")[-1_000:].strip()
        return InputError(f"PostgreSQL did not start: {said}")


def shared_postgres(shared: Shared, version: str | None) -> Postgres:
    reaper = shared.reaper
    server: Postgres = shared.get(("postgres", version), lambda: closing(Postgres(version, reaper)))
    return server


def _execute(url: str, *statements: str) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement.encode())
