"""The reconnect drill."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from workbench.backoff import backoff
from workbench.drills.base import BaseRecipe, Keys, fault
from workbench.drills.reconnect.watch import ReconnectWatch
from workbench.errors import InputError
from workbench.parts.fleet import Fleet
from workbench.parts.system import Parts
from workbench.scenario.durations import format_duration
from workbench.scenario.model import Scenario
from workbench.scenario.validation import Count, Duration, Length

_LONGEST_OUTAGE_MS = 40_000


class Recipe(BaseRecipe):
    base_ms: Length = 1_000
    cap_ms: Length = 4_000
    jitter_ms: Duration = 200
    attempts: Annotated[Count, Field(le=10_000)] | None = None

    def keys(self, options: Mapping[str, Any]) -> Keys:
        """The first outage lasts until the cap, or the stated limit, has been met. The second shows the reset."""
        latest_s, attempts = self._latest_s, self.attempts or 2
        while not self.attempts and self.base_ms << (attempts - 1) < self.cap_ms:
            if latest_s(attempts + 2) * 1_000 > _LONGEST_OUTAGE_MS:
                break
            attempts += 1
        second_s = 2 + latest_s(attempts + 1) + 3
        longest_s = latest_s(attempts + 1) - latest_s(attempts)
        return {
            "duration": f"{second_s + latest_s(2) + 3:.3f}s",
            "rate": 10,
            "service": {"replicas": 1},
            "faults": [
                fault("refuse", 2, latest_s(attempts) + 0.6),
                fault("refuse", second_s, latest_s(1) + 0.6),
            ],
            "contract": {"recover_within": f"{longest_s + 8:.0f}s"},
        }

    def rearrange(self, parts: Parts, scenario: Scenario) -> None:
        if "service" not in parts or parts.one(Fleet, "service").size != 1:
            raise InputError(
                "the reconnect drill follows one consumer: give a service.command, and one replica"
            )
        parts.add(ReconnectWatch({f"backoff.{key}": value for key, value in self if key != "name"}))

    def _latest_s(self, attempts: int) -> float:
        """By when so many attempts have been made."""
        delays = (
            backoff(n, base=self.base_ms, cap=self.cap_ms) + self.jitter_ms + 20 for n in range(attempts)
        )
        return sum(delays) / 1_000

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.base_ms > self.cap_ms:
            base, cap = format_duration(self.base_ms), format_duration(self.cap_ms)
            raise InputError(f"the base of {base} is above the cap of {cap}; state your cap with --cap")
        return self
