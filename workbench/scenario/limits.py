"""Sizes past which input is refused. docs/scenarios.md lists them for users."""

MAX_EVENTS = 50_000_000
MAX_NODES = 1_000
MAX_RATE = 100_000
MAX_FAULT_WINDOWS = 10_000
MAX_GAUGE_SAMPLES = 200_000
MAX_DURATION_MS = 366 * 86_400_000
MAX_FILE_BYTES = 1 << 20
