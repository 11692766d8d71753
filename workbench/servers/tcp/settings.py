"""A dependency of the kind `tcp`."""

from typing import Annotated

from pydantic import Field

from workbench.errors import InputError
from workbench.parts.commands import program
from workbench.parts.placeholders import parts_named
from workbench.scenario.dependencies import Dependency
from workbench.scenario.model import Scenario
from workbench.scenario.service import Command, Environment, Port
from workbench.servers.tcp.part import TcpPart


class Settings(Dependency):
    # `{port}` is where it must listen, and `{NAME.folder}` a fresh one for its data.
    command: Annotated[Command, Field(min_length=1)]
    env: Environment = Field(default_factory=dict)
    # Its port, if that is built into the application.
    listen: Port | None = None

    def part(self, name: str, scenario: Scenario) -> TcpPart:
        assert scenario.service and scenario.dependencies
        key, texts, stored = (
            f"dependencies.{name}.command",
            [*self.command, *self.env.values()],
            scenario.dependencies[name],
        )
        parts_named(texts, key, {name: ("host", "port", "folder")}, name)
        if not any("{port}" in text or f"{{{name}.port}}" in text for text in texts):
            raise InputError(f"{key}: put {{port}} where the server is told its port")
        assert isinstance(stored, Settings)
        return TcpPart(
            name,
            program(
                scenario.service.model_copy(update={"folder": self.folder}), key, self.command, stored.command
            ),
            self.env,
        )
