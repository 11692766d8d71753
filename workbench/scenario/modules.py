"""What a name that stands for code means: a file or a module, in Python or in JavaScript."""

import re

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts")
# A scope or a hyphen, neither of which the name of a Python module can have.
_NPM_PACKAGE = re.compile(r"(@|\w+-)[\w.-]+(/[\w.-]+)*")


def is_path(name: str, suffix: str) -> bool:
    """Whether a name that may be built in or importable is meant as a file."""
    return name.lower().endswith(suffix) or (any(slash in name for slash in "/\\") and name[0] != "@")


def is_javascript(name: str) -> bool:
    return name.lower().endswith(_JAVASCRIPT) or (
        bool(_NPM_PACKAGE.fullmatch(name)) and not name.lower().endswith(".py")
    )


def is_code_file(name: str) -> bool:
    return (
        name.lower().endswith(_JAVASCRIPT) and name[0] != "@" if is_javascript(name) else is_path(name, ".py")
    )
