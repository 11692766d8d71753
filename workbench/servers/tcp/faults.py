"""Faults of a server that the file starts."""

from workbench.faults.base import DISCONNECTS, SystemFault
from workbench.faults.needs import a_dependency
from workbench.faults.strike import Strike
from workbench.servers.tcp.part import TcpPart


class DependencyRestart(SystemFault):
    kind: str = "dependency_restart"
    target_types = (TcpPart,)
    touches = "connections that saw it go"
    traits = frozenset({DISCONNECTS})
    needs = (a_dependency("tcp"),)
    takes_turns = True

    async def apply(self, strike: Strike) -> int:
        part, links = (
            strike.system.parts.one(TcpPart, strike.target.name),
            strike.system.proxy.live(server=strike.target.name),
        )
        await part.shut_down()
        await strike.lasts()
        await part.start()
        return len(links)
