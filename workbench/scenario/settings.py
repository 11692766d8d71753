"""Settings of the stages, and the contract that a run is judged by."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from workbench.errors import InputError
from workbench.scenario.files import read_json
from workbench.scenario.limits import MAX_COUNTED_MESSAGES
from workbench.scenario.validation import Count, Duration, Length, Positive, Table, one_of, validate

LatePolicy = Literal["flag", "drop", "emit_correction", "fail"]

# Window and maximum, in seconds.
DEDUPE_PRESETS = {
    "standard": (180, 300),
    "heavy-duplicates": (300, 600),
    "high-latency": (480, 900),
    "cross-node-busy": (240, 480),
}
Preset = Annotated[str, one_of("dedupe preset", DEDUPE_PRESETS)]


class TransportSettings(Table):
    max_in_flight_per_node: Count | None = None


class MonitorSettings(Table):
    """Rates are events a second. Those left out are derived from the load."""

    enabled: bool | None = None
    module: str | None = None
    capacity: Count = 1_000_000
    bypass_rate: Positive | None = None
    replay_rate: Positive | None = None
    replay_batch: Count = 50
    retry_after_ms: Length = 5_000
    database: str | None = None


class DedupeSettings(Table):
    """With neither a preset nor a window, the window is derived from the scenario."""

    preset: Preset | None = None
    window_ms: Length | None = None
    max_window_ms: Length | None = None
    cleanup: bool = True
    cleanup_every_ms: Length = 30_000
    ledger_capacity: Count | None = None
    ledger_path: str | None = None

    @model_validator(mode="after")
    def _one_way_to_size(self) -> Self:
        if self.preset and (self.window_ms or self.max_window_ms):
            raise InputError("give either a preset or a window, not both")
        if self.window_ms and self.max_window_ms:
            self._require_order("window_ms", "max_window_ms")
        return self

    def configured_ms(self) -> tuple[int | None, int | None]:
        """The window and its maximum. A window given alone is its own maximum."""
        if self.preset:
            window_s, maximum_s = DEDUPE_PRESETS[self.preset]
            return window_s * 1_000, maximum_s * 1_000
        return self.window_ms, self.max_window_ms or self.window_ms


class OrderSettings(Table):
    late_after_ms: Duration = 60_000
    late_policy: Annotated[LatePolicy, one_of("late policy", get_args(LatePolicy))] = "flag"
    batch_size: Count = 200
    strict: bool = False
    allow_unknown_order: bool = True


class Rejoin(Table):
    """Paces what a dark node has to catch up on when it returns."""

    window_ms: Length = 360_000
    rate: Positive = 4
    burst: Count = 24


class CountedLoad(Table):
    """So many messages, in place of a rate and a duration. They are shared out between the faults, which take turns."""

    messages: Annotated[Count, Field(le=MAX_COUNTED_MESSAGES)]
    # How many may be unfinished at a time. By default, all.
    at_once: Count | None = None
    reversed: bool = False


class Contract(Table):
    recover_within_ms: Length | None = None
    shutdown_within_ms: Length = 300_000
    # Off, a load that the subject cannot take in real time waits its turn, and the run is still valid.
    real_time: bool = True
    # The rest are for services. A pipeline has dedupe, so a repeat that it was sent excuses nothing.
    # Unless it is set, a fault excuses a repeated message, call or line, and never a repeated row.
    duplicates: Annotated[str, one_of("duplicates rule", ("after_faults", "never"))] | None = None
    crashes: Annotated[str, one_of("crashes rule", ("after_faults", "never"))] = "after_faults"
    max_deliveries: Count | None = None
    publish_within_ms: Length = 30_000
    ordered: bool = False
    # By the name of a cause that a suite finds, why it is to be lived with.
    accept: dict[str, Annotated[str, Field(min_length=1)]] | None = None


class _HarnessDedupeFile(Table):
    preset: Preset | None = None
    sliding_window_seconds: Positive | None = None
    max_sliding_window_seconds: Positive | None = None
    auto_cleanup: bool = True
    auto_cleanup_interval_seconds: Positive = 30
    durable_identity_ledger_path: str | None = None
    max_durable_identities: Count | None = None


def read_dedupe_config(path: Path) -> dict[str, Any]:
    """The `[dedupe]` table that a JSON file of the npm harness stands for."""
    given = validate(_HarnessDedupeFile, read_json(path), str(path))
    if given.durable_identity_ledger_path and not given.max_durable_identities:
        raise InputError(f"{path}: durableIdentityLedgerPath needs maxDurableIdentities")
    window_s, maximum_s = given.sliding_window_seconds, given.max_sliding_window_seconds
    table = {
        # As in the harness, a file that names no size means the standard preset.
        "preset": given.preset or (None if window_s or maximum_s else "standard"),
        "window": window_s and f"{window_s:f}s",
        "max_window": maximum_s and f"{maximum_s:f}s",
        "cleanup": given.auto_cleanup,
        "cleanup_every": f"{given.auto_cleanup_interval_seconds:f}s",
        "ledger_capacity": given.max_durable_identities,
        "ledger_path": given.durable_identity_ledger_path,
    }
    return validate(DedupeSettings, table, str(path)).to_table()
