"""Whatever a user types is planned or refused. Nothing else may be raised."""

import tomllib
from datetime import date, time
from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import EXAMPLES, long_after

from workbench.errors import InputError
from workbench.explore.launch import plan_run
from workbench.scenario.durations import format_duration, parse_duration
from workbench.scenario.loading import load_scenario

JUNK = [
    *(True, -1, 0, 1, 2**63 - 1, 1e308, 1e-320, float("inf"), float("nan")),
    *("", " ", "0s", "-1s", "9" * 400 + "h", "é\0", "{", "$", "/", "a" * 5_000, "json:", "env:"),
    *([], [[]], [""], [1, 2], ["a", "a"], [{}], {}, {"": 1}, date(2027, 1, 1), time(0, 20)),
]
TABLES = {
    "pipeline": load_scenario("T12", rejoin=True).to_table(),
    "service": load_scenario(
        EXAMPLES / "service/careful.toml", faults=[{"kind": "latency"}, {"kind": "reset", "after": "ack"}]
    ).to_table(),
}


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def plans_or_refuses(path):
    try:
        return plan_run(path, {}).scenario.duration_ms > 0
    except InputError as error:
        return bool(str(error))


SHARES = 8


@pytest.mark.parametrize("share", long_after(1, range(SHARES)))
@pytest.mark.parametrize("name", TABLES)
def test_junk_in_any_key(name, share):
    """One share has every key and all the junk. Together they have every pair."""
    text = tomli_w.dumps(TABLES[name])
    for index, (*parents, key) in enumerate(places(tomllib.loads(text))):
        for junk in JUNK[(index + share) % SHARES :: SHARES]:
            table = inner = tomllib.loads(text)
            for parent in parents:
                inner = inner[parent]
            inner[key] = junk
            Path("junk.toml").write_text(tomli_w.dumps(table), encoding="utf-8")
            assert plans_or_refuses("junk.toml")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(TABLES)), st.integers(0, 2_000), st.integers(0, 20), st.binary(max_size=8))
def test_damaged_bytes(name, start, length, patch):
    clean = tomli_w.dumps(TABLES[name]).encode()
    start %= len(clean)
    Path("damaged.toml").write_bytes(clean[:start] + patch + clean[start + length :])
    assert plans_or_refuses("damaged.toml")


@settings(max_examples=1_000)
@given(st.text("0123456789.,:-+e dhmsPTH٣²", max_size=12))
def test_a_duration_that_is_read_can_be_written_and_read_again(text):
    try:
        duration_ms = parse_duration(text)
    except ValueError:
        return
    assert parse_duration(format_duration(duration_ms)) == duration_ms >= 0
