"""A stand-in for an aio-pika channel, which records each call and refuses what RabbitMQ would refuse."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from aio_pika.exceptions import ChannelInvalidStateError, ChannelNotFoundEntity, ChannelPreconditionFailed
from aio_pika.tools import CallbackCollection
from aiormq.exceptions import ChannelAccessRefused

from workbench.servers.rabbitmq.equivalence import differences

_BUILT_IN = {"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers"}
_METHODS = ("bind", "cancel", "consume", "declare_exchange", "declare_queue", "publish", "set_qos")


class Call(NamedTuple):
    method: str
    # Of the exchange or the queue. For a binding, its destination.
    name: str
    arguments: dict[str, Any]


class ChannelDouble:
    """`broker` is another double, whose exchanges and queues this one shares, as a second channel would."""

    def __init__(self, broker: ChannelDouble | None = None) -> None:
        built_in = {("exchange", name): {"type": kind, "durable": True} for name, kind in _BUILT_IN.items()}
        self._declared: dict[tuple[str, str], dict[str, Any]] = broker._declared if broker else built_in
        self._failures: dict[str, deque[BaseException | None]] = defaultdict(deque)
        self._waiting: set[asyncio.Future[None]] = set()
        self.calls: list[Call] = []
        self.is_closed = False
        self.close_callbacks: Any = CallbackCollection(self)
        self.default_exchange = ExchangeDouble(self, "")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()

    @property
    def order(self) -> list[tuple[str, str]]:
        """The method and the name of each call."""
        return [(call.method, call.name) for call in self.calls]

    def fail_next(self, method: str, error: BaseException) -> None:
        """The next call of this method raises. The channel stays open."""
        self._plan(method, error)

    def hang_next(self, method: str) -> None:
        """The next call gets no answer, as when a confirm is lost. Only its time-out or a close ends it."""
        self._plan(method, None)

    def _plan(self, method: str, failure: BaseException | None) -> None:
        if method not in _METHODS:
            raise ValueError(f"no call is recorded as {method!r}; choose one of {', '.join(_METHODS)}")
        self._failures[method].append(failure)

    async def close(self, exc: BaseException | None = None) -> None:
        """With an error, as when the broker closes the channel."""
        if not self.is_closed:
            self.calls.append(Call("close", "", {}))
            await self._shut(exc)

    async def set_qos(
        self,
        prefetch_count: int = 0,
        prefetch_size: int = 0,
        global_: bool = False,
        timeout: float | None = None,
    ) -> None:
        await self._call(
            "set_qos",
            "",
            timeout,
            prefetch_count=prefetch_count,
            prefetch_size=prefetch_size,
            global_=global_,
        )

    async def declare_exchange(
        self,
        name: str,
        type: Any = "direct",
        durable: bool = False,
        auto_delete: bool = False,
        internal: bool = False,
        passive: bool = False,
        arguments: dict[str, Any] | None = None,
        timeout: float | None = None,
        robust: bool = True,
    ) -> ExchangeDouble:
        wanted = {
            "type": getattr(type, "value", type),
            "durable": durable,
            "auto_delete": auto_delete,
            "internal": internal,
            "arguments": dict(arguments or {}),
        }
        await self._call("declare_exchange", name, timeout, passive=passive, **wanted)
        await (self._require("exchange", name) if passive else self._declare("exchange", name, wanted))
        return ExchangeDouble(self, name)

    async def declare_queue(
        self,
        name: str | None = None,
        *,
        durable: bool = False,
        exclusive: bool = False,
        passive: bool = False,
        auto_delete: bool = False,
        arguments: dict[str, Any] | None = None,
        timeout: float | None = None,
        robust: bool = True,
    ) -> QueueDouble:
        wanted: dict[str, Any] = {
            "durable": durable,
            "auto_delete": auto_delete,
            "arguments": dict(arguments or {}),
        }
        await self._call("declare_queue", name or "", timeout, passive=passive, exclusive=exclusive, **wanted)
        wanted["arguments"] = {"x-queue-type": "classic", **wanted["arguments"]}
        if not name:
            name = f"amq.gen-{len(self._declared)}"
            self._declared["queue", name] = wanted
        elif passive:
            await self._require("queue", name)
        elif wanted["arguments"]["x-queue-type"] == "quorum" and (exclusive or auto_delete or not durable):
            await self._refuse(
                ChannelPreconditionFailed(f"PRECONDITION_FAILED - invalid property for queue '{name}'")
            )
        else:
            await self._declare("queue", name, wanted)
        return QueueDouble(self, name)

    async def get_exchange(self, name: str, *, ensure: bool = True) -> ExchangeDouble:
        return await self.declare_exchange(name, passive=True) if ensure else ExchangeDouble(self, name)

    async def get_queue(self, name: str, *, ensure: bool = True) -> QueueDouble:
        return await self.declare_queue(name, passive=True) if ensure else QueueDouble(self, name)

    async def _call(self, method: str, name: str, timeout: float | None, /, **arguments: Any) -> None:
        if self.is_closed:
            raise ChannelInvalidStateError("the channel is closed")
        self.calls.append(Call(method, name, arguments))
        await asyncio.sleep(0)  # A real call gives other tasks a turn.
        if self._failures[method]:
            if error := self._failures[method].popleft():
                raise error
            self._waiting.add(answer := asyncio.get_running_loop().create_future())
            await asyncio.wait_for(answer, timeout)

    async def _declare(self, kind: str, name: str, wanted: dict[str, Any]) -> None:
        if name.startswith("amq.") and (kind, name) not in self._declared:
            await self._refuse(
                ChannelAccessRefused(f"ACCESS_REFUSED - {kind} name '{name}' has the prefix amq.")
            )
        for difference, is_refused in differences(
            kind, wanted, self._declared.setdefault((kind, name), wanted)
        ):
            if is_refused:
                await self._refuse(
                    ChannelPreconditionFailed(f"PRECONDITION_FAILED - {kind} '{name}': {difference}")
                )

    async def _require(self, kind: str, name: str) -> None:
        if name and (kind, name) not in self._declared:
            await self._refuse(ChannelNotFoundEntity(f"NOT_FOUND - no {kind} '{name}'"))

    async def _refuse(self, error: Exception) -> None:
        await self._shut(error)
        raise error

    async def _shut(self, error: BaseException | None) -> None:
        self.is_closed = True
        for answer in self._waiting:
            if not answer.done():
                answer.set_exception(error or ChannelInvalidStateError("the channel is closed"))
        await self.close_callbacks(error)


@dataclass
class _Destination:
    channel: ChannelDouble = field(repr=False)
    name: str

    async def _bind(
        self, kind: str, exchange: Any, routing_key: str, arguments: Any, timeout: float | None
    ) -> None:
        source = getattr(exchange, "name", exchange)
        await self.channel._call(
            "bind",
            self.name,
            timeout,
            exchange=source,
            routing_key=routing_key,
            arguments=dict(arguments or {}),
        )
        if not source:
            await self.channel._refuse(
                ChannelAccessRefused("ACCESS_REFUSED - not permitted on the default exchange")
            )
        await self.channel._require("exchange", source)
        await self.channel._require(kind, self.name)


class ExchangeDouble(_Destination):
    async def bind(
        self,
        exchange: Any,
        routing_key: str = "",
        *,
        arguments: Any = None,
        timeout: float | None = None,
        robust: bool = True,
    ) -> None:
        await self._bind("exchange", exchange, routing_key, arguments, timeout)

    async def publish(
        self,
        message: Any,
        routing_key: str,
        *,
        mandatory: bool = True,
        immediate: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Recorded, and not routed. Only a broker can show where a message goes."""
        await self.channel._call(
            "publish", self.name, timeout, message=message, routing_key=routing_key, mandatory=mandatory
        )
        await self.channel._require("exchange", self.name)


class QueueDouble(_Destination):
    async def bind(
        self,
        exchange: Any,
        routing_key: str | None = None,
        *,
        arguments: Any = None,
        timeout: float | None = None,
        robust: bool = True,
    ) -> None:
        await self._bind(
            "queue", exchange, self.name if routing_key is None else routing_key, arguments, timeout
        )

    async def consume(
        self,
        callback: Any,
        no_ack: bool = False,
        exclusive: bool = False,
        arguments: Any = None,
        consumer_tag: str | None = None,
        timeout: float | None = None,
        robust: bool = True,
    ) -> str:
        tag = consumer_tag or f"ctag-{len(self.channel.calls)}"
        await self.channel._call(
            "consume",
            self.name,
            timeout,
            callback=callback,
            no_ack=no_ack,
            exclusive=exclusive,
            arguments=dict(arguments or {}),
            consumer_tag=tag,
        )
        await self.channel._require("queue", self.name)
        return tag

    async def cancel(self, consumer_tag: str, timeout: float | None = None, nowait: bool = False) -> None:
        await self.channel._call("cancel", self.name, timeout, consumer_tag=consumer_tag)

    def iterator(self, **options: Any) -> IteratorDouble:
        return IteratorDouble(self, options)


class IteratorDouble:
    """It yields what a test gives to the callback of its `consume` call, until it or the channel is closed."""

    def __init__(self, queue: QueueDouble, options: dict[str, Any]) -> None:
        self._queue, self._options = queue, options
        self._messages: deque[Any] = deque()
        self._changed = asyncio.Event()
        self._tag: str | None = None
        self._is_closed = False

    async def consume(self) -> None:
        if self._tag is None:
            self._tag = await self._queue.consume(self._on_message, **self._options)
            self._queue.channel.close_callbacks.add(self._on_close)

    async def close(self) -> None:
        if not self._is_closed:
            self._on_close()
            if self._tag and not self._queue.channel.is_closed:
                await self._queue.cancel(self._tag)

    async def __aenter__(self) -> Self:
        await self.consume()
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._is_closed:
            await self.consume()
            if self._messages:
                return self._messages.popleft()
            self._changed.clear()
            try:
                await asyncio.wait_for(self._changed.wait(), self._options.get("timeout") or None)
            except (TimeoutError, asyncio.CancelledError):
                await self.close()
                raise
        raise StopAsyncIteration

    async def _on_message(self, message: Any) -> None:
        self._messages.append(message)
        self._changed.set()

    def _on_close(self, *_cause: object) -> None:
        self._is_closed = True
        self._changed.set()
