"""A dependency of the kind `postgres`."""

from typing import Annotated

from pydantic import Field

from workbench.scenario.dependencies import Dependency
from workbench.scenario.model import Scenario
from workbench.scenario.service import Environment
from workbench.scenario.validation import listed
from workbench.servers.postgres.dependency import ApplicationDatabase
from workbench.servers.postgres.setting_up import SetUp


class Settings(Dependency):
    # A .sql file, or a command as a list.
    setup: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    # For that command, beside the variables of the services.
    env: Environment = Field(default_factory=dict)
    # Queries whose results must end as they do in a clean run.
    state: Annotated[tuple[str, ...], listed] = ()
    version: Annotated[str | None, Field(pattern=r"^\d+(\.\d+)?$", coerce_numbers_to_str=True)] = None

    def part(self, name: str, scenario: Scenario) -> ApplicationDatabase:
        return ApplicationDatabase(
            name, self.version, SetUp(name, self.folder, self.setup, self.env, scenario), self.state
        )
