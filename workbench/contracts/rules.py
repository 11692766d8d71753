"""Matching rules as data: their paths, and the mistakes that the engine would pass over in silence."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

# By path, each as a pact has it: {"matchers": [...], "combine": "AND"}.
Rules = Mapping[str, Any]
# A key or an index. In a rule's path, also ANY or ANY_INDEX.
Step = str | int
Steps = tuple[Step, ...]
ANY, ANY_INDEX = -1, -2

_STEP = re.compile(
    r"\.(?P<any>\*)|\[(?P<all>\*)]|\[(?P<index>\d{1,9})]|\['(?P<quoted>[^']+)']|\.(?P<key>[\w:#@-]+)"
)
_PLAIN = {"type", "equality", "number", "integer", "decimal", "real", "null", "boolean", "values", "semver"}
_TIMES = {"date", "time", "timestamp", "datetime"}
_WITH_TEXT = {"regex": "regex", "include": "value", "contentType": "value"}
_NESTED = {"eachKey", "eachValue"}
_SPELLINGS = {"min": "type", "max": "type"} | {
    re.sub("[A-Z]", lambda capital: f"-{capital[0].lower()}", name): name
    for name in ("contentType", "notEmpty", "arrayContains", *_NESTED)
}


class Unusable(ValueError):
    """Why an interaction cannot be held against a message."""


def steps_of(path: str) -> Steps:
    text = path if path.startswith("$") else f"$.{path}" if path else "$"
    steps: list[Step] = []
    position = 1
    while position < len(text):
        if not (step := _STEP.match(text, position)):
            raise Unusable(f"the rule's path {path!r} is not a JSON path that the engine reads")
        wildcard = ANY if step["any"] else ANY_INDEX
        steps.append(int(step["index"]) if step["index"] else step["key"] or step["quoted"] or wildcard)
        position = step.end()
    return tuple(steps)


def child(path: str, key: str) -> str:
    return f"{path}.{key}" if re.fullmatch(r"[A-Za-z_]\w*", key) else f"{path}['{key}']"


def fits(step: Step, actual: Step) -> bool:
    return step in (ANY, actual) or (step == ANY_INDEX and isinstance(actual, int))


def name_of(matcher: Mapping[str, Any]) -> str:
    """Older pacts leave out `match`, and let a key such as `regex` stand for it."""
    implied = next(
        (key for key in ("regex", "min", "max", "timestamp", "date", "time") if key in matcher), ""
    )
    name = str(matcher.get("match", implied))
    return _SPELLINGS.get(name, name)


def vet(rules: Rules, example: Any) -> list[dict[str, Any]]:
    """Raises Unusable. Returns every matcher that has a pattern, which only the engine can judge."""
    patterned = []
    for path, rule in rules.items():
        matchers = rule.get("matchers") if isinstance(rule, dict) else None
        if not isinstance(matchers, list) or not matchers:
            raise Unusable(f"the rule at {path} has no list of `matchers`")
        if rule.get("combine", "AND") not in ("AND", "OR"):
            raise Unusable(f"the rule at {path} must combine with AND or OR")
        steps = steps_of(path)
        if not (targets := list(_reached(example, steps))):
            # Written for each array of like items, even items that have no members.
            is_for_members = steps[-2:] == (ANY_INDEX, ANY) and matchers == [{"match": "type"}]
            if is_for_members and list(_reached(example, steps[:-1])):
                continue
            raise Unusable(
                f"the rule at {path} reaches nothing in the example, so the engine would ignore it"
            )
        for matcher in matchers:
            patterned += _vet_matcher(path, matcher, targets)
    return patterned


def _vet_matcher(path: str, matcher: Any, targets: list[Any]) -> list[dict[str, Any]]:
    def unusable(why: str) -> Unusable:
        return Unusable(f"the rule {json.dumps(matcher, ensure_ascii=False):.200} at {path} {why}")

    if not isinstance(matcher, dict):
        raise unusable("is not an object")
    name = name_of(matcher)
    if bounds := [matcher[key] for key in ("min", "max") if key in matcher]:
        if any(type(bound) is not int or not 0 <= bound < 2**32 for bound in bounds):
            raise unusable("needs whole numbers for `min` and `max`")
        if name != "type" or not any(isinstance(target, list) for target in targets):
            raise unusable("has a bound, which the engine applies only to an array matched by type")
    is_idle = name in ("type", "equality", "values") and not bounds
    if not is_idle and ([] in targets or (name in _NESTED and {} in targets)):
        raise unusable("is on an empty example, where the engine would ignore it; give the example an item")
    if name in _WITH_TEXT and not isinstance(matcher.get(_WITH_TEXT[name]), str):
        raise unusable(f"needs text in `{_WITH_TEXT[name]}`")
    if name in _NESTED:
        inner = matcher.get("rules")
        if not isinstance(inner, list) or not inner or not all(isinstance(t, dict | list) for t in targets):
            raise unusable("needs a list of `rules`, and an object or an array to apply them to")
        values = [value for target in targets for value in _reached(target, (ANY,))]
        return [found for rule in inner for found in _vet_matcher(path, rule, values)]
    if name == "arrayContains":
        variants, items = matcher.get("variants"), targets[0]
        if not isinstance(variants, list) or not variants or not isinstance(items, list):
            raise unusable("needs a list of `variants`, and an array to apply them to")
        patterned = []
        for variant in variants:
            index = variant.get("index") if isinstance(variant, dict) else None
            if type(index) is not int or not 0 <= index < len(items):
                raise unusable("has a variant whose `index` is not in the example")
            if not isinstance(own := variant.get("rules", {}), dict):
                raise unusable("has a variant whose `rules` are not an object")
            patterned += vet(own, items[index])
        return patterned
    if name not in {*_PLAIN, *_TIMES, *_WITH_TEXT, "notEmpty"}:
        raise unusable("is not one that the engine can apply to a message")
    return [matcher] if name in {"regex", *_TIMES} else []


def _reached(value: Any, steps: Steps) -> Iterator[Any]:
    if not steps:
        yield value
        return
    step, members = steps[0], []
    if isinstance(value, dict):
        members = [member for key, member in value.items() if step == ANY or str(step) == key]
    elif isinstance(value, list) and isinstance(step, int):
        # An array matched by type may be longer than its example, whose first item then stands in.
        members = value if step < 0 else value[step : step + 1] or value[:1]
    for member in members:
        yield from _reached(member, steps[1:])
