"""One run of an application that the workbench knows nothing of, to find out what its file must say."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.engine.interrupts import Interrupts
from workbench.explore.first_look.connecting import Connections, broker_field, connections
from workbench.explore.first_look.guesses import guess_id
from workbench.explore.first_look.scout import Scout
from workbench.explore.first_look.variables import Variable, missed_in, set_for_it, variables_in
from workbench.explore.launch import launch, plan_run
from workbench.infra.shared import Shared
from workbench.judge.results import Summary
from workbench.parts.expectations import Briefing
from workbench.subjects.system.subject import SystemSubject

# Every sample asks for a reply, which shows whether the application gives one.
REPLIES = "replies"


@dataclass(frozen=True)
class Application:
    """What the user has said of it."""

    command: Sequence[str]
    folder: Path
    samples: Sequence[Path]
    env: Mapping[str, str]
    id: str | None = None
    listen: int | None = None
    start_within: str | None = None


@dataclass(frozen=True)
class FirstLook:
    application: Application
    id: str
    wanted: Mapping[str, Variable]
    connections: Connections
    scout: Scout
    summary: Summary

    @property
    def has_started(self) -> bool:
        return bool(self.scout.ways) and self.summary.status != "not_started"

    @property
    def output(self) -> str:
        """The end of what it printed in its first life."""
        return "".join(replica.log.tail for replica in self.scout.fleet.history[:1])

    @property
    def listen(self) -> int | None:
        """A port that was only guessed is kept if the application used it."""
        is_used = any(port == self.connections.listen for _, port in self.scout.peers)
        return self.connections.listen if self.application.listen or is_used else None

    @property
    def has_replied(self) -> bool:
        return any(
            one.name == f"message {REPLIES}" for some in self.scout.clean_run.effects.values() for one in some
        )

    def input_table(self) -> dict[str, Any]:
        keys, files = dict(self.scout.input_keys), _sample_files(self.application)
        if ways := keys.pop("samples", None):
            keys["samples"] = [{"file": file, **way} for file, way in zip(files, ways, strict=True)]
        elif files:
            keys["samples"] = files
        return keys | {"id": self.id} | ({"properties": {"reply_to": REPLIES}} if self.has_replied else {})


def first_look(application: Application, shared: Shared, interrupts: Interrupts) -> FirstLook:
    """It is started again only if it fails for want of a variable that plainly asks for the broker."""
    wanted = variables_in(application.folder, application.command)
    id_place = application.id or guess_id(application.samples)
    while True:
        look = _run(application, id_place, wanted, shared, interrupts)
        missed = [] if look.has_started else [name for name in missed_in(look.output) if name not in wanted]
        wanted |= dict.fromkeys(missed, Variable("its output"))
        if interrupts.requests or not any(map(broker_field, missed)):
            return look


def _run(
    application: Application,
    id_place: str,
    wanted: Mapping[str, Variable],
    shared: Shared,
    interrupts: Interrupts,
) -> FirstLook:
    folder = application.folder
    told = connections(folder, wanted, set_for_it(folder), application.env, application.listen)
    service = {
        "command": list(application.command),
        "folder": str(folder),
        "env": told.env,
        "listen": told.listen,
        "effects": "learned",
        "canary": False,
        "grace": "2s",
        "input": {"samples": _sample_files(application), "id": id_place, "properties": {"reply_to": REPLIES}},
    }
    table = {
        "name": "init",
        "service": service | ({"start_within": application.start_within} if application.start_within else {}),
        "dependencies": {name: {**one, "folder": str(folder)} for name, one in told.dependencies.items()}
        or None,
        "load": {"messages": len(application.samples) or 1},
        "contract": {"recover_within": "6s", "shutdown_within": "12s", "real_time": False},
    }
    plan, scout = plan_run(table, {}), Scout(application.samples, bool(application.start_within))
    assert plan.scenario.service
    subject = SystemSubject(plan.scenario, plan.scenario.service, scout.join)
    subject.briefing = Briefing(clean_run=scout.clean_run)
    runs = shared.reaper.folder()
    _, summary = launch(replace(plan, subject=subject), shared, runs, None, interrupts, lambda _: None)
    return FirstLook(application, id_place, wanted, told, scout, summary)


def _sample_files(application: Application) -> list[str]:
    return [os.path.relpath(path.resolve(), application.folder.resolve()) for path in application.samples]
