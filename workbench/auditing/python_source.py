"""Skips that depend on an import, and real sleeps, in Python's syntax tree."""

import ast
import re
from collections.abc import Iterator

from workbench.auditing.text import brief

Function = ast.FunctionDef | ast.AsyncFunctionDef
_SLEEPS = ("time.sleep", "asyncio.sleep", "anyio.sleep", "trio.sleep", "gevent.sleep")
_SKIPS = ("skip", "skipTest", "SkipTest")
_FAKES_TIME = re.compile(
    r"(?:patch|setattr)[^\n]*(?:sleep|[.'\"]time['\"])|(?:virtual|fake|mock|autojump)_?(?:clock|time)|looptime"
    r"|sleepdeprived|mark\.(?:integration|e2e|slow|connected|live|network)",
    re.I,
)


def _called(node: ast.AST) -> str:
    """The last name of what a call calls."""
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _inside(nodes: list[ast.stmt]) -> Iterator[ast.AST]:
    return (inner for node in nodes for inner in ast.walk(node))


def _guards_an_import(node: ast.Try) -> bool:
    return any(
        isinstance(inner, ast.Import | ast.ImportFrom) or _called(inner) in ("import_module", "__import__")
        for inner in _inside(node.body)
    ) and any(
        handler.type is None or re.search("Import|ModuleNotFound|Exception", ast.unparse(handler.type))
        for handler in node.handlers
    )


def import_skips(tree: ast.Module) -> Iterator[tuple[int, str]]:
    nodes = list(ast.walk(tree))
    # Names whose value says whether an import worked.
    flags: set[str] = set()

    def is_flag(condition: ast.AST) -> bool:
        return any(
            getattr(node, "id", None) in flags or _called(node) == "find_spec" for node in ast.walk(condition)
        )

    for node in nodes:
        if isinstance(node, ast.Try) and _guards_an_import(node):
            for inner in _inside([line for handler in node.handlers for line in handler.body] + node.orelse):
                if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                    flags.add(inner.id)
            for inner in _inside([line for handler in node.handlers for line in handler.body]):
                if isinstance(inner, ast.Call) and _called(inner) in _SKIPS:
                    yield inner.lineno, "a skip in place of the import's error"
    for line in tree.body:
        if isinstance(line, ast.Assign) and is_flag(line.value):
            flags.update(target.id for target in line.targets if isinstance(target, ast.Name))
    for node in nodes:
        if isinstance(node, ast.Call):
            conditions = [*node.args[:1], *(word.value for word in node.keywords if word.arg == "condition")]
            if _called(node) == "importorskip" or (
                _called(node) in ("skipif", "skipIf", "skipUnless") and any(map(is_flag, conditions))
            ):
                yield node.lineno, brief(f"{_called(node)}({', '.join(map(ast.unparse, conditions))})")
        elif isinstance(node, ast.If) and is_flag(node.test):
            steps = [getattr(line, "value", None) or getattr(line, "exc", line) for line in node.body]
            if any(_called(step) in _SKIPS for step in steps):
                yield node.lineno, brief(f"a skip if {ast.unparse(node.test)}")


def _imported(tree: ast.Module) -> dict[str, str]:
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    return names


def _own_steps(node: ast.AST) -> Iterator[ast.AST]:
    """An inner function stands in for slow work, and a `while` loop polls; neither is a blind wait."""
    for child in ast.iter_child_nodes(node):
        polls = isinstance(child, ast.While) or (
            isinstance(child, ast.For) and any(isinstance(n, ast.Break | ast.Return) for n in ast.walk(child))
        )
        if not polls and not isinstance(child, Function | ast.Lambda | ast.ClassDef):
            yield child
            yield from _own_steps(child)


def _tests(body: list[ast.stmt], lines: list[str]) -> Iterator[Function]:
    """Tests and their fixtures, except those that fake time or are marked as needing the real thing."""
    for node in body:
        if isinstance(node, Function | ast.ClassDef):
            first = min(part.lineno for part in [node, *node.decorator_list])
            head = "\n".join(lines[first - 1 : node.lineno])
            if isinstance(node, ast.ClassDef):
                yield from () if _FAKES_TIME.search(head) else _tests(node.body, lines)
            elif _FAKES_TIME.search("\n".join(lines[first - 1 : node.end_lineno])):
                continue
            elif re.match(r"(?i)test|(?:async)?(?:setup|teardown)", node.name) or "fixture" in head:
                yield node


def sleeps(tree: ast.Module, text: str) -> Iterator[tuple[int, str]]:
    for_every_test = re.findall(r"^pytestmark\b.*|autouse=True.*(?:\n.+)*", text, re.M)
    if _FAKES_TIME.search("\n".join(for_every_test)):
        return
    names = _imported(tree)
    for test in _tests(tree.body, text.split("\n")):
        for step in _own_steps(test):
            call = step.value if isinstance(step, ast.Expr) else None
            call = call.value if isinstance(call, ast.Await) else call
            if isinstance(call, ast.Call):
                first, dot, rest = ast.unparse(call.func).partition(".")
                only_yields = call.args and getattr(call.args[0], "value", None) == 0
                if names.get(first, first) + dot + rest in _SLEEPS and not only_yields:
                    yield call.lineno, brief(ast.unparse(call))
