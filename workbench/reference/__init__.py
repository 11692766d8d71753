"""A model of the pipeline transport -> monitor -> dedupe -> order. Wrap a stage, or replace it."""

from workbench.reference.deduplication import Dedupe, LedgerFullError, dedupe
from workbench.reference.monitoring import Monitor, monitor
from workbench.reference.ordering import LateEventError, Order, order
from workbench.reference.transport import Transport, adapter

__all__ = [
    "Dedupe",
    "LateEventError",
    "LedgerFullError",
    "Monitor",
    "Order",
    "Transport",
    "adapter",
    "dedupe",
    "monitor",
    "order",
]
