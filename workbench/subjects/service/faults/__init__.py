"""How each fault is done to a service, undone, and witnessed."""

from workbench.scenario.model import Scenario
from workbench.subjects.service.faults import broker, dead_letters, message, network, process
from workbench.subjects.service.faults.base import ServiceFault

INJECTIONS: dict[str, type[ServiceFault]] = {
    **network.KINDS,
    **broker.KINDS,
    **process.KINDS,
    **message.KINDS,
    **dead_letters.KINDS,
}


def injections_of(scenario: Scenario) -> list[type[ServiceFault]]:
    """Without those that only a drill or an outbox has."""
    return [INJECTIONS[fault.kind] for fault in scenario.faults if fault.kind in INJECTIONS]
