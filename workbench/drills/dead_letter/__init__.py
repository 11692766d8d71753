"""Under a backlog, a full dead-letter queue, a memory alarm and a leader change, no rejected message is lost."""

from workbench.scenario.options import Option

OPTIONS = (
    Option(
        "strategy",
        "NAME",
        "service.input.dead_letter_strategy",
        "at-least-once or at-most-once. [at-least-once]",
    ),
    Option("overflow", "NAME", "", "What the full queue does: reject-publish or drop-head. [reject-publish]"),
)
