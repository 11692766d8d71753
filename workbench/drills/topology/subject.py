"""The topology drill."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from workbench.drills.inspection import Inspection
from workbench.drills.topology.comparing import Comparer
from workbench.drills.topology.permissions import Grants
from workbench.engine.rig import Rig
from workbench.errors import InputError
from workbench.evidence.records import Inspected, Setting
from workbench.scenario.model import Scenario
from workbench.servers.rabbitmq.declarations import (
    Declarations,
    parse_answer,
    read_declarations,
    read_vhost,
)
from workbench.servers.rabbitmq.management import Management, NotFound, NotPermitted, path_of

if TYPE_CHECKING:
    from workbench.drills.topology.recipe import Recipe

_REHEARSED = (str(Path(__file__).with_name("rehearsal.yaml")),)


class TopologySubject(Inspection):
    def __init__(self, scenario: Scenario, drill: "Recipe") -> None:
        super().__init__(scenario, drill)
        self.is_model = not (drill.declared or drill.history or self.is_live)
        if not self.is_model and (not drill.declared or self.is_live == bool(drill.history)):
            raise InputError(
                "give --declared with one of --broker env:NAME and --history, or none for a rehearsal"
            )
        self._drill = drill
        self._permissions_are_hidden = False
        self._declared = read_declarations(drill.declared or _REHEARSED)
        self._history = Declarations() if self.is_live else read_declarations(drill.history or _REHEARSED)
        users = {permission.user for permission in self._declared.permissions}
        self._user = drill.user or (users.pop() if len(users) == 1 else None)

    @property
    def description(self) -> str:
        if self.is_model:
            return "a rehearsal: an example topology (model) on a private broker"
        declared, history = (
            ", ".join(Path(path).name for path in paths)
            for paths in (self._drill.declared, self._drill.history)
        )
        return f"{declared} against {self.broker}" + (f" that was given {history}" if history else "")

    def settings(self) -> Mapping[str, object]:
        return {"subject": "inspection", "topology.user": self._user or ""}

    def furnish(self, api: Management) -> None:
        history = self._history.placed_in(self._drill.vhost or "/")
        defaults = history.default_types()
        for vhost in {
            entry.vhost
            for entry in (*history.entries(), *self._declared.placed_in(self._drill.vhost or "/").entries())
        }:
            api.request(
                "PUT", path_of("vhosts", vhost), {"default_queue_type": defaults.get(vhost) or "classic"}
            )
        table: dict[str, Any] = msgspec.to_builtins(history)
        table["permissions"] = [given for given in table["permissions"] if given["user"] != api.login.user]
        names = {permission["user"] for permission in table["permissions"]}
        users = [{"name": name, "password": secrets.token_hex(16), "tags": ""} for name in names]
        api.request("POST", "definitions", table | {"vhosts": [], "users": users})

    def prepare(self, api: Management, vhost: str) -> None:
        """All the reading is done here, so that whatever cannot be read is refused and never passed."""
        declared, found = self._declared.placed_in(vhost), Declarations()
        vhosts = sorted({entry.vhost for entry in declared.entries()})
        for name in vhosts:
            api.overview(name)
            found.extend(read_vhost(api, name))
        found.extend(parse_answer({"vhosts": api.request("GET", "vhosts")}))
        grants = self._grants(api, self._user) if self._user else None
        self._examined = Comparer(declared, found, api.version(), self._drill.names).examine(grants)

    def _grants(self, api: Management, user: str) -> Grants:
        declared = [permission for permission in self._declared.permissions if permission.user == user]
        try:
            answer = api.request("GET", path_of("users", user, "permissions"))
        except (NotPermitted, NotFound) as error:
            if self.is_live and isinstance(error, NotFound):
                return Grants(user, [], user_exists=False)
            if not declared:
                raise InputError(
                    f"the permissions of {user!r} are neither declared nor shown to this login"
                ) from None
            self._permissions_are_hidden = self.is_live
            return Grants(user, declared)
        found = parse_answer({"permissions": answer}).permissions
        # A live broker's "none" is an answer. A history may simply leave permissions out.
        return Grants(user, found if self.is_live else [*declared, *found])

    async def look(self, rig: Rig) -> None:
        if self._permissions_are_hidden:
            rig.recorder.note(Setting(name="topology.permissions", value="declared"))
        for aspect, thing, problem in self._examined:
            rig.recorder.note(Inspected(aspect=aspect, thing=thing, problem=problem))
