"""Two pacts for one pair, compared by what they demand."""

from collections import defaultdict

from workbench.contracts.matching import shown
from workbench.contracts.pacts import Pact
from workbench.contracts.shapes import Shape, shape_of
from workbench.errors import InputError
from workbench.judge.findings import Found, Kind

# The different shapes that a pact has for each routing key.
Events = dict[str, list[Shape]]


def diff(a: Pact, b: Pact) -> tuple[list[Kind], list[Found]]:
    if (a.consumer, a.provider) != (b.consumer, b.provider):
        pairs = (f"{pact.path} is between {pact.consumer!r:.80} and {pact.provider!r:.80}" for pact in (a, b))
        raise InputError(f"the pacts must have one consumer and one provider: {', but '.join(pairs)}")
    names = _unnamed(b) | _unnamed(a)
    in_a, in_b = _events(a, names), _events(b, names)
    findings = [
        Found(
            "unusable",
            shown(one.key),
            f"{shown(one.description)!r} in {pact.path} was not compared: {one.problem}",
            severity="doubt",
        )
        for pact in (a, b)
        for one in pact.interactions
        if one.problem
    ]
    for side, pact, own, other in (("A", a, in_a, b), ("B", b, in_b, a)):
        there = {one.key for one in other.interactions if one.problem} | (in_a.keys() & in_b.keys())
        findings += [
            Found("one_sided", shown(key), f"{shown(key)} is only in {side}, {pact.path}")
            for key in own
            if key not in there
        ]
    shared = [key for key in in_a if key in in_b]
    for key in shared:
        findings += [
            Found(
                "shape",
                shown(path, 300),
                f"{shown(key)}: at {shown(path, 300)} A has {in_one}, and B has {in_other}",
            )
            for path, in_one, in_other in _disagreements(in_a[key], in_b[key])
        ]
    comparable = (in_a.keys() | in_b.keys()) - {
        one.key for one in a.interactions + b.interactions if one.problem
    }
    alike = comparable.intersection(shared)
    return [
        Kind("one_sided", "Each comparable event is in both pacts", "comparable events", len(comparable)),
        Kind("shape", "They demand the same of each comparable event", "shared events", len(alike)),
        Kind(
            "unusable",
            "Each interaction can be compared",
            "interactions",
            len(a.interactions + b.interactions),
        ),
    ], findings


def _unnamed(pact: Pact) -> dict[frozenset[object], str]:
    return {
        frozenset(shape_of(one).items()): one.description
        for one in pact.interactions
        if one.routing_key is None and not one.problem
    }


def _events(pact: Pact, names: dict[frozenset[object], str]) -> Events:
    """With no routing key, an interaction goes by the name that its shape has, the same in both pacts."""
    events: Events = defaultdict(list)
    for one in pact.interactions:
        if not one.problem:
            shape, key = shape_of(one), one.key
            if one.routing_key is None:
                key = names[frozenset(shape.items())]
            if shape not in events[key]:
                events[key].append(shape)
    return events


def _disagreements(in_a: list[Shape], in_b: list[Shape]) -> list[tuple[str, str, str]]:
    """Each shape that the other side lacks is compared with the nearest that it has."""
    nearest = [min((_compare(a, b) for b in in_b), key=len) for a in in_a]
    nearest += [min((_compare(a, b) for a in in_a), key=len) for b in in_b]
    return list(dict.fromkeys(difference for differences in nearest for difference in differences))


def _compare(a: Shape, b: Shape) -> list[tuple[str, str, str]]:
    differences = []
    for path, demand in (a | b).items():
        # Below a difference of kind, everything differs, and only the top is worth a line.
        parents = {
            shape[p].text.partition(" (")[0] if p in shape else None
            for shape in (a, b)
            if (p := demand.parent)
        }
        if a.get(path) != b.get(path) and len(parents) < 2:
            one, other = (shown(shape[path].text, 200) if path in shape else "nothing" for shape in (a, b))
            differences.append((path, one, other))
    return differences
