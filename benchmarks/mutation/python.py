"""Small wrong edits of Python functions, found from their syntax trees."""

import ast
import re
from itertools import accumulate
from typing import get_args

from mutation import sql
from workbench.judge.results import CheckStatus, Verdict

_COMPARISONS = {
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.Is: [ast.IsNot],
    ast.In: [ast.NotIn],
}
# Each of these words is mistaken for the others of its kind.
_VOCABULARIES = (get_args(Verdict), get_args(CheckStatus), ("violation", "doubt", "excused"))


def edits(text, functions):
    """As `sql.edits`, within these functions. The text must be ASCII, because the tree counts bytes."""
    lines = [0, *accumulate(map(len, text.splitlines(keepends=True)))]
    found = set()

    def span(node):
        return lines[node.lineno - 1] + node.col_offset, lines[node.end_lineno - 1] + node.end_col_offset

    for function in ast.walk(ast.parse(text)):
        if isinstance(function, ast.FunctionDef) and function.name in functions:
            for statement in function.body:
                found |= {(*span(node), new) for node, new in _in_tree(statement)}
    return sorted(found)


def query_edits(text):
    """Of the SELECTs that are written in triple quotes."""
    return [
        (query.start(1) + start, query.start(1) + end, new)
        for query in re.finditer(r'f"""(\s*select\b.*?)"""', text, re.S)
        for start, end, new in sql.edits(query[1])
    ]


def _in_tree(node):
    yield from _of_node(node)
    # Python 3.11 gives no positions inside an f-string.
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _in_tree(child)


def _of_node(node):
    match node:
        case ast.Compare(left, [operator], comparators):
            for other in _COMPARISONS.get(type(operator), []):
                yield node, ast.unparse(ast.Compare(left, [other()], comparators))
        case ast.BoolOp(operator, values):
            yield (
                node,
                ast.unparse(ast.BoolOp(ast.Or() if isinstance(operator, ast.And) else ast.And(), values)),
            )
            for value in values:
                yield node, f"({ast.unparse(value)})"
        case ast.UnaryOp(ast.Not(), operand):
            yield node, ast.unparse(operand)
        case ast.If(test) | ast.IfExp(test) | ast.comprehension(ifs=[test]):
            for outcome in ("and False", "or True"):
                yield test, f"({ast.unparse(test)}) {outcome}"
        case ast.Tuple([ast.Constant(str()), *_] as items) if all(isinstance(i, ast.Constant) for i in items):
            for item in items:
                yield node, ast.unparse(ast.Tuple([other for other in items if other is not item]))
        case ast.Constant(bool(value)):
            yield node, repr(not value)
        case ast.Constant(int(value)):
            yield from ((node, repr(value + step)) for step in (1, -1))
        case ast.Constant(str(value)):
            words = next((words for words in _VOCABULARIES if value in words), ())
            yield from ((node, repr(word)) for word in words if word != value)
