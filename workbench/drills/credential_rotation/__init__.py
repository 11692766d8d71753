"""With a forced new handshake, nothing is lost and refused logins end within the deadline."""

from workbench.scenario.options import Option

OPTIONS = (
    Option("deadline", "TIME", "contract.recover_within", "By when refusals must end. [10s]"),
    Option("side", "SIDE", "", "Where the secret changes: both, broker or service. [both]"),
)
