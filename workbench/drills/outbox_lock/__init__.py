"""Another service's relay, with its own lock id, does not starve this one."""

from workbench.scenario.options import Option

OPTIONS = (Option("neighbour_lock_id", "N", "", "The advisory lock that the other service takes. [900002]"),)
