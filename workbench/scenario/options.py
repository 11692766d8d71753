"""The options that override a scenario: flags of the command, and keyword arguments in Python.

This module imports nothing heavy, because `workbench --help` reads it.
"""

from typing import NamedTuple


class Option(NamedTuple):
    name: str
    value: str  # What the help shows after the flag; empty for a switch.
    key: str  # The scenario key that it sets; empty where loading.py does more than that.
    help: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


_ROWS = (
    ("seed", "N", "seed", "Seed of the workload. [1]"),
    ("duration", "TIME", "duration", "Length of the load, such as 20m. [4h]"),
    ("pipeline", "MODULE", "pipeline", "Your stages: a Python file or module, or a JavaScript provider."),
    ("adapter", "MODULE", "adapter", "Your transport, in Python or JavaScript."),
    ("stack", "NAME", "stack", "Who plays the other stages: model, or npm for the real packages. [model]"),
    (
        "broker",
        "NAME",
        "broker",
        "For a service: local[:VERSION], cluster[:VERSION], docker[:IMAGE] or env:NAME. [local]",
    ),
    ("check", "FILE", "", "A check of your own: a .sql file, or a folder of them. May be repeated."),
    ("time_scale", "N", "time_scale", "Use the wall clock, N times faster than life. [virtual clock]"),
    ("profile", "NAME", "", "Built-in workload profile. [balanced-default]"),
    ("profile_file", "FILE", "", "Workload profile as JSON."),
    ("node_ids", "A,B", "nodes", "The nodes. [edge-a,edge-b,edge-c]"),
    ("events_per_second", "N", "rate", "Steady rate over all nodes. [the profile's]"),
    ("chaos_multiplier", "N", "chaos_multiplier", "Rise of the rate in the chaotic phase. [the profile's]"),
    ("steady_for", "TIME", "steady_for", "Length of the steady phase."),
    ("steady_ratio", "0..1", "steady_ratio", "The steady phase as a share of the run. [0.3]"),
    ("max_tail_drain", "TIME", "max_tail_drain", "How long after the load delayed sends may go on. [5m]"),
    ("monitor", "", "monitor.enabled", "Put the monitor between transport and dedupe."),
    ("monitor_scenario", "NAME", "", "Take the faults of this monitor scenario."),
    ("monitor_module", "MODULE", "monitor.module", "Your monitor, in Python or JavaScript."),
    ("monitor_replay_batch", "N", "monitor.replay_batch", "Events in one replay batch. [50]"),
    ("monitor_db", "FILE", "monitor.database", "Passed to your monitor; the model buffers in memory."),
    ("dedupe_preset", "NAME", "", "standard, heavy-duplicates, high-latency or cross-node-busy. [derived]"),
    ("dedupe_config", "FILE", "", "Dedupe settings as JSON."),
    ("late_policy", "NAME", "order.late_policy", "flag, drop, emit_correction or fail. [flag]"),
    ("max_late_arrival_ms", "N", "order.late_after", "The late window, in milliseconds. [60000]"),
    ("batch_size", "N", "order.batch_size", "Passed to your order stage; the model holds no batch. [200]"),
    ("strict", "", "order.strict", "The order stage raises on a malformed event."),
    ("disallow_unknown_order", "", "", "The order stage raises on an event with no usable clock."),
    ("dark_nodes", "A,B", "", "Nodes that go dark again and again."),
    ("dark_interval", "TIME", "dark.every", "From one dark window to the next. [25m]"),
    ("dark_duration", "TIME", "dark.for", "Length of a dark window. [4m]"),
    ("dark_start_after", "TIME", "", "Start of the first dark window. [10m]"),
    ("dark_stagger", "TIME", "", "Offset from one dark node to the next. [3m]"),
    ("rejoin", "", "", "Pace what a dark node catches up on when it returns."),
    ("recovery_window", "TIME", "rejoin.window", "How long that pacing lasts. [6m]"),
    ("recovery_rate_per_second", "N", "rejoin.rate", "Catch-up sends a second. [4]"),
    ("recovery_burst_size", "N", "rejoin.burst", "Catch-up sends allowed at once. [24]"),
    ("jitter_nodes", "A,B", "", "Nodes whose sends are delayed further."),
    ("jitter_extra_delay_min", "TIME", "jitter.delay_min", "Least extra delay. [75ms]"),
    ("jitter_extra_delay_max", "TIME", "jitter.delay_max", "Greatest extra delay. [1200ms]"),
    ("jitter_spike_chance", "0..1", "jitter.spike_chance", "Chance of a spike on top. [0.08]"),
    ("jitter_spike_min", "TIME", "jitter.spike_min", "Shortest spike. [3s]"),
    ("jitter_spike_max", "TIME", "jitter.spike_max", "Longest spike. [12s]"),
    (
        "adapter_max_in_flight_sends_per_peer",
        "N",
        "transport.max_in_flight_per_node",
        "Unconfirmed sends that the transport accepts from one node.",
    ),
    ("report_every", "TIME", "report_every", "Scenario time between samples of the gauges. [30s]"),
    ("sample_limit", "N", "sample_limit", "Counterexamples that the summary keeps for each check. [20]"),
)
OPTIONS = {row[0]: Option(*row) for row in _ROWS}
