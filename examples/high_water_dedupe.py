"""A tempting dedupe stage that is wrong: it keeps only the highest sequence of each node.

It passes while every node's events arrive in order, and loses each event that is overtaken.

workbench run --duration 20m --profile transport-sanity-mesh --pipeline examples/high_water_dedupe.py
workbench run monitor-order-outage --duration 20m --pipeline examples/high_water_dedupe.py
"""


class HighWater:
    def __init__(self, emit):
        self.emit = emit
        self.highest = {}

    def push(self, event):
        if event.sequence > self.highest.get(event.node_id, 0):
            self.highest[event.node_id] = event.sequence
            self.emit(event)

    def close(self):
        pass


def dedupe(context, emit):
    return HighWater(emit)
