"""The queues are empty, their consumers have settled, and both stay so through a quiet period."""

from workbench.drills import WHERE, own_option

LAG = own_option(
    "lag", "TIME", "How far the management API may lag; the watch goes on this much longer. [10s]"
)
OPTIONS = (
    own_option("queues", "REGEX", "The queues to watch."),
    own_option("quiet", "TIME", "How long they must stay quiet. [15s]"),
    own_option("within", "TIME", "How long they may take to become quiet. [20s]"),
    own_option("consumers", "N", "How many consumers each must have. [any steady number]"),
    own_option("every", "TIME", "From one sample to the next. [1s]"),
    LAG,
    *WHERE,
)
