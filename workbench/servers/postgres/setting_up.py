"""Giving a database the application's tables."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg

from workbench.errors import InputError
from workbench.infra.ports import LOOPBACK, free_ports
from workbench.infra.reaper import Reaper
from workbench.parts.commands import program
from workbench.parts.placeholders import FIELDS, parts_named, with_addresses
from workbench.scenario.files import read_text
from workbench.scenario.model import Scenario
from workbench.scenario.references import filled, secrets_of
from workbench.servers.postgres.server import Database

_WITHIN_S = 300
_SCHEMES = {"postgres": "postgresql", "http": "http", "tcp": "tcp"}


class SetUp:
    def __init__(
        self,
        name: str,
        folder: str,
        given: str | tuple[str, ...] | None,
        env: Mapping[str, str],
        scenario: Scenario,
    ) -> None:
        """Raises InputError if there is no such file or program."""
        assert scenario.service
        self._name, self._key, self._folder, self._scenario = (
            name,
            f"dependencies.{name}.setup",
            folder,
            scenario,
        )
        self._sql = read_text(Path(folder, given)) if isinstance(given, str) else ""
        self._command: tuple[str, ...] = ()
        services = [filled(service, scenario) for service in reversed(scenario.all_services.values())]
        self._env = {key: value for service in services for key, value in service.env.items()} | dict(env)
        if isinstance(given, tuple):
            self._command = program(
                scenario.service.model_copy(update={"folder": folder}), self._key, given, given
            ).command
            known = dict.fromkeys(["broker", *scenario.all_services, *(scenario.dependencies or ())], FIELDS)
            parts_named([*given, *env.values()], self._key, known, name)
        self.identity = self._sql, self._command, folder, tuple(self._env.items())

    def run(self, database: Database, reaper: Reaper) -> None:
        """As the superuser. Raises InputError."""
        try:
            with psycopg.connect(database.admin_url, autocommit=True) as connection:
                connection.execute(self._sql.encode())
        except psycopg.Error as error:
            raise InputError(f"{self._key}: {error}") from None
        if self._command:
            self._run_the_command(database, reaper)

    def _run_the_command(self, database: Database, reaper: Reaper) -> None:
        fill = partial(
            with_addresses, address=partial(self._address_of, database, free_ports(1)[0]), own=self._name
        )
        process = reaper.start(
            [*map(fill, self._command)],
            cwd=self._folder,
            env={**os.environ, **{key: fill(value) for key, value in self._env.items()}},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        try:
            output = process.communicate(timeout=_WITHIN_S)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            raise InputError(f"{self._key}: the command did not end within {_WITHIN_S} s") from None
        finally:
            reaper.end(process)
        if process.returncode:
            (secrets := secrets_of(self._scenario)).add(database.admin_password)
            raise InputError(
                f"{self._key}: the command exited with status {process.returncode}. It gets the `env` of the"
                f" services, where {{{self._name}.url}} is the database."
                f" Its output ends:\n{secrets.hide(output)[-1_500:].strip()}"
            )

    def _address_of(self, database: Database, unused_port: int, name: str) -> Mapping[str, str]:
        """Nothing else is up yet, but the application may insist on settings that look right."""
        if name == self._name:
            return replace(database, password=database.admin_password).address(
                database.port, user="workbench"
            )
        dependency = (self._scenario.dependencies or {}).get(name)
        scheme = (
            "amqp" if name == "broker" else _SCHEMES.get(dependency.kind, "tcp") if dependency else "http"
        )
        if not (dependency or name == "broker" or name in self._scenario.all_services):
            return {}
        own = {"url": f"{scheme}://{LOOPBACK}:{unused_port}", "host": LOOPBACK, "port": str(unused_port)}
        return dict.fromkeys(FIELDS, "unused") | own
