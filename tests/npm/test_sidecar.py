import json
import os
import signal
from pathlib import Path

import psutil
import pytest
from in_process import cli
from support import EXAMPLES, column, culprits, fired, small_run, start_cli, wait_for, write

import workbench as wb
from workbench.infra.node import QUALIFIED

TRANSPORT = "@causal-order/transport/testing"


def provider(on_event):
    """The real dedupe and order, with a line of JavaScript that sees the nth event first."""
    return write(
        "provider.mjs",
        f"""
import fs from "node:fs";
import {{ DedupeGateway }} from "@causal-order/dedupe";
import {{ orderEventStream }} from "causal-order";

export default {{
  orderEvents: orderEventStream,
  createDedupeAdapter({{ config, nowProvider }}) {{
    const gateway = new DedupeGateway({{ ...config, nowProvider }});
    let n = 0;
    return {{ filter(event) {{ n++; {on_event}; return gateway.filter(event); }} }};
  }},
}};
""",
    )


def sidecars():
    return [child for child in psutil.Process().children(recursive=True) if "node" in child.name()]


@pytest.mark.long
def test_a_seed_gives_one_digest():
    first, again, other = (
        small_run("monitor-all-outages", stack="npm", seed=seed, events_per_second=2) for seed in (1, 1, 2)
    )
    assert first.verdict == "pass"
    assert first.digest == again.digest != other.digest


def test_evidence_has_the_versions_and_what_the_packages_say_of_themselves():
    run = small_run("monitor-order-outage", stack="npm", events_per_second=2)
    settings = dict(run.sql("from settings").fetchall())
    assert settings["npm.@causal-order/monitor"] == QUALIFIED["@causal-order/monitor"]
    snapshots = {name: json.loads(text) for name, text in run.sql("from snapshots").fetchall()}
    assert {"monitor_operator", "monitor_capacity", "monitor_lifecycle"} <= set(snapshots)
    [(accepted,)] = run.sql("select sum(order_inputs) from fates").fetchall()
    assert snapshots["dedupe_reasons"]["accepted"] == accepted
    assert snapshots["dedupe_reasons"]["duplicate"] > 0


def test_the_projects_own_package_comes_first():
    package = "node_modules/@causal-order/dedupe"
    write(f"{package}/package.json", '{"version": "9.9.9", "type": "module", "main": "index.js"}')
    write(f"{package}/index.js", "export class DedupeGateway { filter() { return true; } }")
    run = small_run(stack="npm", profile="balanced-default")
    assert dict(run.sql("from settings").fetchall())["npm.@causal-order/dedupe"] == "9.9.9"
    assert fired(run) == {"no_repeat"}


def test_a_provider_that_drops_one_event_is_caught():
    dropper = "if (n === 100) fs.writeFileSync('dropped', globalThis.victim = event.id);"
    run = small_run(pipeline=provider(dropper + " if (event.id === globalThis.victim) return false"))
    assert run.verdict == "fail_contract", run.reasons
    assert culprits(run, "no_loss") == [Path("dropped").read_text()]


def test_a_monitor_module_that_loses_its_buffer_is_caught():
    write(
        "monitor.mjs",
        """
import { TransportMonitorAdapter as Real } from "@causal-order/monitor";

export class TransportMonitorAdapter extends Real {
  constructor({ deliverToDedupe, deliverToOrder }, config) {
    const unlessReplayed = (event, context) => (context?.replay ? undefined : deliverToDedupe(event, context));
    super({ deliverToDedupe: unlessReplayed, deliverToOrder }, config);
  }
}
""",
    )
    run = small_run("monitor-order-outage", monitor_module="monitor.mjs", events_per_second=1)
    assert run.verdict == "fail_contract", run.reasons
    assert column(run, "from fates where fate in ('lost', 'stuck') and created_ms between 210000 and 300000")


@pytest.mark.parametrize(
    ("accident", "said"),
    [
        ("throw new RangeError('no room')", "RangeError: no room"),
        ("{ console.error('giving up'); process.exit(7) }", "status 7: giving up"),
        pytest.param("for (;;);", "gave no answer", marks=pytest.mark.long),
    ],
)
def test_an_accident_gives_its_text_and_a_verdict(accident, said):
    write("short.toml", 'stall_after = "8s"')
    run = small_run("short.toml", pipeline=provider(f"if (n === 100) {accident}"))
    assert not run.passed
    assert any(said in reason for reason in run.reasons)
    assert not sidecars()


def test_a_stuck_sidecar_does_not_outlive_a_killed_workbench():
    stuck = provider(
        "fs.writeFileSync('pid.tmp', `${process.pid}`); fs.renameSync('pid.tmp', 'pid'); for (;;);"
    )
    with start_cli("run", "--pipeline", stuck) as workbench:
        wait_for(Path("pid").exists, 240)
        sidecar = psutil.Process(int(Path("pid").read_text()))
        os.kill(workbench.pid, signal.SIGKILL)

    def has_ended():
        try:
            return sidecar.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(has_ended)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--pipeline", "empty.mjs"], "must export a provider with createDedupeAdapter()"),
        (["--adapter", "empty.mjs", "--time-scale", "60"], "must export createHarnessAdapter()"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(arguments, said):
    write("empty.mjs", "")
    done = cli("run", "--duration", "1m", *arguments)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


@pytest.mark.long
def test_the_real_transport_carries_a_run_through_every_outage():
    run = small_run("monitor-all-outages", adapter=TRANSPORT, time_scale=150, events_per_second=2)
    assert run.verdict == "pass", run.reasons
    assert column(run, "select witnessed from faults") == [True] * 3
    assert "npm.@causal-order/monitor" in dict(run.sql("from settings").fetchall())


def run_adapter(on_fifth="", on_stop=""):
    write(
        "adapter.mjs",
        f"""
export function createHarnessAdapter() {{
  let deliver, last;
  return {{
    start() {{}},
    stop() {{ {on_stop} }},
    onEvent: (callback) => void (deliver = callback),
    send(event) {{ if (event.sequence === 5n) {{ {on_fifth} }} deliver((last = event)); }},
  }};
}}
""",
    )
    return wb.run(adapter="adapter.mjs", duration="1m", time_scale=300, node_ids=["a", "b"])


@pytest.mark.parametrize(
    ("bug", "check"),
    [
        ("return", "no_loss"),
        ("event.sequence = '5'", "payload_intact"),
        ("delete event.payload", "payload_intact"),
        ("event.payload.amount = BigInt(event.payload.amount)", "payload_intact"),
    ],
)
def test_an_adapter_that_harms_an_event_is_caught(bug, check):
    run = run_adapter(on_fifth=bug)
    assert run.verdict == "fail_contract"
    assert culprits(run, check) == ["a-000000000005", "b-000000000005"]


def test_a_callback_just_after_stop_is_caught():
    assert fired(run_adapter(on_stop="setImmediate(() => deliver(last))")) == {"stop_barrier"}


def test_a_monitor_may_give_no_promise():
    write(
        "monitor.mjs",
        """
import { TransportMonitorAdapter as Real } from "@causal-order/monitor";

export class TransportMonitorAdapter extends Real {
  ingest(event) { Promise.resolve().then().then().then(() => super.ingest(event)); }
}
""",
    )
    assert (
        small_run("monitor-order-outage", monitor_module="monitor.mjs", events_per_second=1).verdict == "pass"
    )


@pytest.mark.long
def test_the_standard_window_forgets_a_dark_nodes_event():
    assert culprits(wb.run(EXAMPLES / "dark_node_repeat.toml"), "no_repeat") == ["edge-b-000000000558"]
