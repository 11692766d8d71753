"""The shop in examples/, and its broken variants."""

import pytest
from support import EXAMPLES, service_run
from systems.handlers import expected, fails, passes

from workbench.infra.node import find_node, install_packages
from workbench.scenario.files import read_json

pytestmark = pytest.mark.long
SHOP = EXAMPLES / "shop"
# For each variant, the fault that brings it out, the checks that it fails, and what they say.
VARIANTS = {
    "double_charge": (
        {"kind": "service_kill", "target": "worker", "by": "worker", "after": "commit"},
        ["state_matches"],
        "gives [[125]], and [[100]] in a clean run",
    ),
    "swallowed_database_error": (
        {"kind": "database_error", "by": "worker"},
        ["no_loss", "state_matches"],
        "row db.charges",
    ),
    "swallowed_503": ({"kind": "http_error"}, ["no_loss"], "call hook POST /paid"),
    "skipped_notification": (
        {"kind": "reset", "target": "hook", "by": "notifier", "before": "request"},
        ["no_loss"],
        "call hook POST /paid",
    ),
}
OTHER_FAULTS = {
    "processes": [
        {"kind": "service_kill", "target": "api", "by": "api", "after": "publish"},
        {"kind": "service_stop", "target": "worker", "by": "worker", "before": "ack"},
        {"kind": "service_kill", "target": "notifier", "by": "notifier", "before": "response"},
    ],
    "broker": [
        {"kind": "nack_publish", "by": "api", "before": "publish"},
        {"kind": "drop_publish", "by": "worker", "before": "publish"},
        {"kind": "reset", "by": "notifier", "before": "ack"},
        {"kind": "broker_restart", "for": "100ms", "by": "worker", "after": "deliver"},
    ],
    "dependencies": [
        {"kind": "lose_reply", "target": "db", "by": "api"},
        {"kind": "database_error", "by": "api", "on": "db COMMIT"},
        {"kind": "database_restart", "for": "100ms", "by": "worker", "after": "statement"},
        {"kind": "lose_reply", "target": "hook"},
        {"kind": "http_error", "status": 429},
        {"kind": "http_timeout"},
    ],
}


@pytest.fixture
def run_shop(shared, monkeypatch):
    node = find_node()
    packages = install_packages(node, read_json(SHOP / "package.json")["dependencies"])
    monkeypatch.setenv("PATH", node.environment["PATH"])
    monkeypatch.setenv("NODE_PATH", str(packages / "node_modules"))

    def run(name, faults, within):
        options = {"load": {"messages": 3 * len(faults) + 3}, "contract": {"recover_within": within}}
        return service_run(shared, faults, SHOP / f"{name}.toml", duration=None, **options)

    return run


def test_the_shop_survives_what_breaks_its_variants(run_shop):
    run = passes(run_shop("shop", [fault for fault, _, _ in VARIANTS.values()], "30s"))
    assert expected(run).keys() >= {"call hook POST /paid", "row db.charges", "row db.orders"}
    assert run.checks["state_matches"].status == "held"


@pytest.mark.parametrize("kind", OTHER_FAULTS)
def test_the_shop_survives_other_faults(run_shop, kind):
    passes(run_shop("shop", OTHER_FAULTS[kind], "30s"))


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_fails(run_shop, name):
    fault, checks, words = VARIANTS[name]
    assert words in fails(run_shop(name, [fault], "6s"), *checks)
