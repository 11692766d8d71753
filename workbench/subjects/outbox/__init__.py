"""A transactional outbox: the workbench commits rows, relays publish them, and consumers apply them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.infra.postgres import shared_postgres
from workbench.infra.shared import Shared
from workbench.scenario.files import read_text
from workbench.scenario.model import Scenario
from workbench.scenario.outbox import DATABASE_VARIABLE, Outbox
from workbench.scenario.references import filled
from workbench.scenario.service import REFERENCE, Service
from workbench.subjects.outbox.parts import OutboxParts, Store
from workbench.subjects.outbox.session import OutboxSession
from workbench.subjects.service import ServiceSubject, describe_command


class OutboxSubject(ServiceSubject):
    _injections = OutboxSession.injections

    def __init__(self, scenario: Scenario, service: Service, outbox: Outbox) -> None:
        if service.producer or not service.command or service.output.database != DATABASE_VARIABLE:
            raise InputError(
                "an [outbox] needs a consumer whose effects service.output.sql finds in the run's database"
            )
        super().__init__(scenario, service)
        real = filled(outbox, scenario)
        self._outbox = real.model_copy(update={"relay": self._resolve(real.relay, "outbox.relay")})
        self._relay = describe_command(outbox.relay)
        self.is_model |= outbox.relay[0] == REFERENCE
        # The reference's tables are made wherever one of its parts, or its statement, needs them.
        self._setup = (
            [files("workbench.programs").joinpath("schema.sql").read_text()]
            if self.is_model or not outbox.insert
            else []
        )
        if outbox.setup:
            self._setup.append(read_text(Path(service.folder, outbox.setup)))
        self._store: Store | None = None

    @property
    def description(self) -> str:
        server = self._store.server.description if self._store else "PostgreSQL"
        return f"an outbox in {server}, {self._outbox.relays} x {self._relay}, and {super().description}"

    def terms(self) -> Mapping[str, object]:
        return {
            **super().terms(),
            "outbox.relays": self._outbox.relays,
            "outbox.routing_key": self._service.input.routing_key,
        }

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        server = shared_postgres(shared, self._outbox.postgres)
        with server.database() as database:
            self._store = Store(server, database, self._outbox, self._setup)
            self._store.prepare(filled(self._service, self._scenario))
            with super().provisioned(shared):
                yield

    def _make_session(self, rig: Rig, service: Service) -> OutboxSession:
        assert self._store and self._whereabouts
        return OutboxSession(OutboxParts(rig, service, self._definitions, *self._whereabouts, self._store))
