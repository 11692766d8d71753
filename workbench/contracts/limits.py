"""Sizes past which contracts refuse their input. docs/limits.md lists them for users."""

MAX_PACT_BYTES = 16 << 20
# The engine's JSON reader stops at 127 levels, and a pact wraps its examples in a few.
MAX_PACT_DEPTH = 100
MAX_LINE_BYTES = 32 << 20
MAX_ROUTING_KEYS = 10_000
