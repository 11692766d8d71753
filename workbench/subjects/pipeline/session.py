"""One run of the pipeline: wiring it up, and the order in which it stops."""

from collections.abc import Callable
from inspect import iscoroutinefunction, ismethod, unwrap
from random import Random

from workbench.engine.context import Context
from workbench.engine.rig import Rig
from workbench.engine.subject import Injection, PlannedPhase
from workbench.engine.witness import Witness
from workbench.errors import InputError
from workbench.evidence.records import Gauge
from workbench.scenario.sizing import Settings
from workbench.subjects.pipeline.faults import INJECTIONS, TRANSPORT_FAULTS, Parts
from workbench.subjects.pipeline.link import Link
from workbench.subjects.pipeline.stages import Stages, require_methods
from workbench.subjects.pipeline.watching import Watcher
from workbench.subjects.user_code import Factories


class PipelineSession:
    lingers = True

    def __init__(
        self,
        rig: Rig,
        settings: Settings,
        factories: Factories,
        observed_stages: Callable[[Rig, list[Watcher]], Stages] = Stages,
    ) -> None:
        self._rig = rig
        self._settings = settings
        self._factories = factories
        watchers: list[Watcher] = []
        self._stages = observed_stages(rig, watchers)
        self._link = Link(rig, self._stages, watchers)
        self._parts = Parts(rig, self._link, self._stages, watchers)
        self.offer = self._link.offer

    async def start(self) -> None:
        self._rig.host_user_code()
        self._stages.build(self._factories, self._context)
        adapter = self._link.build(self._factories["adapter"], self._context("adapter"))
        require_methods("adapter", adapter, ["start", "send", "stop"])
        for name in ("start", "send", "stop", "set_node_connectivity"):
            method = getattr(adapter, name, None)
            if (
                ismethod(method)
                and not iscoroutinefunction(unwrap(method))
                and not iscoroutinefunction(method)
            ):
                raise InputError(f"{name}() of `adapter` must be `async def`")
        for fault in self._rig.scenario.faults:
            if fault.kind in TRANSPORT_FAULTS and not hasattr(adapter, "set_node_connectivity"):
                raise InputError(
                    f"the subject does not support the {fault.kind} fault: its adapter has no"
                    " set_node_connectivity(node_id, connected)"
                )
        await adapter.start()

    def sends_in_flight(self) -> int:
        return len(self._link.sends)

    def injection(self, witness: Witness) -> Injection:
        return INJECTIONS[witness.window.fault.kind](self._parts, witness)

    def pending(self) -> dict[str, int]:
        stages = {name: self._stages.pending(name) for name in self._factories if name != "adapter"}
        return {"transport": len(self._link.sends), **stages}

    def shutdown_phases(self) -> list[PlannedPhase]:
        stages, rig = self._stages, self._rig

        def backlog() -> int:
            return stages.pending("monitor")

        def closing(phase: str, stage: str) -> PlannedPhase:
            return PlannedPhase(phase, lambda: stages.close(stage), lambda: stages.pending(stage))

        return [
            PlannedPhase("transport_stopping", self._link.stop),
            PlannedPhase("transport_stopped"),
            PlannedPhase("monitor_operations_draining", lambda: rig.clock.sleep(0)),
            PlannedPhase("monitor_recovering", lambda: rig.until(lambda: not backlog()), backlog),
            closing("monitor_drained", "monitor"),
            closing("lifecycle_draining", "dedupe"),
            closing("order_draining", "order"),
        ]

    def _context(self, part: str) -> Context:
        rig = self._rig
        return Context(
            clock=rig.clock,
            settings=self._settings,
            node_ids=rig.scenario.nodes,
            random=Random(f"{rig.scenario.seed} {part}"),
            run_dir=rig.folder,
            log=rig.log,
            gauge=lambda name, value: rig.recorder.note(
                Gauge(at_ms=rig.clock.now_ms, name=str(name), value=float(value))
            ),
            report_peer_state=self._link.report_peer_state,
            report_error=self._link.report_error,
        )
