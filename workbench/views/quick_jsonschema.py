"""Import this before Altair or nbformat, which import jsonschema.

jsonschema imports rfc3987_syntax, which JupyterLab installs, and which takes over a second to compile its grammars.
No chart or notebook has an IRI to check, so here that waits until something does.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

_GRAMMARS = "rfc3987_syntax"


def _is_valid_syntax(term: str, value: str) -> bool:
    return bool(import_module(_GRAMMARS).is_valid_syntax(term, value))


def _import_without_the_grammars() -> None:
    """The stand-in is gone afterwards, so anyone else who imports the grammars gets the real ones."""
    stand_in = sys.modules[_GRAMMARS] = ModuleType(_GRAMMARS)
    vars(stand_in)["is_valid_syntax"] = _is_valid_syntax
    try:
        import_module("jsonschema")
    finally:
        del sys.modules[_GRAMMARS]


if _GRAMMARS not in sys.modules and find_spec(_GRAMMARS):
    _import_without_the_grammars()
