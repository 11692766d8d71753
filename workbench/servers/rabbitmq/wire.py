"""The steps of one AMQP 0-9-1 connection."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any

from pamqp.commands import Basic, Channel, Confirm, Connection, Queue, Tx

from workbench.evidence.steps import Step
from workbench.servers.rabbitmq.brokers.base import Login
from workbench.servers.rabbitmq.codec import HEARTBEAT, Command, Reader, method_frame, settle, with_login
from workbench.servers.rabbitmq.messages import Identities, death_of
from workbench.wire.frames import Direction, Frame

if TYPE_CHECKING:
    from workbench.servers.rabbitmq.stewardship import Steward

# Takes each message that the client publishes, with its event's id.
Copy = Callable[[Command, str | None], None]


@dataclass
class _Channel:
    # The deliveries and the publishes that are waiting, by the numbers that AMQP gives them.
    unacknowledged: dict[int, Step] = field(default_factory=dict)
    unconfirmed: dict[int, tuple[int, Step]] = field(default_factory=dict)
    # The number of the last publish, once the channel is in confirm mode.
    last_publish: int | None = None
    # In a transaction, the publishes and acks that wait for the commit. An ack comes with what it settles.
    uncommitted: list[tuple[Command, dict[int, Step]]] | None = None
    committing: deque[list[Step]] = field(default_factory=deque)
    # Each Consume by its tag, and each Consume or Get that the broker has yet to answer.
    consumers: dict[str, Any] = field(default_factory=dict)
    asked: deque[Any] = field(default_factory=deque)
    polled: set[str] = field(default_factory=set)
    last_declared: str = ""
    is_closing: bool = False


def _answer(kind: str, to: Step, detail: str = "") -> Step:
    roles = tuple(mark for mark in to.marks if mark in ("input", "output", "dead", "no_dead_letters"))
    return Step(kind, to.event_id, to.address, detail, roles, to.serial)


class AmqpWire:
    """Pairs each ack with its delivery and each confirm with its publish, as the broker does."""

    def __init__(
        self,
        identities: Identities,
        copy: Copy | None = None,
        steward: "Steward | None" = None,
        entry: tuple[str, Login] | None = None,
    ) -> None:
        """With `entry`, the client gets into that virtual host with that login, whatever it asks for."""
        self._identities, self._copy, self._steward, self._entry = identities, copy, steward, entry
        self._readers = {"to_server": Reader(is_of_client=True), "to_client": Reader(is_of_client=False)}
        self._channels: dict[int, _Channel] = defaultdict(_Channel)
        self._serials = count(1)
        self._blanked = lru_cache(256)(identities.ids.generic)
        self._heartbeat_s = 0
        self.keepalive = b""
        self.open_channels: set[int] = set()

    @property
    def consumers(self) -> int:
        return sum(len(channel.consumers) for channel in self._channels.values())

    @property
    def unacknowledged(self) -> list[Step]:
        return [step for channel in self._channels.values() for step in channel.unacknowledged.values()]

    def frames(self, direction: Direction, data: bytes) -> list[Frame]:
        is_of_client, frames = direction == "to_server", []
        follow = self._from_client if is_of_client else self._from_broker
        for command in self._readers[direction].feed(data):
            steps = follow(command, self._channels[command.channel])
            prelude = self._steward.hear(command) if is_of_client and self._steward else None
            frames.append(Frame(b"".join(command.frames), steps, command, prelude))
        return frames

    def _from_client(self, command: Command, channel: _Channel) -> Sequence[Step]:
        match said := command.method:
            case Channel.Close() | Channel.CloseOk():
                return self._closed(command, channel, "its channel was closed")
            case _ if channel.is_closing:
                pass  # The broker ignores all else until then.
            case Basic.Publish() if channel.uncommitted is not None:
                channel.uncommitted.append((command, {}))
            case Basic.Publish():
                return [self._published(command, channel)]
            case Basic.Ack() | Basic.Nack() | Basic.Reject():
                before = dict(channel.unacknowledged) if channel.uncommitted is not None else {}
                taken = settle(
                    channel.unacknowledged, said.delivery_tag or 0, getattr(said, "multiple", False)
                )
                if channel.uncommitted is None:
                    return self._settled(said, taken)
                channel.uncommitted.append((command, {tag: s for tag, s in before.items() if s in taken}))
            case Tx.Select() if channel.uncommitted is None:
                channel.uncommitted = []
            case Tx.Commit() | Tx.Rollback() if channel.uncommitted is not None:
                return self._transaction_ended(channel, isinstance(said, Tx.Commit))
            case Basic.Recover() | Basic.RecoverAsync():
                return [
                    _answer("requeue", step, "basic.recover")
                    for step in settle(channel.unacknowledged, 0, True)
                ]
            case Basic.Consume() | Basic.Get():
                return self._asked_for_messages(said, channel)
            case Basic.Cancel() if said.nowait:
                return self._cancelled("cancel", said, channel)
            case Basic.Qos():
                return [Step("prefetch", amount=said.prefetch_count)]
            case Queue.Declare() if not said.passive:
                channel.last_declared = said.queue
                wanted = {
                    name: getattr(said, name) for name in ("durable", "exclusive", "auto_delete", "arguments")
                }
                return [Step("declare", address=said.queue, detail=json.dumps(wanted, default=str))]
            case Queue.Bind():
                said.queue = said.queue or channel.last_declared
            case Confirm.Select():
                channel.last_publish = channel.last_publish or 0
            case Channel.Open():
                self.open_channels.add(command.channel)
            case Connection.StartOk():
                if self._entry:
                    command.frames = [
                        with_login(command.frames[0], self._entry[1].user, self._entry[1].password)
                    ]
                return [Step("login")]
            case Connection.Open() if self._entry:
                command.frames = [method_frame(0, Connection.Open, virtual_host=self._entry[0])]
            case Connection.TuneOk():
                self._heartbeat_s = said.heartbeat
        return ()

    def _from_broker(self, command: Command, channel: _Channel) -> Sequence[Step]:
        match said := command.method:
            case Basic.Deliver():
                return self._delivered(command, channel, channel.consumers.get(str(said.consumer_tag)))
            case Basic.GetOk() if channel.asked:
                return self._delivered(command, channel, channel.asked.popleft())
            case Basic.GetEmpty() if channel.asked:
                channel.asked.popleft()
            case Basic.Ack() | Basic.Nack():
                kind = "confirm" if isinstance(said, Basic.Ack) else "nack"
                settled = settle(channel.unconfirmed, said.delivery_tag, said.multiple)
                command.tags = [tag for tag, _ in settled]
                return [_answer(kind, step, step.detail) for _, step in settled]
            case Tx.CommitOk() if channel.committing:
                return [_answer("confirm", step, step.detail) for step in channel.committing.popleft()]
            case Basic.Return():
                event_id, marks = self._identities.of_publish(command)
                return [Step("return", event_id, said.exchange, str(said.routing_key), marks)]
            case Basic.ConsumeOk() if channel.asked:
                channel.consumers[str(said.consumer_tag)] = channel.asked.popleft()
            case Basic.CancelOk():
                return self._cancelled("cancel", said, channel)
            case Basic.Cancel():
                return self._cancelled("cancelled", said, channel)
            case Queue.DeclareOk():
                channel.last_declared = str(said.queue)
                if self._steward and channel.last_declared.startswith("amq."):
                    self._steward.note_named_by_the_broker(channel.last_declared)
            case Connection.OpenOk():
                self.keepalive = HEARTBEAT if self._heartbeat_s else b""
                return [Step("open", amount=self._heartbeat_s)]
            case Connection.Blocked():
                return [Step("blocked", detail=said.reason)]
            case Connection.Close():
                self.keepalive = b""
                return [
                    Step("error", detail=said.reply_text, marks=("connection",), amount=said.reply_code or 0)
                ]
            case Channel.Close():
                error = Step("error", detail=said.reply_text, marks=("channel",), amount=said.reply_code or 0)
                return [error, *self._closed(command, channel, said.reply_text)]
            case Channel.CloseOk():
                return self._closed(command, channel, "its channel was closed")
        return ()

    def _asked_for_messages(self, request: Any, channel: _Channel) -> Sequence[Step]:
        queue = request.queue = request.queue or channel.last_declared
        if getattr(request, "nowait", False):
            channel.consumers[request.consumer_tag] = request
        else:
            channel.asked.append(request)
        if isinstance(request, Basic.Get):
            if queue in channel.polled:
                return ()
            channel.polled.add(queue)
        return [Step("consume", address=queue, marks=self._identities.of_queue(queue))]

    def _cancelled(self, kind: str, said: Any, channel: _Channel) -> Sequence[Step]:
        if not (request := channel.consumers.pop(said.consumer_tag, None)):
            return ()
        return [Step(kind, address=request.queue, marks=self._identities.of_queue(request.queue))]

    def _delivered(self, command: Command, channel: _Channel, request: Any) -> Sequence[Step]:
        said = command.method
        # The tag is unknown only if the consumer left it to the broker, and would not wait to hear it.
        request = request or channel.consumers.get("")
        queue, is_automatic = (request.queue, request.no_ack) if request else ("", False)
        marks = self._identities.of_queue(queue) + ("redelivered",) * said.redelivered
        # One that has waited out a delay is being tried again.
        marks += ("dead",) * (death_of(command) not in (None, "expired"))
        if event_id := self._identities.of_delivery(command):
            self._identities.note_delivery(event_id, command.body)
        step = Step("deliver", event_id, queue, "", marks, next(self._serials), len(command.body))
        if is_automatic:
            return [step, _answer("ack", step, "automatic")]
        channel.unacknowledged[said.delivery_tag] = step
        return [step]

    def _settled(self, said: Any, deliveries: list[Step]) -> list[Step]:
        kind = "ack" if isinstance(said, Basic.Ack) else "requeue" if said.requeue else "reject"
        steps = [_answer(kind, step) for step in deliveries]
        # These were not named, but only covered.
        return [*(step._replace(marks=(*step.marks, "multiple")) for step in steps[:-1]), *steps[-1:]]

    def _published(self, command: Command, channel: _Channel) -> Step:
        said = command.method
        event_id, marks = self._identities.of_publish(command)
        if self._copy:
            self._copy(command, event_id)
        if command.properties.get("delivery_mode") != 2:
            marks += ("transient",)
        if channel.uncommitted is not None:
            marks += ("transaction",)
        elif channel.last_publish is not None:
            marks += ("confirms",)
        step = Step(
            "publish",
            event_id,
            said.exchange,
            self._blanked(said.routing_key),
            marks,
            next(self._serials),
            len(command.body),
        )
        if channel.last_publish is not None:
            channel.last_publish += 1
            channel.unconfirmed[channel.last_publish] = channel.last_publish, step
        return step

    def _transaction_ended(self, channel: _Channel, is_commit: bool) -> Sequence[Step]:
        """What a transaction holds becomes steps at its commit, because only then does the broker act on it."""
        waiting, channel.uncommitted = channel.uncommitted or [], []
        steps: list[Step] = []
        for command, settled in waiting:
            if not isinstance(command.method, Basic.Publish):
                steps += self._settled(command.method, [*settled.values()]) if is_commit else ()
                channel.unacknowledged |= {} if is_commit else settled
            elif is_commit:
                steps.append(self._published(command, channel))
            else:
                steps.append(
                    Step("rollback", self._identities.of_publish(command)[0], command.method.exchange)
                )
        if is_commit:
            channel.committing.append([step for step in steps if step.kind == "publish"])
        else:
            channel.unacknowledged = dict(sorted(channel.unacknowledged.items()))
        return steps

    def _closed(self, command: Command, channel: _Channel, reason: str) -> Sequence[Step]:
        """Deliveries may still come between a close and its answer, so both give back what is held."""
        rolled_back = self._transaction_ended(channel, False) if channel.uncommitted else ()
        channel.is_closing = True
        if isinstance(command.method, Channel.CloseOk):
            del self._channels[command.channel]
            self.open_channels.discard(command.channel)
        held = settle(channel.unacknowledged, 0, multiple=True)
        return [*rolled_back, *(_answer("release", step, reason) for step in held)]
