"""The drills. Each is one folder:

- `__init__.py`: what it proves, as its docstring, and its `OPTIONS`. It stays light, because `--help` reads it.
- `recipe.py`: a class `Recipe`, with its keys, its load and faults, and what it changes in the system's parts.
- If it needs them: `faults.py`, `checks/*.sql`, and `shared.sql`, `notes.sql` and `gaps.sql`.
"""

from typing import NamedTuple

from workbench.scenario.discovery import drill_module, drill_names
from workbench.scenario.options import Option


class About(NamedTuple):
    proves: str
    # The key of each is where in the scenario it goes. One with no key is used by the drill's recipe.
    options: tuple[Option, ...]


def own_option(name: str, value: str, text: str) -> Option:
    """One that sets a key of `[drill]`."""
    return Option(name, value, f"drill.{name}", text)


WHERE = (
    own_option("vhost", "NAME", "The virtual host. [that of the URL]"),
    own_option(
        "management",
        "URL",
        "The management API, where the variable holds an AMQP URL. [port 15672 of its host]",
    ),
)


def drills() -> dict[str, About]:
    modules = {name: drill_module(name) for name in drill_names()}
    return {name: About(str(one.__doc__), getattr(one, "OPTIONS", ())) for name, one in modules.items()}
