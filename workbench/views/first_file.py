"""The service file that `init` writes for an application that it has run."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from workbench.explore.first_look import FirstLook
from workbench.scenario.references import without_secrets

_MESSAGES_A_SAMPLE, _LEAST_MESSAGES = 3, 6


def first_file(look: FirstLook, file: Path) -> str:
    return "\n".join(_lines(look, file)) + "\n"


def _lines(look: FirstLook, file: Path) -> Iterator[str]:
    application, told = look.application, look.connections
    folder = os.path.relpath(application.folder.resolve(), file.resolve().parent)
    in_its_folder = {} if folder == os.curdir else {"folder": folder}
    yield "# `workbench suite` tries a fault at each step. `workbench run` runs the load and the faults below."
    service, variables = without_secrets(application.command, told.env)
    if variables:
        yield f"# Secrets are kept out of this file. Set {', '.join(variables)} before a run."
    yield "[service]"
    yield from _keys({"command": service.command, **in_its_folder})
    yield from _keys(
        {
            "effects": "learned",
            "listen": look.listen,
            "start_within": application.start_within,
            "env": service.env,
        },
        effects="each input must cause what it caused with no fault",
        listen="any login and virtual host will do at this port",
    )
    yield "\n[service.input]"
    guessed = "" if application.id else "a guess; "
    yield from _keys(look.input_table(), id=f"{guessed}each input gets a new id here")
    for name, keys in told.dependencies.items():
        yield f"\n[dependencies.{name}]"
        is_a_database = keys["kind"] == "postgres"
        said = (
            "private; `setup` is a .sql file or a command" if is_a_database else "a stand-in that answers 200"
        )
        yield from _keys(keys | (in_its_folder if is_a_database else {}), kind=said)
    yield f"\n[load]\nmessages = {max(_LEAST_MESSAGES, _MESSAGES_A_SAMPLE * len(application.samples))}"
    yield '\n# [[faults]]\n# kind = "reset"\n# before = "ack"'


def _keys(table: Mapping[str, object], **comments: str) -> Iterator[str]:
    for key, value in table.items():
        if value:
            yield f"{key} = {_inline(value)}" + (f"  # {comments[key]}" if key in comments else "")


def _inline(value: object) -> str:
    """tomli-w would give each member a line of its own."""
    if isinstance(value, Mapping):
        keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _inline(key) for key in value)
        return f"{{ {', '.join(f'{k} = {_inline(v)}' for k, v in zip(keys, value.values(), strict=True))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
