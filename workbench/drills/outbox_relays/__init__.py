"""Two relays exclude each other, even with a slow database."""

from workbench.scenario.options import Option

OPTIONS = (Option("relays", "N", "outbox.relays", "[2]"),)
