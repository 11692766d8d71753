"""What each input must cause: what the file states, and then what clean runs have shown."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from workbench.errors import InputError
from workbench.parts.contents import Fields, compared, is_bookkeeping


class Effect(NamedTuple):
    # Such as `message orders/order.paid`, `call hook POST /paid`, `row db.orders` or `line worker: sent $id`.
    name: str
    fields: Fields
    # Whether it has no id, and is known only by which input was in flight.
    is_anonymous: bool = False


@dataclass
class CleanRun:
    """What a run with no fault showed. Inputs go by their sequence, and the canary is 0."""

    effects: dict[int, list[Effect]] = field(default_factory=lambda: defaultdict(list))
    # The inputs that it set aside, which show nothing.
    parked: set[int] = field(default_factory=set)
    # By dependency and query.
    states: dict[tuple[str, str], str] = field(default_factory=dict)
    # The queues that each service consumed, and whether one was first taken for an output.
    consumed: set[tuple[str, str]] = field(default_factory=set)
    was_misled: bool = False


@dataclass(frozen=True)
class Lesson:
    """What clean runs agree on."""

    effects: Mapping[int, Sequence[tuple[str, str]]]
    # By effect, the fields that differ between them, or that count retries.
    varying: Mapping[str, frozenset[str]]
    # The effects that can be told apart only with one input in flight.
    anonymous: frozenset[str]
    states: Mapping[tuple[str, str], str]


@dataclass(frozen=True)
class Briefing:
    """What a run knows from clean runs before it. If it is one itself, it fills `clean_run`."""

    lesson: Lesson | None = None
    consumed: frozenset[tuple[str, str]] = frozenset()
    clean_run: CleanRun | None = None


def is_a_line(name: str) -> bool:
    return name.startswith("line ")


def is_of_a_log(name: str) -> bool:
    """Unlike a line of `output.file`, it names its service."""
    return is_a_line(name) and ": " in name


def is_a_row(name: str) -> bool:
    return name.startswith("row ")


def matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.replace("[", "[[]"))


def learn(runs: Sequence[CleanRun], ignored: Sequence[str], like_the_canary: Collection[int] = ()) -> Lesson:
    """Raises InputError if the runs disagree in more than the values of fields.

    `like_the_canary` are the inputs that differ from it only in their id.
    """
    inputs = sorted({sequence for run in runs for sequence in (*run.effects, *run.parked)})
    shown = {n: [run.effects.get(n, []) for run in runs if n not in run.parked] for n in inputs}
    everything = [effect for found in shown.values() for effects in found for effect in effects]
    anonymous = {effect.name for effect in everything if effect.is_anonymous}
    names = {effect.name for effect in everything}
    for sequence, found in shown.items():
        counts = [Counter(effect.name for effect in effects) for effects in found]
        for name in sorted({name for one in counts for name in one} & names):
            if len(times := sorted({one[name] for one in counts})) > 1:
                # A timer's message or a stray line only happened to come while that input was in flight.
                if name not in anonymous and not is_a_line(name):
                    raise InputError(
                        f"two clean runs disagree: {_called(sequence)} caused `{name}` {times[-1]} times in one"
                        f" and {times[0]} in the other."
                        f' State what is right, as in expect = [{{ effect = "{name}", count = {times[-1]} }}], add'
                        " it to `ignore`, or raise `quiet` if it only comes late"
                    )
                names.discard(name)
    of_inputs = {effect.name for n in shown if n for effects in shown[n] for effect in effects}
    names -= anonymous - of_inputs  # Such as a token that is fetched on first use.
    _require_fresh_inputs(shown, {name for name in names - anonymous if not is_a_line(name)}, like_the_canary)
    # A log tells how the work was done, which a fault may change. It counts only if nothing else shows the work.
    names = {name for name in names if not is_a_line(name)} or {
        name for name in names if name not in anonymous
    }
    varying = {name: _varying(name, list(shown.values())) for name in names}
    # An input that every clean run set aside is held to what the nearest one caused.
    known = [n for n in inputs if shown[n]]
    effects = {
        n: [
            (one.name, compared(one.fields, varying[one.name], ignored))
            for one in shown[n if shown[n] else min(known, key=lambda other: abs(other - n))][0]
            if one.name in names
        ]
        for n in inputs
        if known
    }
    return Lesson(effects, varying, frozenset(anonymous & names), _agreed_states(runs))


def _require_fresh_inputs(
    shown: Mapping[int, Sequence[Sequence[Effect]]], names: set[str], alike: Collection[int]
) -> None:
    """If the application skips every input as a repeat, a run would hold it to doing nothing."""

    def caused(sequence: int) -> set[str]:
        return {effect.name for effects in shown.get(sequence, ()) for effect in effects} & names

    if alike and (first := caused(0)) and not any(first & caused(sequence) for sequence in alike):
        raise InputError(
            f"only the first message caused `{min(first)}`, so the application seems to take the others for repeats of"
            " it. Set input.id to the field that it tells messages apart by, or put $id there in a template"
        )


def _called(sequence: int) -> str:
    return f"input {sequence}" if sequence else "the canary"


def _varying(name: str, inputs: Sequence[Sequence[Sequence[Effect]]]) -> frozenset[str]:
    paths: set[str] = set()
    for runs in inputs:
        own = [[effect.fields for effect in effects if effect.name == name] for effects in runs]
        for path in {path for found in own for fields in found for path in fields}:
            values = {tuple(sorted(repr(fields.get(path, ...)) for fields in found)) for found in own}
            if len(values) > 1 or is_bookkeeping(path):
                paths.add(path)
    return frozenset(paths)


def _agreed_states(runs: Sequence[CleanRun]) -> dict[tuple[str, str], str]:
    whole = [run.states for run in runs if run.states and not run.parked]
    for other in whole[1:]:
        for (part, query), result in whole[0].items():
            if other[part, query] != result:
                raise InputError(
                    f"dependencies.{part}.state: two clean runs disagree on `{query}`: {result:.100} and"
                    f" {other[part, query]:.100}; leave out what depends on time, chance or the order of inputs"
                )
    return whole[0] if whole else {}
