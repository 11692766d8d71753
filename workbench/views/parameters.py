"""Checking and converting notebook parameters, which papermill would take on trust."""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

from workbench.errors import InputError, unknown
from workbench.secrets.shapes import secrets_in_setting

_TYPES = {kind.__name__: kind for kind in (str, bool, int, float, dict, list)}


def declared_parameters(notebook: Any) -> dict[str, type | None]:
    """The names in the cell tagged `parameters`, each with the type of its annotation or its default."""
    declared: dict[str, type | None] = {}
    for cell in notebook.cells:
        if cell.cell_type == "code" and "parameters" in cell.metadata.get("tags", ()):
            try:
                statements = ast.parse(cell.source).body
            except SyntaxError as error:
                raise InputError(f"the notebook's parameters cell is not plain Python: {error}") from None
            for statement in statements:
                if isinstance(statement, ast.AnnAssign):
                    words = re.findall(r"\w+", ast.unparse(statement.annotation))
                    declared[ast.unparse(statement.target)] = next(
                        (_TYPES[w] for w in words if w in _TYPES), None
                    )
                elif isinstance(statement, ast.Assign):
                    declared |= dict.fromkeys(map(ast.unparse, statement.targets), _type_of(statement.value))
    return declared


def _type_of(default: ast.expr) -> type | None:
    try:
        return _TYPES.get(type(ast.literal_eval(default)).__name__)
    except (ValueError, TypeError):
        return None


def convert(given: Mapping[str, str], declared: Mapping[str, type | None]) -> dict[str, Any]:
    """Text stays text where the notebook expects text, so `007` is not 7, and `false` is not true."""
    parameters = {}
    for spelling, text in given.items():
        name = spelling.replace("-", "_")
        if name not in declared:
            raise unknown("parameter", spelling, declared)
        if any(secrets_in_setting(name, text)):
            raise InputError(
                f"-p {name} holds a password or a token, which the notebook would keep; use the environment"
            )
        parameters[name] = _value(name, text, declared[name])
    return parameters


def _value(name: str, text: str, kind: type | None) -> Any:
    if kind is str:
        return text
    try:
        if kind in (int, float):
            return kind(text)
        value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        if kind is None or isinstance(value, kind):
            return value
    except (ValueError, RecursionError):
        if kind is None:
            return text
    wanted = {bool: "true or false", int: "a whole number", float: "a number", dict: "a JSON object"}
    raise InputError(f"-p {name} must be {wanted.get(kind, 'a JSON list')}, not {text!r}")
