"""A dependency of the kind `http`."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from workbench.errors import InputError
from workbench.scenario.dependencies import Dependency
from workbench.scenario.inputs import Text
from workbench.scenario.model import Scenario
from workbench.scenario.service import Port
from workbench.scenario.validation import Table, listed
from workbench.servers.http.addresses import local_address
from workbench.servers.http.part import HttpPart


class Reply(Table):
    """What the stand-in answers to the requests that match."""

    # Such as `GET /prices/*`.
    to: str = "*"
    status: Annotated[int, Field(ge=200, le=599)] = 200
    # Text as it is, and anything else as JSON.
    body: Any = "{}"
    headers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], Annotated[Text, Field(pattern=r"^[ -~]*$")]] = (
        Field(default_factory=dict)
    )

    @model_validator(mode="after")
    def _leaves_the_length_alone(self) -> Self:
        for name in self.headers:
            if name.lower() in ("content-length", "transfer-encoding"):
                raise InputError(
                    f"leave out the header {name}, since the stand-in works it out from the body"
                )
        return self


class Settings(Dependency):
    # The user's own server. Without one, a stand-in answers.
    url: str | None = None
    replies: Annotated[tuple[Reply, ...], listed] = ()
    # Its port, if that is built into the application.
    listen: Port | None = None

    @model_validator(mode="after")
    def _is_one_server(self) -> Self:
        if self.url and self.replies:
            raise InputError("give `url` for your own server, or `replies` for a stand-in, not both")
        if self.url:
            local_address(self.url)
        return self

    def part(self, name: str, scenario: Scenario) -> HttpPart:
        return HttpPart(name, self.url, self.replies)
