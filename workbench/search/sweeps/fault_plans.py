"""Fault plans drawn from a seed. They favour overlaps, because single faults are what teams already test."""

from collections.abc import Sequence
from random import Random
from typing import Any

from workbench.errors import InputError
from workbench.explore.launch import Plan, plan_run
from workbench.faults.base import Lasting, SystemFault
from workbench.scenario.faults import NodeFault, fault_kinds
from workbench.scenario.loading import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.sizing import stage_settings
from workbench.scenario.validation import choose

_OVERLAP_CHANCE = 0.7
_DRAWS = 50


def drawable_kinds(plan: Plan, named: Sequence[str] | None) -> list[str]:
    """The kinds of fault that the subject supports, of those named."""
    subject = plan.subject
    if not plan.scenario.service and plan.scenario.monitor.enabled is not False:
        # A pipeline takes on the monitor, and with it more kinds, once it has an order outage.
        outage = {"kind": "order_outage", "at": "0s", "for": "1ms"}
        subject = plan_run(
            plan.scenario, {**plan.objects, "faults": [outage], "dedupe": {"ledger_capacity": 1}}
        ).subject
    if not named:
        return [
            kind
            for kind, shape in fault_kinds().items()
            if getattr(shape, "in_random_plans", True) and not subject.why_unsupported(kind)
        ]
    kinds = [choose("fault kind", kind, fault_kinds()) for kind in named]
    for kind in kinds:
        if reason := subject.why_unsupported(kind):
            raise InputError(f"the subject does not support the {kind} fault: {reason}")
    return kinds


def with_random_faults(scenario: Scenario, kinds: Sequence[str], most: int) -> Scenario:
    """The scenario with one to `most` faults, which its seed decides."""
    random = Random(f"{scenario.seed} fault plan")
    refusal = InputError(
        "replay_failure needs an order_outage with it, and a dark node can have no other fault"
    )
    for _ in range(_DRAWS):
        faults = _draw(
            random, scenario, kinds, random.randint(min(2, most), most) if random.random() < 0.9 else 1
        )
        drawn = {fault["kind"] for fault in faults}
        # A node that is dark has nothing to send, so no outage of it could be witnessed.
        dark = {fault["node"] for fault in faults if fault["kind"] == "dark"}
        if ("replay_failure" in drawn and "order_outage" not in drawn) or any(
            fault.get("node") in dark for fault in faults if fault["kind"] != "dark"
        ):
            continue
        try:
            planned = load_scenario(scenario, faults=faults)
            stage_settings(planned)
        except InputError as error:
            refusal = error
        else:
            return planned
    raise InputError(f"no random fault plan passes preflight: {refusal}")


def _draw(random: Random, scenario: Scenario, kinds: Sequence[str], count: int) -> list[dict[str, Any]]:
    duration_ms = scenario.duration_ms
    grain_ms = 1_000 if duration_ms >= 120_000 else 10
    # The end of the run is left calm, so that recovery can show.
    first_ms, last_ms = duration_ms // 10, duration_ms * 8 // 10
    longest_ms = min(duration_ms // 5, 12 * 60_000)
    faults: list[dict[str, Any]] = []
    spans: list[tuple[int, int]] = []
    for kind in random.sample([*kinds] * (count // len(kinds) + 1), count):
        shape = fault_kinds()[kind]
        if kind == "replay_failure":
            if not any(fault["kind"] == kind for fault in faults):
                faults.append({"kind": kind, "times": random.randint(1, 3)})
            continue
        length_ms = max(grain_ms, random.randint(longest_ms // 4, longest_ms) // grain_ms * grain_ms)
        low_ms, high_ms = (
            random.choice(spans) if spans and random.random() < _OVERLAP_CHANCE else (first_ms, last_ms)
        )
        start_ms = max(0, min(random.randint(low_ms, high_ms), last_ms - length_ms)) // grain_ms * grain_ms
        spans.append((start_ms, start_ms + length_ms))
        fault: dict[str, Any] = {"kind": kind, "at": f"{start_ms}ms"}
        if issubclass(shape, Lasting) or not issubclass(shape, SystemFault):
            fault["for"] = f"{length_ms}ms"
        if issubclass(shape, NodeFault):
            fault["node"] = random.choice(scenario.nodes)
        if kind == "dark":
            fault["every"] = f"{duration_ms}ms"
        faults.append(fault)
    return faults
