"""The names of one run's queues and exchanges."""

from dataclasses import dataclass
from typing import Self

from workbench.scenario.inputs import Sample
from workbench.scenario.service import Service


@dataclass(frozen=True)
class Names:
    prefix: str
    # Empty if the application's own bindings say where an input goes.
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
        is_routed = not service.has_one_output and (given.exchange or given.url)
        of_a_sample = given.samples[0].queue if given.samples else None
        input_queue = given.queue or of_a_sample or ("" if is_routed else f"{prefix}.input")
        return cls(
            prefix,
            input_queue,
            given.exchange or "",
            (given.routing_key if given.exchange else None) or input_queue,
            # With no service, the workbench consumes the input itself.
            (made.queue or f"{prefix}.output") if service.command else input_queue,
            made.exchange or "",
            given.dead_letter_queue or f"{prefix}.dead-letters",
        )

    def route_of(self, sample: Sample) -> tuple[str, str]:
        """The exchange and the routing key that it is sent with."""
        if sample.queue and not (self.input_exchange and sample.routing_key):
            return "", sample.queue
        return self.input_exchange, sample.routing_key or self.input_key
