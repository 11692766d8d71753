"""A trial, and the steps that trials are aimed at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from workbench.evidence.steps import Step, label_of
from workbench.explore.stored_run import StoredRun
from workbench.scenario.faults import fault_kinds

Keys = dict[str, Any]

_STEPS = """
    select
        part, server, coalesce(setting('part.' || server), '') as protocol, step, address, detail,
        greatest(min(event_key >> 10), 1) as first_input,
        bool_and(event_key is null or 'in_flight' in marks) as is_anonymous,
        bool_or('transaction' in marks) as is_transactional,
        coalesce(bool_or(is_relay), false) as is_of_a_relay,
        coalesce(bool_or(is_producer), false) as is_of_a_producer
    from steps
    left join (select distinct part, is_relay, is_producer from replicas) using (part)
    where link is not null and not lost and coalesce(event_key >= 0, step not in ('deliver', 'ack'))
        and position >= (select start_position from shutdown where phase = 'running')
        and position < (select start_position from shutdown where phase = 'service_stopping')
        and step in ('deliver', 'statement', 'commit', 'request', 'response', 'publish', 'confirm', 'ack')
        and (step <> 'response' or 'ok' in marks) and (step <> 'ack' or detail <> 'automatic')
    group by part, server, step, address, detail
    order by min(position)
"""
_LABEL_LENGTH = 120


@dataclass(frozen=True)
class Site:
    """One distinct step: the same service says or hears the same kind of thing, whichever the message."""

    part: str
    server: str
    protocol: str
    step: str
    label: str
    first_input: int = field(compare=False)
    is_transactional: bool = field(compare=False)
    is_of_a_relay: bool = field(compare=False)
    is_of_a_producer: bool = field(compare=False)
    # It has no input's id. It may be a part of each one's work, or of a timer's.
    is_anonymous: bool = field(default=False, compare=False)

    @property
    def pattern(self) -> str:
        """For a fault's `on`, where only a star is special."""
        return self.label if len(self.label) <= _LABEL_LENGTH else f"{self.label[:_LABEL_LENGTH]}*"

    @property
    def words(self) -> str:
        """Its label without its server."""
        return self.label.removeprefix(self.server).strip()


def sites_of(run: StoredRun) -> list[Site]:
    """In the order in which they first came."""
    sites = []
    for row in run.rows(_STEPS):
        step = Step(row["step"], address=row.pop("address"), detail=row.pop("detail"))
        # The broker names such a queue anew in each run.
        label = re.sub(r"amq\.(gen-|rabbitmq\.reply-to)\S+", "amq.*", label_of(step, row["server"]))
        sites.append(Site(**row, label=label))
    return list(dict.fromkeys(sites))


@dataclass(frozen=True)
class Trial:
    """One run of a search."""

    # The step, or the time in a service's life, that it is about.
    at: str
    # What is done there.
    does: str
    faults: Sequence[Keys]
    # The scenario's keys for its load.
    load: Keys
    # Whether it may not meet its step, because that has no id, or only another fault brought it out.
    may_miss: bool = False

    @property
    def name(self) -> str:
        return f"{self.does} {self.at}"

    @property
    def kinds(self) -> list[str]:
        return [fault["kind"] for fault in self.faults]

    @cached_property
    def needs_its_own_server(self) -> bool:
        return any(getattr(fault_kinds()[kind], "needs_its_own_server", False) for kind in self.kinds)
