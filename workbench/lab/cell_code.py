"""Stages that cells define, as a module that CI can run without the notebook."""

import ast
import re
import symtable
from collections.abc import Iterable
from contextlib import suppress

from workbench.errors import InputError

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MUTATORS = {"add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "setdefault", "update"}


def module_text(cells: Iterable[str], wanted: Iterable[str]) -> str:
    """The last definition of each wanted name, and of each name that those use, in the order that they ran."""
    statements: list[tuple[ast.stmt, str]] = []
    for cell in cells:
        with suppress(SyntaxError):
            lines = cell.split("\n")
            for statement in ast.parse(cell).body:
                first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
                shares_its_line = statement.col_offset or ";" in lines[(statement.end_lineno or first) - 1]
                text = (
                    ast.unparse(statement)
                    if shares_its_line
                    else "\n".join(lines[first - 1 : statement.end_lineno])
                )
                statements.append((statement, text))
    # For each name: its last definition, and the statements that changed it after that.
    history: dict[str, list[int]] = {}
    for index, (statement, _) in enumerate(statements):
        history |= {
            name: [index]
            for name in _bound_by(statement)
            if name not in _used_by(statement) or isinstance(statement, _DEFINITIONS)
        }
        for name in _changed_by(statement):
            history.setdefault(name, []).append(index)
    names = list(wanted)
    needed: set[int] = set()
    if missing := [name for name in names if name not in history]:
        raise InputError(
            f"no cell defines `{missing[0]}` at its top level; put it in a file, and choose that"
        )
    while names:
        for index in set(history.get(names.pop(), ())) - needed:
            needed.add(index)
            names += _used_by(statements[index][0])
    return "\n\n\n".join(statements[index][1] for index in sorted(needed)) + "\n"


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [statement.name]
        case ast.Import() | ast.ImportFrom():
            return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
        case ast.Assign() | ast.AnnAssign():
            return [
                n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            ]
    return []


def _changed_by(statement: ast.stmt) -> set[str]:
    """By `x[k] = v`, `x += v` or `x.append(v)`, also under `if`, `for`, `try` and `with`."""
    if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr):
        targets: list[ast.AST] = [
            node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store)
        ]
        call = statement.value if isinstance(statement, ast.Expr) else None
        if (
            isinstance(call, ast.Call)
            and isinstance(call.func, ast.Attribute)
            and call.func.attr in _MUTATORS
        ):
            targets.append(call.func)
        return {root[0] for target in targets if (root := re.match(r"\w+", ast.unparse(target)))}
    if isinstance(statement, _DEFINITIONS):
        return set()
    inner = [node for node in ast.walk(statement) if isinstance(node, ast.stmt) and node is not statement]
    return {name for node in inner for name in (*_bound_by(node), *_changed_by(node))}


def _used_by(statement: ast.stmt) -> set[str]:
    """Its global names. A parameter called `run` must not bring in the cell that made a run."""
    tables, names = [symtable.symtable(ast.unparse(statement), "<cell>", "exec")], set()
    while tables:
        table = tables.pop()
        tables += table.get_children()
        names |= {
            symbol.get_name()
            for symbol in table.get_symbols()
            if symbol.is_global() and symbol.is_referenced()
        }
    return names
