"""Which subject a scenario asks for."""

from typing import Any

from workbench.engine.subject import Subject
from workbench.errors import InputError
from workbench.scenario.model import Scenario
from workbench.scenario.modules import is_javascript
from workbench.subjects.pipeline import PipelineSubject


def subject_of(scenario: Scenario, objects: dict[str, Any]) -> Subject:
    """The imports wait, because most runs need neither a broker's client nor a database's."""
    if scenario.drill:
        from workbench.drills.base import BaseRecipe

        assert isinstance(scenario.drill, BaseRecipe)
        return scenario.drill.subject(scenario)
    if scenario.service:
        from workbench.subjects.system.subject import SystemSubject

        return SystemSubject(scenario, scenario.service)
    if scenario.broker:
        raise InputError("--broker needs a scenario with a [service]; `workbench init` writes one")
    if scenario.stack == "npm" or any(
        map(is_javascript, filter(None, (scenario.adapter, scenario.pipeline, scenario.monitor.module)))
    ):
        from workbench.subjects.npm import NpmSubject

        return NpmSubject(scenario, **objects)
    return PipelineSubject(scenario, **objects)
