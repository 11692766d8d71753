"""The declared topology matches a broker with history, can be declared there, and loses no dead letter."""

from workbench.drills import WHERE, own_option

OPTIONS = (
    own_option(
        "declared", "PATH,...", "definitions.json, rabbitmq.com/v1beta1 manifests, or folders of them."
    ),
    own_option("history", "PATH,...", "The same, loaded into a private broker, in place of a live one."),
    own_option("names", "REGEX", "Of what is not declared, only these names count as drift. [all]"),
    own_option(
        "user", "NAME", "Whose permissions must allow the declarations. [the only user that is declared]"
    ),
    *WHERE,
)
