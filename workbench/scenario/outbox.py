"""The `[outbox]` table: a transactional outbox in PostgreSQL, and the relay that publishes it."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from workbench.errors import InputError
from workbench.scenario.service import REFERENCE, Command
from workbench.scenario.validation import Chance, Count, Table

DATABASE_VARIABLE = "WORKBENCH_DATABASE_URL"
DEFAULT_LOCK_ID = 900_001
LockId = Annotated[int, Field(ge=-(2**63), lt=2**63)]
PLACEHOLDER = re.compile(r"\$(id|sequence|amount|operation|payload|routing_key|version|also_version)\b")

OUTBOX_DEFAULTS: dict[str, Any] = {
    "service": {
        "command": [REFERENCE, "inbox"],
        "input": {"exchange": "workbench.events", "routing_key": "order.changed"},
        "output": {"sql": "select event_id from effects", "database": DATABASE_VARIABLE},
    },
    "contract": {"duplicates": "never"},
}
REFERENCE_INSERT = """
    insert into orders values ($id, $amount);
    insert into outbox (id, routing_key, version, also_version, payload)
    values ($id, $routing_key, $version, $also_version, $payload)
"""
REFERENCE_PENDING = "select count(*) from outbox where status <> 'published'"


class Outbox(Table):
    """What is left out is the reference's."""

    relay: Annotated[Command, Field(min_length=1)] = (REFERENCE, "relay")
    relays: Annotated[Count, Field(le=16)] = 1
    # A .sql file. It is run after the reference's tables are made, unless `insert` says that they are not needed.
    setup: str | None = None
    insert: str | None = None
    pending: str | None = None
    rollbacks: Annotated[Chance, Field(lt=1)] = 0.05
    lock_id: LockId = DEFAULT_LOCK_ID
    dead_letter_exchange: str | None = None
    postgres: Annotated[str | None, Field(pattern=r"^\d+(\.\d+)?$", coerce_numbers_to_str=True)] = None

    @model_validator(mode="after")
    def _insert_names_the_event(self) -> Self:
        if self.insert is not None and not {"id", "payload"} & set(PLACEHOLDER.findall(self.insert)):
            raise InputError("`insert` must use $id or $payload, or no row could be told from another")
        if self.insert and (quoted := re.search(f"'{PLACEHOLDER.pattern}'", self.insert)):
            raise InputError(
                f"in `insert`, write ${quoted[1]} without quotes; the workbench quotes its value"
            )
        return self
