"""Which subject a scenario asks for."""

from typing import Any

from workbench.engine.subject import Subject
from workbench.errors import InputError
from workbench.scenario.drills import DrainGate, Migration, Reconnect, TopologyDrill
from workbench.scenario.model import Scenario
from workbench.scenario.modules import is_javascript
from workbench.subjects.pipeline import PipelineSubject


def subject_of(scenario: Scenario, objects: dict[str, Any]) -> Subject:
    """The imports wait, because most runs need neither a broker's client nor a database's."""
    service, drill = scenario.service, scenario.drill
    if isinstance(drill, DrainGate):
        from workbench.subjects.inspection.gate import GateSubject

        return GateSubject(scenario, drill)
    if isinstance(drill, TopologyDrill):
        from workbench.subjects.inspection.topology import TopologySubject

        return TopologySubject(scenario, drill)
    if service and isinstance(drill, Migration):
        from workbench.subjects.service.migration import MigrationSubject

        return MigrationSubject(scenario, service, drill)
    if service and isinstance(drill, Reconnect):
        from workbench.subjects.service.reconnect import ReconnectSubject

        return ReconnectSubject(scenario, service, drill)
    if service and scenario.outbox:
        from workbench.subjects.outbox import OutboxSubject

        return OutboxSubject(scenario, service, scenario.outbox)
    if service:
        from workbench.subjects.service import ServiceSubject

        return ServiceSubject(scenario, service)
    if drill:
        raise InputError(
            f"the {drill.name} drill needs a [service]; `workbench drill {drill.name}` supplies one"
        )
    if scenario.broker:
        raise InputError("--broker needs a scenario with a [service]; `workbench init` writes one")
    if scenario.stack == "npm" or any(
        map(is_javascript, filter(None, (scenario.adapter, scenario.pipeline, scenario.monitor.module)))
    ):
        from workbench.subjects.npm import NpmSubject

        return NpmSubject(scenario, **objects)
    return PipelineSubject(scenario, **objects)
