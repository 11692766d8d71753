"""Stages that cells define, as a module that CI can run without the notebook."""

import ast
import symtable
from collections.abc import Iterable
from contextlib import suppress

from workbench.errors import InputError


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
    definitions = {
        name: index for index, (statement, _) in enumerate(statements) for name in _bound_by(statement)
    }
    names, needed = list(wanted), set()
    if missing := [name for name in names if name not in definitions]:
        raise InputError(
            f"no cell defines `{missing[0]}` at its top level; put it in a file, and choose that"
        )
    while names:
        if (index := definitions.get(names.pop())) is not None and index not in needed:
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
