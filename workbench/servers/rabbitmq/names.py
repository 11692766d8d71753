"""The names of one run's queues and exchanges."""

from dataclasses import dataclass
from typing import Self

from workbench.scenario.service import Service


@dataclass(frozen=True)
class Names:
    input_queue: str
    input_exchange: str
    input_key: str
    output_queue: str
    output_exchange: str
    dead_letter_queue: str

    @classmethod
    def of(cls, service: Service, prefix: str) -> Self:
        """Those that the file does not give start with the prefix."""
        given, made = service.input, service.output
        input_queue = given.queue or f"{prefix}.input"
        return cls(
            input_queue,
            given.exchange or "",
            (given.routing_key if given.exchange else None) or input_queue,
            # With no service, the workbench consumes the input itself.
            (made.queue or f"{prefix}.output") if service.command else input_queue,
            made.exchange or "",
            given.dead_letter_queue or f"{prefix}.dead-letters",
        )
