"""Replicas with prefetch 1, replaced one by one, give one effect for each event."""

from workbench.scenario.options import Option

OPTIONS = (Option("replicas", "N", "service.replicas", "[3]"),)
