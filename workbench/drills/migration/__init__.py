"""Moving to a quorum queue or to another broker, under load, loses nothing and ends with the drain gate."""

from workbench.drills import own_option
from workbench.drills.drain_gate import LAG

OPTIONS = (
    own_option("to", "WHERE", "quorum, from a classic queue, or broker. [quorum]"),
    own_option("retire", "WHEN", "When the old consumers stop: when_drained or at_once. [when_drained]"),
    own_option("quiet", "TIME", "How long the old queue must then stay quiet. [3s]"),
    LAG,
)
