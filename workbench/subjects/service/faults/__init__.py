"""How each fault is done to a service, undone, and witnessed."""

from workbench.subjects.service.faults import broker, dead_letters, message, network, process
from workbench.subjects.service.faults.base import ServiceFault

INJECTIONS: dict[str, type[ServiceFault]] = {
    **network.KINDS,
    **broker.KINDS,
    **process.KINDS,
    **message.KINDS,
    **dead_letters.KINDS,
}
