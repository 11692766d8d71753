"""The reference model and the real packages, on the same seeds."""

import pytest
from support import column, long_after

import workbench as wb
from workbench.scenario.catalogue import MONITOR_SCENARIOS

EVERY_OUTAGE = "monitor-transport-dedupe-order-outage"
SEEDED = [
    pytest.param(seed, scenario, marks=() if scenario == EVERY_OUTAGE else pytest.mark.long)
    for seed, scenario in enumerate(MONITOR_SCENARIOS)
]


def both(scenario, seed, policy):
    options = {"duration": "10m", "events_per_second": 1.5, "seed": seed, "late_policy": policy}
    return wb.run(scenario, **options), wb.run(scenario, stack="npm", **options)


@pytest.mark.parametrize("policy", long_after(1, ["flag", "drop", "emit_correction"]))
@pytest.mark.parametrize(("seed", "scenario"), SEEDED)
def test_every_event_has_the_same_fate(seed, scenario, policy):
    model, real = both(scenario, seed, policy)
    fates = "select event_id, fate, copies, order_inputs, late from fates order by all"
    assert real.sql(fates).fetchall() == model.sql(fates).fetchall()
    assert real.passed
    assert real.verdict == model.verdict
    assert column(real, "from fates where late"), "the policy had nothing to decide"


@pytest.mark.parametrize(("seed", "scenario"), SEEDED)
def test_both_stop_at_the_same_late_event(seed, scenario):
    model, real = both(scenario, seed, "fail")
    first_late = "select event_id from order_inputs where late order by position limit 1"
    [late] = column(real, first_late)
    assert column(model, first_late) == [late]
    assert real.verdict == model.verdict
    assert not real.passed
    # The real stream loses the batch that it was filling.
    delivered = "select event_id from fates where copies > 0"
    assert set(column(real, delivered)) <= set(column(model, delivered))
