"""Breaks the checks, their shared SQL and the verdict logic in small ways, and fails if the tests do not notice.

    python benchmarks/mutants.py [NAME...]

A NAME is that of a check or a file, such as `no_loss`, `views`, `places`, `diagnoses`, `reconnect` or `verdict`.
Mutants exist only in memory.
"""

import re
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from inspect import getmodule
from itertools import product
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

from mutation import python, sql
from mutation.equivalent import EQUIVALENT

from workbench.evidence.database import files_at, scripts

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from judge.cases import CASES, views  # noqa: E402
from judge.cases.case import CHECKS  # noqa: E402
from judge.cases.evidence import empty_evidence, interpret, ready_to_judge  # noqa: E402

VIEWS = " ".join({case.name for case in views.CASES})
# Each with the names of the cases that must notice.
SCRIPTS = {
    "evidence/views.sql": f"{VIEWS} recovery",
    "judge/shared.sql": "no_crash effects_match fates expected_routing node_order causal_order throughput_returns"
    " faults_witnessed recovery load_offered",
    "judge/corrections.sql": "node_order causal_order",
    "drills/drain_gate/shared.sql": "queues_drained watch_unbroken",
    "judge/imported.sql": "counts_balance no_counted_repeat",
    "drills/reconnect/shared.sql": "backoff_followed backoff_reset never_gave_up",
}
_WORKING_TABLES = ("taken", "expected", "outputs", "egress", "parkings")
# These can run again on evidence that is ready. Each has its cases' name, and the SQL that undoes its work.
REPEATABLE = {
    "steps": (
        "evidence/interpret/1_sightings.sql",
        "; ".join(f"drop table if exists temp.{table}" for table in _WORKING_TABLES),
    ),
    "places": ("evidence/interpret/2_places.sql", ""),
    "times": (
        "evidence/interpret/3_recovery.sql",
        "update faults set recovery_ms = 0, noticeable_ms = null, settled_ms = null",
    ),
    "repeat_causes": (
        "evidence/interpret/4_repeats.sql",
        "delete from raw.repeat_causes; update raw.sightings set route = 'normal' where route = 'resend'",
    ),
    "connections": ("servers/rabbitmq/interpret.sql", "drop table if exists temp.broker_links"),
}
# The path of each is the name of its cases.
REPORTS = ("servers/rabbitmq/diagnoses.sql", "judge/gaps.sql", "judge/excerpt.sql")
# Each with its tests, and the functions that conclude.
MODULES = {
    "verdict": ("judge.test_verdict", {"decide"}),
    "check": ("judge.test_concluding", {"applies", "run", "_tally", "_conclude", "_first_of", "checks_for"}),
}


@dataclass
class Mutant:
    label: str
    line: int
    text: str
    fate: str = "survived"

    def ended_by(self, error):
        """SQL that does not parse and bind shows nothing about the tests."""
        self.fate = "invalid" if re.search("(Parser|Binder|Catalog) Error", str(error)) else "killed"


def mutants_of(text, edits):
    def label(start, end, new):
        before, after = (re.sub(r"\s+", " ", part) for part in (text[:start], text[end:]))
        return f"{before[-40:]}[{' '.join(text[start:end].split())} -> {new}]{after[:40]}"

    return [
        Mutant(label(start, end, new), text.count("\n", 0, start) + 1, text[:start] + new + text[end:])
        for start, end, new in edits
    ]


def try_check(check):
    return try_in_place(
        check.name,
        check.text,
        lambda case, connection, text: hold_to(case, connection, replace(check, text=text)),
    )


def try_report(path):
    return try_in_place(path, *scripts(path), hold_to)


def try_again(name, path, undoing):
    def test(case, connection, text):
        connection.execute(undoing)
        interpret(connection, text)
        hold_to(case, connection)

    return try_in_place(name, *scripts(path), test)


def try_in_place(name, text, test):
    """Evidence costs more than a query, so each case is prepared once, for all the mutants that are left."""
    mutants = mutants_of(text, sql.edits(text))
    for case in (case for case in CASES if case.name == name):
        left = [mutant for mutant in mutants if mutant.fate == "survived"]
        while left:
            with ready_to_judge(case.evidence) as connection:
                require_to_pass(partial(test, case, connection, text))
                while left:
                    mutant = left.pop()
                    if error := error_of(partial(test, case, connection, mutant.text)):
                        mutant.ended_by(error)
                        if str(error):
                            break  # A query that failed may have spoilt the transaction.
    return mutants


def hold_to(case, connection, *check):
    assert case.observe(connection, *check) == case.expected


def try_script(path, names):
    def test(case):
        with ready_to_judge(case.evidence) as connection:
            hold_to(case, connection)

    @contextmanager
    def applied(text):
        def mutated(*patterns):
            return [text if found == file else found.read_text() for found in files_at(*patterns)]

        with replaced(scripts, mutated):
            if path == "evidence/views.sql":
                empty_evidence.cache_clear()
            yield

    [file] = files_at(path)
    text = file.read_text()
    tests = [partial(test, case) for case in CASES if case.name in names.split()]
    mutants = try_each(text, sql.edits(text), applied, tests)
    empty_evidence.cache_clear()
    return mutants


def try_module(name, test_module, functions):
    module, tests = import_module(f"workbench.judge.{name}"), import_module(test_module)

    @contextmanager
    def applied(text):
        mutated = ModuleType(module.__name__)
        mutated.__file__ = module.__file__
        exec(text, vars(mutated))
        imported = [key for key, value in vars(tests).items() if getmodule(value) is module]
        with patch.multiple(tests, **{key: getattr(mutated, key) for key in imported}):
            yield

    text = Path(module.__file__).read_text()
    edits = [*python.edits(text, functions), *python.query_edits(text)]
    return try_each(text, edits, applied, list(tests_in(tests)))


def try_each(text, edits, applied, tests):
    # Without this control, a fault in how mutants are applied would look like a kill of each.
    with applied(text):
        for test in tests:
            require_to_pass(test)
    mutants = mutants_of(text, edits)
    for mutant in mutants:
        with applied(mutant.text):
            for place, test in enumerate(tests):
                if error := error_of(test):
                    mutant.ended_by(error)
                    # The next mutant is close by, so the same test is likely to notice it.
                    tests.insert(0, tests.pop(place))
                    break
    return mutants


def error_of(test):
    try:
        test()
    except Exception as error:
        return error
    return None


def require_to_pass(test):
    if error := error_of(test):
        raise SystemExit(f"a test fails with no mutant; run `pytest tests/judge` first ({error!r})")


def tests_in(module):
    """A call for each set of parameters."""
    for name, test in vars(module).items():
        if name.startswith("test_"):
            choices = [
                [
                    {names: row} if isinstance(names, str) else dict(zip(names, row, strict=True))
                    for row in rows
                ]
                for names, rows in (mark.args for mark in getattr(test, "pytestmark", []))
            ]
            for chosen in product(*choices):
                yield partial(test, **{key: value for part in chosen for key, value in part.items()})


@contextmanager
def replaced(function, replacement):
    """In every module of the workbench that has imported it."""
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("workbench.") and vars(module).get(function.__name__) is function:
                patches.enter_context(patch.object(module, function.__name__, replacement))
        yield


def mark_equivalents(name, mutants):
    survivors = [mutant for mutant in mutants if mutant.fate == "survived"]
    for part in (part for places in EQUIVALENT.values() for file, part in places if file == name):
        matching = [mutant for mutant in survivors if part in mutant.label]
        for mutant in matching:
            mutant.fate = "equivalent"
        if not matching:
            print(f"{name}: no survivor matches this listed equivalent: {part}")


def name_of(path):
    """A drill's shared SQL goes by the name of the drill's folder."""
    return Path(path).parent.name if path.startswith("drills/") else Path(path).stem


def main(names):
    trials = {name: partial(try_check, check) for name, check in CHECKS.items()}
    trials |= {name: partial(try_again, name, *rest) for name, rest in REPEATABLE.items()}
    trials |= {name_of(path): partial(try_report, path) for path in REPORTS}
    trials |= {name_of(path): partial(try_script, path, cases) for path, cases in SCRIPTS.items()}
    trials |= {name: partial(try_module, name, *rest) for name, rest in MODULES.items()}
    if strangers := set(names) - trials.keys():
        raise SystemExit(f"cannot mutate {', '.join(sorted(strangers))}; choose from {', '.join(trials)}")
    began, fates = time.monotonic(), Counter()
    for name in names or trials:
        mutants = trials[name]()
        mark_equivalents(name, mutants)
        fates.update(mutant.fate for mutant in mutants)
        for mutant in mutants:
            if mutant.fate == "survived":
                print(f"{name}:{mutant.line}: {mutant.label}", flush=True)
    counts = ", ".join(f"{fates[fate]:,} {fate}" for fate in ("killed", "equivalent", "invalid", "survived"))
    print(f"{fates.total():,} mutants in {time.monotonic() - began:.0f} s: {counts}")
    return int(fates["survived"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
