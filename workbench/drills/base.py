"""What a drill's recipe can say."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from workbench.engine.subject import Subject
from workbench.errors import InputError
from workbench.parts.system import Parts
from workbench.scenario.drills import Drill
from workbench.scenario.model import Scenario
from workbench.subjects.system.subject import SystemSubject

Keys = dict[str, Any]


class BaseRecipe(Drill):
    @abstractmethod
    def keys(self, options: Mapping[str, Any]) -> Keys:
        """Those that it gives the scenario. Its `contract` yields to the user's file, and the rest overrule that."""

    def rearrange(self, parts: Parts, scenario: Scenario) -> None:
        """Add to the parts that the scenario stands for, or change them. Raises InputError if they will not do."""

    def subject(self, scenario: Scenario) -> Subject:
        if not scenario.service:
            raise InputError(
                f"the {self.name} drill needs a [service]; `workbench drill {self.name}` supplies one"
            )
        return SystemSubject(scenario, scenario.service, lambda parts: self.rearrange(parts, scenario))


def fault(kind: str, at_s: float, for_s: float | None = None, **keys: Any) -> Keys:
    return {"kind": kind, "at": f"{at_s:.3f}s", **({"for": f"{for_s:.3f}s"} if for_s else {}), **keys}


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise InputError(
            f"{text!r} is not a regular expression ({error}); write ^orders for a prefix"
        ) from None
    return text


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]
