"""A proxy on a thread of its own, for clients that block."""

import asyncio
import re
import threading
from contextlib import contextmanager

from workbench.wire.proxy import Proxy


class ShortIds:
    """Stands in for the ids of a run, with e1, e2 and so on."""

    named = blanked = generic = staticmethod(str)

    def is_ours(self, text):
        return self.find(text.encode()) == [text]

    def find(self, data):
        return [found.decode() for found in re.findall(rb"e\d", data)]

    def first(self, data):
        return next(iter(self.find(data)), None)


@contextmanager
def tapped(connect, new_wire):
    """Gives the port, and the steps that have got through."""
    loop, steps, tasks = asyncio.new_event_loop(), [], []
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def start():
        proxy = Proxy(
            lambda step, link, lost: lost or steps.append(step),
            lambda work: tasks.append(loop.create_task(work)),
        )
        return proxy, await proxy.listen("client", "server", connect, new_wire)

    async def stop():
        proxy.close()
        await asyncio.gather(*tasks)

    proxy, port = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield port, steps
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
