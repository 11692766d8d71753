"""Runs a user's publishing function in a process of its own: `python producer_host.py MODULE:FUNCTION SOCKET`.

It imports nothing of the workbench, so that it runs in the user's own environment.
"""

import asyncio
import importlib
import inspect
import json
import socket
import sys
from typing import Any


def _outcome(error: Exception) -> str:
    print(f"the producer raised {error!r:.300}", flush=True)
    return "refused" if type(error).__name__ == "SendRefused" else "unknown"


def _serve(publish: Any, line: Any) -> None:
    for event in line:
        outcome = "confirmed"
        try:
            publish(json.loads(event))
        except Exception as error:
            outcome = _outcome(error)
        line.write(json.dumps(outcome).encode() + b"\n")
        line.flush()


async def _serve_with_a_loop(publish: Any, line: Any) -> None:
    """The loop keeps running between calls, as it does in an application, so that heartbeats go on."""
    loop = asyncio.get_running_loop()
    await asyncio.to_thread(
        _serve, lambda event: asyncio.run_coroutine_threadsafe(publish(event), loop).result(), line
    )


if __name__ == "__main__":
    sys.path[0] = ""  # The service's folder, in place of this file's.
    module, _, name = sys.argv[1].partition(":")
    function = getattr(importlib.import_module(module), name)
    workbench = socket.socket(fileno=int(sys.argv[2])).makefile("rwb")
    if inspect.iscoroutinefunction(function):
        asyncio.run(_serve_with_a_loop(function, workbench))
    else:
        _serve(function, workbench)
