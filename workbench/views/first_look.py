"""What `init` saw of an application, in plain words."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from workbench.explore.first_look import REPLIES, FirstLook
from workbench.explore.first_look.connecting import USUAL_PORT, broker_field, is_a_database
from workbench.explore.first_look.guesses import Way, is_for_failures
from workbench.explore.first_look.variables import missed_in, set_for_it
from workbench.infra.ports import LOOPBACK
from workbench.parts.expectations import is_a_line
from workbench.scenario.references import without_secrets
from workbench.secrets.hiding import Secrets
from workbench.views.document import Block, Bullets, Code, Document, Heading, Paragraph

_MOST_LINES, _MOST_VARIABLES = 5, 25
_SAYS_IT_ALL = re.compile(r"connected to the \w+, but|it consumes only|cannot bind")


def first_look_document(look: FirstLook, file: Path) -> Document:
    sections = {
        "Queues": _queues(look),
        **{f"What became of {name}": _fate(look, number) for number, name in enumerate(_names(look), 1)},
        "Calls and ports": _network(look),
        "Variables": _variables(look),
        "To check": _doubts(look),
    }
    blocks: list[Block] = []
    for title, lines in sections.items():
        if items := list(map(Secrets().hide, lines)):
            blocks += [Heading(title), Bullets(items)]
    if look.output and not all(_is_acknowledged(look, n) for n in range(1, len(look.scout.ways) + 1)):
        blocks += [Heading("Its output ends"), Code(look.output)]
    return Document([*blocks, Paragraph(f"\nWrote {file}. Next: workbench suite {file}")])


def why_not_started(look: FirstLook) -> str:
    """The cause, what to add, and its last words."""
    scout, reason = look.scout, "".join(look.summary.reasons[:1]).partition("; its output ends")[0]
    has_connected, steps = bool(scout.system.proxy.opened["service", "broker"]), []
    if "login" in reason:
        cause = reason.partition("; give it")[0]
        steps = [
            "If its login is built in, add --listen PORT and give it that port: any login will do there."
        ]
    elif not scout.fleet.history or look.summary.status != "not_started" or _SAYS_IT_ALL.search(reason):
        cause = reason
    elif "it exited" in reason or "keeps exiting" in reason:
        cause = (
            f"it exited with status {scout.fleet.history[0].record.exit_status} before it consumed a queue"
        )
        steps = [*_next_steps(look, has_connected)]
    else:
        cause = (
            "it connected to the broker, but consumed no queue"
            if has_connected
            else "it did not connect to the broker"
        )
        steps = [*_next_steps(look, has_connected), "If it is only slow to start, add --start-within 2m."]
    lines = [
        f"the application did not start, and no file was written: {cause}",
        *(f"  - {one}" for one in steps),
    ]
    return "\n".join([*lines, *[f"Its output ends:\n{look.output}"] * bool(look.output)])


def _next_steps(look: FirstLook, has_connected: bool) -> Iterator[str]:
    told = look.connections
    if missed := [name for name in missed_in(look.output) if name not in told.env]:
        yield f"It asks for {', '.join(missed)}: add {' '.join(map(_flag_for, missed))}"
        return
    if not has_connected:
        tried = f" (port {told.listen} was open to it)" if told.listen else ""
        yield (
            f"If it could not reach the broker{tried}, name its variable, as in --env 'AMQP_URL={{broker.url}}', or"
            f" the port that is built in, as in --listen {USUAL_PORT}."
        )
    elif look.scout.ports:
        yield 'If its inputs are HTTP requests, write the file yourself, with input = { url = "{service.url}/PATH" }.'
    if unset := _unset(look):
        yield f"It also seems to read {', '.join(unset[:_MOST_VARIABLES])}. Set one with --env NAME=VALUE."
        yield from (
            f"For a private PostgreSQL, add {_flag_for(name)}" for name in unset if _is_a_database_url(name)
        )


def _is_a_database_url(name: str) -> bool:
    return is_a_database(name) and name.endswith(("URL", "URI", "DSN"))


def _flag_for(name: str) -> str:
    return f"--env '{name}={{db.url}}'" if _is_a_database_url(name) else f"--env {name}=VALUE"


def _unset(look: FirstLook) -> list[str]:
    known = {*look.connections.env, *set_for_it(look.application.folder)}
    return [name for name in look.wanted if name not in known and not name.startswith("WORKBENCH_")]


def _names(look: FirstLook) -> list[str]:
    return [path.name for path in look.application.samples] or ["the workbench's own message"]


def _queue(name: str) -> str:
    return "a queue of its own" if not name or name.startswith("amq.") else name


def _queues(look: FirstLook) -> Iterator[str]:
    scout, topology = look.scout, look.scout.broker.topology
    for name in scout.consumed:
        bound = " and ".join(f"{one} by `{key}`" if key else one for one, key in scout.bindings_of(name))
        declared = "it declares" if name in topology.claimed else "the workbench declares for it"
        yield f"It consumes {_queue(name)}, which {declared}{f', bound to {bound}' if bound else ''}."
    if others := sorted(topology.claimed - scout.consumed.keys()):
        yield f"It also declares {', '.join(map(_queue, others))}."


def _sent(way: Way) -> str:
    if not way.exchange:
        return f"It was sent straight to {way.queue}."
    return f"It was sent to the exchange {way.exchange}{f' with the key `{way.key}`' if way.key else ''}."


def _is_acknowledged(look: FirstLook, number: int) -> bool:
    return any(step.kind == "ack" for step in look.scout.steps[number])


def _fate(look: FirstLook, number: int) -> Iterator[str]:
    steps = look.scout.steps[number]
    kinds = Counter(step.kind for step in steps)
    yield _sent(look.scout.ways[number - 1])
    if any(step.kind == "ack" and step.detail == "automatic" for step in steps):
        yield "The broker counted it as done on delivery, because the application consumes without acks."
    elif kinds["ack"]:
        yield "The application acknowledged it."
    elif kinds["reject"]:
        where = next((step.address for step in steps if step.kind in ("found", "dead_letter")), None)
        yield f"The application rejected it{f', and it went to {where}' if where else ''}."
    elif kinds["requeue"]:
        yield f"The application gave it back to the queue, {kinds['requeue']:,} times in all."
    else:
        yield (
            "The application took it, and never acknowledged it."
            if kinds["deliver"]
            else "It was never delivered."
        )
    effects = Counter(one.name for one in look.scout.effects_of(number))
    printed = [name.partition(": ")[2] for name in effects if is_a_line(name) and kinds["ack"]]
    lines = ([line for line in printed if "$id" in line] or printed)[:_MOST_LINES]
    for name, times in effects.items():
        kind, _, what = name.partition(" ")
        if kind != "line":
            verb = {"message": "published to", "call": "called", "row": "wrote a row to"}[kind]
            said = "replied" if name == f"message {REPLIES}" else f"{verb} {what}"
            yield f"The application {said}{f', {times} times' if times > 1 else ''}."
    yield from (f"The application printed: {line}" for line in lines)
    if more := len(printed) - len(lines):
        yield f"It printed {more:,} more {'line' if more == 1 else 'lines'}."


def _network(look: FirstLook) -> Iterator[str]:
    scout = look.scout
    if look.listen:
        yield f"It reached the broker at port {look.listen}, where any login and virtual host will do."
    yield from (f"It called {call}, and a stand-in answered 200." for call in scout.calls)
    for host, port in sorted(scout.peers):
        if not (port == look.connections.listen or (host == LOOPBACK and port in scout.proxy_ports)):
            yield f"It connected to {host} port {port}, which the workbench does not see; add it under [dependencies]."
    for port in sorted(scout.ports - {scout.fleet.port}):
        yield f'It listens on port {port}. If a variable sets that, give each run its own, as in PORT = "{{port}}".'


def _variables(look: FirstLook) -> Iterator[str]:
    for name, value in look.connections.env.items():
        if name not in look.application.env:
            to = "the broker" if broker_field(name) else "a stand-in"
            yield f"{name} (in {look.wanted[name].found_in}) was set to {value}, for {to}."
    unset = _unset(look)
    for name in unset[:_MOST_VARIABLES]:
        hint = f" For a private PostgreSQL, add {_flag_for(name)}" if _is_a_database_url(name) else ""
        yield f"{name} (in {look.wanted[name].found_in}) is not set.{hint}"
    if len(unset) > _MOST_VARIABLES:
        yield f"{len(unset) - _MOST_VARIABLES:,} more are not set."


def _doubts(look: FirstLook) -> Iterator[str]:
    application, scout = look.application, look.scout
    if not application.samples:
        yield "No --sample was given, so the application may not have understood the message."
    elif not application.id and look.id == "message_id":
        yield "No field looks like an id, so every input has the same body. If there is one, set `id` to json:FIELD."
    elif not application.id:
        yield f"The id was guessed to be at {look.id}. Each input gets a new one there; if that is wrong, set `id`."
    if len(scout.consumed) > 1:
        yield "It consumes several queues, and where each sample goes was guessed. A sample can name its `queue`."
    for replica in scout.fleet.history[:1]:
        if replica.record.sigterm_ms is None:
            yield f"It exited with status {replica.record.exit_status} during the run."
    for number, name in enumerate(_names(look), 1):
        effects = look.scout.effects_of(number)
        if not _is_acknowledged(look, number):
            yield f"The application did not accept {name}. A suite needs a sample that it handles."
        elif any(is_for_failures(one.name) for one in effects if not is_a_line(one.name)):
            yield f"What {name} caused looks like a failure, and would be learned as right."
        elif all(is_a_line(one.name) and one.is_anonymous for one in effects):
            yield f"Nothing that the workbench sees shows the work on {name}, so only its ack would be checked."
    for variable in without_secrets(application.command, look.connections.env)[1]:
        yield f"A secret was kept out of the file. Set {variable} to it before a run."
