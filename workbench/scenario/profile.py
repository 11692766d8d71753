"""Workload profiles. Their keys are those of the npm harness's JSON files, in any letter case."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from workbench.errors import InputError
from workbench.scenario.files import read_json
from workbench.scenario.limits import MAX_DURATION_MS
from workbench.scenario.validation import Chance, Positive, Table, choose, validate

Milliseconds = Annotated[float, Field(ge=0, le=MAX_DURATION_MS)]


class DelayTerm(NamedTuple):
    """With this chance, a uniform delay between two bounds. An event's delay is a sum of terms."""

    chance: float
    min_ms: float
    max_ms: float


class _Section(Table):
    # Here `_ms` keys hold plain numbers, so they keep their suffix.
    model_config = ConfigDict(alias_generator=lambda name: name)

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        for name in type(self).model_fields:
            if "_min" in name:
                self._require_order(name, name.replace("_min", "_max"))
        return self


class PhaseRates(_Section):
    steady_events_per_second: Positive = 16
    chaos_multiplier: Positive = 1.8
    chaos_jitter_min: Positive = 0.85
    chaos_jitter_max: Positive = 1.2


class Dependencies(_Section):
    steady_same_node_chance: Chance = 0.38
    steady_cross_node_chance: Chance = 0.24
    chaotic_same_node_chance: Chance = 0.22
    chaotic_cross_node_chance: Chance = 0.46
    same_node_parent_chance: Chance = 0.8
    cross_node_parent_chance: Chance = 0.7

    @model_validator(mode="after")
    def _chances_fit(self) -> Self:
        for phase in ("steady", "chaotic"):
            same, cross = f"{phase}_same_node_chance", f"{phase}_cross_node_chance"
            if getattr(self, same) + getattr(self, cross) > 1:
                raise InputError(f"{same} and {cross} add up to more than 1")
        return self


class Duplicates(_Section):
    steady_chance: Chance = 0.002
    chaotic_chance: Chance = 0.018


class Ordering(_Section):
    steady_preserve_order_chance: Chance = 1
    chaotic_preserve_order_chance: Chance = 0.88


class SteadyDelays(_Section):
    base_min_ms: Milliseconds = 20
    base_max_ms: Milliseconds = 120
    spike_chance: Chance = 0.03
    spike_min_ms: Milliseconds = 250
    spike_max_ms: Milliseconds = 800

    def terms(self) -> list[DelayTerm]:
        return [
            DelayTerm(1, self.base_min_ms, self.base_max_ms),
            DelayTerm(self.spike_chance, self.spike_min_ms, self.spike_max_ms),
        ]


class ChaoticDelays(_Section):
    base_min_ms: Milliseconds = 40
    base_max_ms: Milliseconds = 250
    slow_spike_chance: Chance = 0.08
    slow_spike_min_ms: Milliseconds = 1_500
    slow_spike_max_ms: Milliseconds = 8_000
    late_spike_chance: Chance = 0.02
    late_spike_min_ms: Milliseconds = 10_000
    late_spike_max_ms: Milliseconds = 45_000
    extreme_spike_chance: Chance = 0.005
    extreme_spike_min_ms: Milliseconds = 60_000
    extreme_spike_max_ms: Milliseconds = 180_000

    def terms(self) -> list[DelayTerm]:
        return [
            DelayTerm(1, self.base_min_ms, self.base_max_ms),
            DelayTerm(self.slow_spike_chance, self.slow_spike_min_ms, self.slow_spike_max_ms),
            DelayTerm(self.late_spike_chance, self.late_spike_min_ms, self.late_spike_max_ms),
            DelayTerm(self.extreme_spike_chance, self.extreme_spike_min_ms, self.extreme_spike_max_ms),
        ]


class Delays(_Section):
    steady: SteadyDelays = Field(default_factory=SteadyDelays)
    chaotic: ChaoticDelays = Field(default_factory=ChaoticDelays)


class Profile(_Section):
    """The shape of the traffic. The defaults are the profile `balanced-default`."""

    name: str = "custom"
    description: str = ""
    node_weights: dict[str, Positive] = Field(default_factory=dict)
    phase_rates: PhaseRates = Field(default_factory=PhaseRates)
    dependencies: Dependencies = Field(default_factory=Dependencies)
    duplicates: Duplicates = Field(default_factory=Duplicates)
    ordering: Ordering = Field(default_factory=Ordering)
    delays: Delays = Field(default_factory=Delays)


def longest_delay_ms(terms: list[DelayTerm]) -> float:
    return sum(term.max_ms for term in terms if term.chance)


@cache
def built_in_profiles() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("profiles.toml").read_text(encoding="utf-8"))


def named_profile(name: str) -> Profile:
    name = choose("profile", name, built_in_profiles())
    return validate(Profile, {"name": name, **built_in_profiles()[name]}, name)


def read_profile(path: Path) -> Profile:
    profile = validate(Profile, read_json(path), str(path))
    return profile if "name" in profile.model_fields_set else profile.model_copy(update={"name": path.stem})
