"""A pipeline with JavaScript in it: the real causal-order packages, a provider or an adapter of the npm harness."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.infra.node import QUALIFIED, find_node, install_packages, version_in
from workbench.infra.shared import Shared
from workbench.scenario.files import require_file
from workbench.scenario.model import Scenario
from workbench.scenario.modules import is_code_file, is_javascript
from workbench.subjects.npm.adapter import SidecarAdapter
from workbench.subjects.npm.process import Runtime, Sidecar
from workbench.subjects.npm.stages import SidecarStages
from workbench.subjects.pipeline import PipelineSubject
from workbench.subjects.pipeline.session import PipelineSession

_PACKAGES = {"monitor": "@causal-order/monitor", "dedupe": "@causal-order/dedupe", "order": "causal-order"}
# A ledger is synced to disk for each event, which a run that only lasts for seconds has no use for.
_MEMORY_FOLDER = "/dev/shm"


def _specifier(name: str) -> str:
    return require_file(Path(name)).as_uri() if is_code_file(name) else name


class NpmSubject(PipelineSubject):
    def __init__(self, scenario: Scenario, **objects: Any) -> None:
        self._is_stack = scenario.stack == "npm"
        given = {
            "adapter": scenario.adapter,
            "provider": scenario.pipeline,
            "monitor": scenario.monitor.module,
        }
        self._modules = {part: name for part, name in given.items() if name and is_javascript(name)}
        for part in ("provider", "monitor"):
            if given[part] and self._is_stack != (part in self._modules):
                raise InputError(
                    f"{given[part]} does not fit --stack {scenario.stack}: stages are all Python or all JavaScript"
                )
        self._specifiers = {part: _specifier(name) for part, name in self._modules.items()}
        for path in filter(
            None, (scenario.dedupe.ledger_path, scenario.monitor.database) if self._is_stack else ()
        ):
            if Path(path).exists():
                raise InputError(
                    f"{path} is left from an earlier run, whose events have the same ids; remove it"
                )
        monitor = scenario.monitor.model_copy(
            update={
                "module": None,
                "enabled": True if scenario.monitor.enabled is None else scenario.monitor.enabled,
            }
        )
        in_python = {"adapter": None} if "adapter" in self._modules else {}
        in_python |= {"pipeline": None} if self._is_stack else {}
        super().__init__(
            scenario.model_copy(
                update=in_python | ({"monitor": monitor} if "monitor" in self._modules else {})
            ),
            **objects,
        )
        self._project = Path.cwd()
        self._versions: dict[str, str] = {}
        self._name_the_parts()

    def settings(self) -> Mapping[str, object]:
        own = {**self._versions, **{f"own.{part}": Path(name).name for part, name in self._modules.items()}}
        return {**super().settings(), **{f"npm.{name}": value for name, value in own.items()}}

    @contextmanager
    def provisioned(self, shared: Shared) -> Iterator[None]:
        node = find_node()
        needed = [_PACKAGES[part] for part in self._factories if part in _PACKAGES and self._is_stack]
        needed += ["@causal-order/transport"] * self._modules.get("adapter", "").startswith(
            "@causal-order/transport"
        )
        found = {name: version_in(self._project, name) for name in needed}
        fallback = self._project if all(found.values()) else install_packages(node, QUALIFIED)
        self._versions = {
            "node": node.version,
            **{name: own or QUALIFIED[name] for name, own in found.items()},
        }
        self._name_the_parts()
        self._runtime = Runtime(node, self._project, fallback, shared.reaper)
        with ExitStack() as self._cleanup, super().provisioned(shared):
            yield

    def session(self, rig: Rig) -> PipelineSession:
        def launch(role: str) -> Sidecar:
            sidecar = Sidecar(role, self._runtime, rig)
            self._cleanup.enter_context(sidecar.socket)
            self._cleanup.callback(sidecar.end)
            return sidecar

        factories = dict(self._factories)
        if module := self._specifiers.get("adapter"):
            factories["adapter"] = lambda context, emit: SidecarAdapter(
                context, emit, rig, launch("transport"), module
            )
        if not self._is_stack:
            return PipelineSession(rig, self._settings, factories)
        settings, monitor = self._sidecar_settings(), self._settings.monitor
        return PipelineSession(
            rig,
            self._settings,
            factories,
            lambda rig, watchers: SidecarStages(rig, watchers, lambda: launch("stack"), settings, monitor),
        )

    def _name_the_parts(self) -> None:
        for part in self._factories:
            own = self._modules.get(part) if part != "monitor" or "provider" not in self._modules else None
            name = own or (
                self._modules.get("provider", _PACKAGES[part])
                if self._is_stack and part != "adapter"
                else None
            )
            if name:
                version = self._versions.get(name.removesuffix("/testing"), "")
                self._origins[part] = f"{Path(name).name if is_code_file(name) else name} {version}".strip()

    def _sidecar_settings(self) -> dict[str, Any]:
        dedupe, order, monitor = self._settings.dedupe, self._settings.order, self._settings.monitor
        dedupe_config: dict[str, Any] = {
            **dict.fromkeys(("slidingWindowSeconds", "maxSlidingWindowSeconds"), dedupe.window_ms / 1_000),
            "autoCleanup": dedupe.cleanup,
            "autoCleanupIntervalSeconds": dedupe.cleanup_every_ms / 1_000,
        }
        if dedupe.ledger_capacity:
            scratch = self._runtime.reaper.folder(
                _MEMORY_FOLDER if os.access(_MEMORY_FOLDER, os.W_OK) else None
            )
            self._cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            path = dedupe.ledger_path or str(scratch / "ledger.sqlite")
            dedupe_config |= {
                "durableIdentityLedgerPath": path,
                "maxDurableIdentities": dedupe.ledger_capacity,
            }
        monitor_config = {
            "databasePath": monitor.database or ":memory:",
            "replayBatchSize": monitor.replay_batch,
            "capacity": monitor.capacity,
            "retryAfterMs": monitor.retry_after_ms,
        }
        return {
            "nodeIds": self._scenario.nodes,
            "provider": self._specifiers.get("provider"),
            "monitorModule": self._specifiers.get("monitor", _PACKAGES["monitor"]),
            "monitorConfig": monitor_config if self._has_monitor else None,
            "dedupeConfig": dedupe_config,
            "orderOptions": {
                "batchSize": order.batch_size,
                "maxLateArrivalMs": order.late_after_ms,
                "lateArrivalPolicy": order.late_policy,
                "strict": order.strict,
                "allowUnknownOrder": order.allow_unknown_order,
                "detectAnomalies": True,
                "tieBreaker": "ingestion_order",
            },
        }
