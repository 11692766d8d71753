"""A monitor with a bug that no single fault shows: it discards what comes while both stages are down.

workbench sweep --duration 20m --random-faults 4 --pipeline examples/careless_monitor.py --fail-fast
workbench shrink latest
"""

from workbench import reference


class CarelessMonitor:
    def __init__(self, careful):
        self.careful = careful
        self.pending, self.close = careful.pending, careful.close
        self.down = set()

    def health(self, stage, up):
        (self.down.discard if up else self.down.add)(stage)
        self.careful.health(stage, up)

    def push(self, event):
        if self.down != {"dedupe", "order"}:
            self.careful.push(event)


def monitor(context, to_dedupe, to_order):
    return CarelessMonitor(reference.monitor(context, to_dedupe, to_order))
