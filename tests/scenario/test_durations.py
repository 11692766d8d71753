from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench import InputError
from workbench.scenario.durations import format_duration, parse_duration
from workbench.scenario.limits import MAX_DURATION_MS


@pytest.mark.parametrize(
    "text",
    [
        "90m",
        "1.5h",
        "1h30m",
        " 1 H 30 Min ",
        "90\u00a0minutes",
        "5400s",
        "PT1H30M",
        "01:30:00",
        timedelta(hours=1.5),
    ],
)
def test_spellings(text):
    assert parse_duration(text) == 5_400_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (20, "no unit"),
        ("1.5", "no unit"),
        ("1,5h", "not a duration"),
        ("-5s", "not a duration"),
        ("5:00", "not a"),
        ("3 months", "not a"),
        ("999d", "limit"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_duration(text)


@given(st.integers(0, MAX_DURATION_MS))
def test_round_trip(duration_ms):
    assert parse_duration(format_duration(duration_ms)) == duration_ms


@given(st.text("0123456789.:, -hmsdptPT"))
def test_any_text_is_read_or_refused(text):
    try:
        duration_ms = parse_duration(text)
    except InputError as error:
        duration_ms = 0
        assert text.strip().lower() in str(error).lower()
    assert 0 <= duration_ms <= MAX_DURATION_MS
