"""What an interaction demands of a message, in words that do not depend on its examples or its description."""

import json
from typing import Any, NamedTuple

from workbench.contracts.pacts import Interaction
from workbench.contracts.rules import Rules, Steps, child, fits, name_of, steps_of

_TYPES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
}
_SYNONYMS = {"timestamp": "datetime", "real": "decimal"}
_NO_RULE: tuple[Steps, Any] = ((), {"matchers": [{"match": "equality"}]})
_FORMATS = ("format", "timestamp", "datetime", "date", "time")


class Demand(NamedTuple):
    parent: str | None
    text: str


# By JSON path.
Shape = dict[str, Demand]


def shape_of(interaction: Interaction) -> Shape:
    shape = {"$": Demand(None, "any body")}
    if interaction.body is not None:
        _describe(shape, interaction.example, _parsed(interaction.body_rules), (), "$", None)
    for name, value in interaction.headers.items():
        rules = {"$": interaction.header_rules[name]} if name in interaction.header_rules else {}
        _describe(shape, value, _parsed(rules), (), f"header {name}", None)
    return shape


def _parsed(rules: Rules) -> list[tuple[Steps, Any]]:
    """The most specific first, as the engine weighs them."""
    parsed = [(steps_of(path), rule) for path, rule in rules.items()]
    return sorted(
        parsed, key=lambda pair: (-sum(isinstance(s, str) or s >= 0 for s in pair[0]), -len(pair[0]))
    )


def _describe(
    shape: Shape, value: Any, rules: list[tuple[Steps, Any]], at: Steps, path: str, parent: str | None
) -> None:
    applying = (pair for pair in rules if len(pair[0]) <= len(at) and all(map(fits, pair[0], at)))
    steps, rule = next(applying, _NO_RULE)
    is_inherited = len(steps) < len(at)
    names = {name_of(matcher) for matcher in rule["matchers"]}
    is_container = isinstance(value, dict | list)
    terms = {_term(matcher, value, is_inherited) for matcher in rule["matchers"]} - {""}
    kind = _TYPES.get(type(value), "null")
    joined = f" {rule.get('combine', 'AND').lower()} ".join(sorted(terms))
    shape[path] = Demand(parent, f"{kind} ({joined})" if joined else kind)
    if not is_container:
        return
    if not is_inherited and "arrayContains" in names:
        variants = (v for matcher in rule["matchers"] for v in matcher.get("variants", ()))
        for number, variant in enumerate(variants):
            own = _parsed(variant.get("rules", {}))
            _describe(shape, value[variant["index"]], own, (), f"{path}[variant {number}]", path)
    elif isinstance(value, dict):
        # Under these, the example's keys are only examples.
        is_map = not is_inherited and names & {"values", "eachKey", "eachValue"}
        for key, member in list(value.items())[: 1 if is_map else None]:
            _describe(shape, member, rules, (*at, key), f"{path}.*" if is_map else child(path, key), path)
    elif names == {"equality"}:
        for index, member in enumerate(value):
            _describe(shape, member, rules, (*at, index), f"{path}[{index}]", path)
    elif value:
        items: list[Shape] = [{} for _ in value]
        for index, member in enumerate(value):
            _describe(items[index], member, rules, (*at, index), f"{path}[*]", path)
            # The first item stands for all, but the engine holds each later one to its own example.
            if items[index] != items[0]:
                _describe(shape, member, rules, (*at, index), f"{path}[{index}]", path)
        shape |= items[0]


def _term(matcher: dict[str, Any], value: Any, is_inherited: bool) -> str:
    name = name_of(matcher)
    if name == "type":
        bounds = () if is_inherited else ("min", "max")
        return ", ".join(
            f"{bound} {matcher[bound]}" for bound in bounds if matcher.get(bound, -1) >= (bound == "min")
        )
    if name in ("equality", "values"):
        is_plain = isinstance(value, dict | list | None)
        return "" if is_plain else f"exactly {json.dumps(value, ensure_ascii=False)}"
    if name in ("eachKey", "eachValue"):
        inner = ", ".join(_term(rule, None, False) or "type" for rule in matcher["rules"])
        return "" if is_inherited else f"{name} {inner}"
    detail = next((matcher[key] for key in ("regex", "value", *_FORMATS) if key in matcher), "")
    return f"{_SYNONYMS.get(name, name)} {detail}".strip()
