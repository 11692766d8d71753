"""The reference worker, each with one mistake. The argument names it."""

import asyncio
import os
import sys

from workbench.programs.worker import Worker


class Quick(Worker):
    """Right, on a schedule that keeps the tests short."""

    base_s, cap_s, jitter_s = 0.8, 1.6, 0.1


class TenMilliseconds(Worker):
    base_s, cap_s, jitter_s = 0.01, 1, 0.005


class NeverResetsLeaksAndLingers(Quick):
    async def work(self, channel):
        for _ in range(self.failures):
            await channel._connection.channel()
        await super().work(channel)

    def succeeded(self):
        pass

    async def stay_connected(self):
        await super().stay_connected()
        await asyncio.sleep(0.6)
        await asyncio.gather(self.connect_and_work(), return_exceptions=True)


class GivesUpQuietly(Quick):
    def next_delay_s(self):
        return super().next_delay_s() if self.failures < 2 else 3_600


class DiesBeforeItsAck(Worker):
    async def acknowledge(self, message):
        await asyncio.sleep(0.1)
        if self.stopping.is_set():
            os._exit(0)
        await message.ack()


class KeepsItsFirstUrl(Worker):
    def url(self):
        return os.environ["WORKBENCH_AMQP_URL"]


class InsistsOnClassic(Worker):
    async def work(self, channel):
        name = os.environ["WORKBENCH_INPUT_QUEUE"]
        await channel.declare_queue(name, durable=True, arguments={"x-queue-type": "classic"})
        await super().work(channel)


globals()[sys.argv[1]]().main()
