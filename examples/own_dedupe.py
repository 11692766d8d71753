"""A dedupe stage of your own. It remembers each id for as long as the scenario needs.

workbench run monitor-order-outage --duration 20m --pipeline examples/own_dedupe.py
"""


class Dedupe:
    def __init__(self, context, emit):
        self.clock = context.clock
        self.window_ms = context.settings.dedupe.window_ms
        self.emit = emit
        self.seen = set()

    def push(self, event):
        if event.id not in self.seen:
            self.seen.add(event.id)
            self.clock.call_later(self.window_ms, self.seen.discard, event.id)
            self.emit(event)

    def close(self):
        self.seen.clear()


def dedupe(context, emit):
    return Dedupe(context, emit)
