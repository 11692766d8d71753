import json
import re
from pathlib import Path

import pytest
from support import EXAMPLES, write

from workbench import InputError, load_scenario
from workbench.scenario.catalogue import SCENARIOS
from workbench.scenario.loading import scenario_text
from workbench.scenario.options import OPTIONS
from workbench.scenario.sizing import stage_settings


def spans(scenario):
    return [(w.fault.kind, w.node_id, w.start_ms // 1000, w.end_ms // 1000) for w in scenario.windows()]


@pytest.mark.parametrize("source", [*SCENARIOS, EXAMPLES / "overlapping_faults.toml"])
def test_a_scenario_round_trips_through_its_file(source):
    scenario = load_scenario(source, rejoin=True)
    again = load_scenario(write("deep/er/scenario.toml", scenario_text(scenario, Path("deep/er"))))
    assert again.to_table() == scenario.to_table()


@pytest.mark.parametrize(
    ("duration", "window"), [("20m", (400, 640)), ("8h", (8760, 9480)), ("5m", (100, 220)), ("3m", (60, 120))]
)
def test_the_standard_outage_window(duration, window):
    assert spans(load_scenario("monitor-order-outage", duration=duration)) == [
        ("order_outage", None, *window)
    ]


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("monitor-dedupe-bypass", "monitor-dedupe-outage"),
        ("monitor-recovery-through-dedupe", "monitor-order-outage"),
        ("Monitor_All_Outages", "monitor-transport-dedupe-order-outage"),
    ],
)
def test_aliases_give_the_canonical_name(alias, name):
    assert load_scenario(alias).name == load_scenario(monitor_scenario=alias).name == name


def test_dark_flags():
    scenario = load_scenario(duration="40m", dark_nodes="edge-c, edge-a", dark_duration="1m")
    assert spans(scenario) == [
        ("dark", "edge-c", 600, 660),
        ("dark", "edge-a", 780, 840),
        ("dark", "edge-c", 2100, 2160),
        ("dark", "edge-a", 2280, 2340),
    ]
    assert [w.fault.kind for w in load_scenario("t02").windows()].count("dark") == 19
    assert spans(load_scenario("t02", duration="5m", dark_start_after="2m"))[1] == (
        "dark",
        "edge-b",
        120,
        300,
    )


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_changes_the_scenario(name):
    value = {
        "": True,
        "N": "77",
        "TIME": "5s" if "spike" in name else "1s" if "delay" in name else "17m",
        "0..1": "0.5",
        "A,B": "edge-c,edge-b,edge-a",
        "MODULE": "mine",
        "FILE": write("given.json", "{}"),
        "NAME": {
            "profile": "break-the-wire",
            "monitor_scenario": "monitor-dual-outage",
            "late_policy": "drop",
            "stack": "npm",
        }.get(name, "standard"),
    }[OPTIONS[name].value]
    base = load_scenario("t02", monitor={"enabled": False}, dark_nodes="edge-b,edge-c")
    assert load_scenario(base, **{name: value}).to_table() != base.to_table()


def test_a_file_as_people_save_it():
    clean = 'duration = "20m"\n[order]\nlate_policy = "emit_correction"\n'
    clean += '[[faults]]\nkind = "order_outage"\nat = "90s"\n'
    typed = '\ufeffDuration = "20 Min"\r\n[Order]\r\nlatePolicy = "Emit-Correction"\r\n'
    typed += '[[Faults]]\r\nKind = "Order Outage"\r\nAT = "00:01:30"\r\n'
    assert (
        load_scenario(write("a/s.toml", clean)).to_table()
        == load_scenario(write("b/s.toml", typed)).to_table()
    )
    assert load_scenario("b/s.toml", late_policy="drop").order.late_policy == "drop"


def test_extending_a_built_in():
    scenario = load_scenario(
        write("long.toml", 'extends = "T12"\nduration = "9h"\n[dedupe]\nledger_capacity = 5')
    )
    assert (scenario.name, len(scenario.nodes)) == ("long", 8)
    assert (scenario.dedupe.window_ms, scenario.dedupe.ledger_capacity) == (900_000, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_profile_file_of_the_npm_harness(encoding):
    profile = {
        "nodeWeights": {"edge-A": 2},
        "phaseRates": {"chaosMultiplier": 3},
        "delays": {"steady": {"baseMaxMs": 33}},
    }
    Path("mine.json").write_text(json.dumps(profile), encoding=encoding)
    scenario = load_scenario(profile_file="mine.json")
    assert (scenario.profile.name, scenario.profile.node_weights) == ("mine", {"edge-A": 2})
    assert (scenario.chaotic_rate, scenario.profile.delays.steady.terms()[0]) == (48, (1, 20, 33))


@pytest.mark.parametrize(
    ("config", "window_s", "capacity"),
    [
        ({"preset": "high-latency"}, 480, None),
        ({"preset": "heavy-duplicates"}, 420, None),
        ({"slidingWindowSeconds": 0.5, "maxSlidingWindowSeconds": 900}, 420, None),
        ({"durableIdentityLedgerPath": "C:\\state\\ids.sqlite", "maxDurableIdentities": 9}, 300, 9),
    ],
)
def test_a_dedupe_file_of_the_npm_harness(config, window_s, capacity):
    scenario = load_scenario(
        "monitor-order-outage", duration="20m", dedupe_config=write("d.json", json.dumps(config))
    )
    active = stage_settings(scenario).dedupe
    assert (active.window_ms, active.ledger_capacity) == (window_s * 1000, capacity)


def test_a_dedupe_maximum_must_cover_the_outage_and_three_minutes():
    def settings(maximum):
        return stage_settings(
            load_scenario("monitor-order-outage", duration="20m", dedupe={"max_window": maximum})
        )

    assert settings("420s").dedupe.window_ms == 420_000
    with pytest.raises(InputError, match="6m59s at most, but replay after the 4m order outage needs 7m"):
        settings("419s")


def test_the_derived_window_spans_holds_that_overlap():
    faults = [{"kind": "transport_outage", "at": at, "for": "10m"} for at in ("1m", "9m")]
    scenario = load_scenario(faults=faults, profile="typical-real-world-mesh")
    assert stage_settings(scenario).dedupe.window_ms == (18 * 60 + 60) * 1000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('duraton = "1m"', "s.toml: unknown key 'duraton'; did you mean 'duration'?"),
        ("duration = 20", "s.toml: duration: the duration 20 has no unit"),
        ("seed = true", "seed: expected a number"),
        ("rate = nan", "rate: must be"),
        ("seed = 1\nSeed = 2", "'seed' is given twice"),
        ("[order]\nlate_polcy = 1", "order: unknown key 'late_polcy'; did you mean 'late_policy'?"),
        (
            '[[faults]]\nkind = "order_outag"',
            "faults.1: unknown fault kind 'order_outag'; did you mean 'order_outage'?",
        ),
        ('[[faults]]\nat = "1m"', "a fault needs a `kind`"),
        ('[faults]\nkind = "dark"', "faults: must be a list"),
        ('[[faults]]\nkind = "dark"\nnode = "edge-bb"', "did you mean 'edge-b'?"),
        (
            '[[faults]]\nkind = "order_outage"\nat = "239m"\nfor = "2m"',
            "at 3h59m for 2m lies outside the 4h run",
        ),
        ('duration = "1m"\n[[faults]]\nkind = "order_outage"', "lies outside the 1m run"),
        ('duration = "5m"\n[[faults]]\nkind = "dark"', "dark fault at 10m for 4m lies outside"),
        ('[[faults]]\nkind = "dark"\nfor = "1ms"\nevery = "1ms"', "fault windows is over the limit"),
        ("rate = 5000", "events is over the limit of 50,000,000"),
        (f"nodes = {[str(n) for n in range(1001)]}", "1 to 1,000 nodes"),
        ('nodes = "a,b,a"', "'a' is listed twice"),
        ('profile = "break-the-wires"', "did you mean 'break-the-wire'?"),
        ("[profile.delays.steady]\nbaseMinMs = 500", "base_min_ms is above base_max_ms"),
        ("[dedupe]\npreset = 'standard'\nwindow = '1m'", "either a preset or a window"),
        ("# nothing", "s.toml is empty"),
        ("duration = ", "not valid TOML"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("#" * 2**20 + "\n", "over the limit of 1 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_names_its_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_scenario(write("s.toml", text))
