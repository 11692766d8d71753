"""The service follows its stated back-off in one chain, resets it, leaks nothing, and stops when told to."""

from workbench.drills import own_option

OPTIONS = (
    own_option("base", "TIME", "The stated first delay, which then doubles. [1s]"),
    own_option("cap", "TIME", "The stated longest delay. [4s]"),
    own_option("jitter", "TIME", "The most that is added to a delay at random. [200ms]"),
    own_option("attempts", "N", "The stated limit of attempts. The outage is made to outlast it."),
)
