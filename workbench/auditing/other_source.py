"""Skips that depend on an import, and real sleeps, by pattern, in languages other than Python."""

import re
from collections.abc import Iterator

from workbench.auditing.text import blanked, brief, line_at

_LOAD = r"\b(?:import|require|require\.resolve)\s*\("
_TRY = re.compile(r"\btry\s*\{([\s\S]{0,2000}?)\}\s*catch\b[^{]{0,80}\{([^}]{0,1000})")
_ASSIGNED = re.compile(r"(\{[^{}]{0,300}\}|(?<![\w$])[\w$]++)\s*(?::[^=;\n]{0,80})?=(?![=>])([^;\n]*)")
_GUARD = re.compile(
    r"\b(?:skipIf|runIf)\s*\(([^)]{0,200})\)"
    r"|(?<![\w$])([\w$]++[^?\n=(]{0,40})\?\s*(?:describe|it|test)(?:\.skip|\s*:\s*\w+\.skip)"
    r"|\bif\s*\(([^)]{0,200})\)\s*\{?\s*(?:return\s+)?\w+\.skip\("
)
# Those whose ways to sleep are below.
LANGUAGES = re.compile(r"\.(?:[cm]?[jt]sx?|go|java|kt|scala|groovy|cs|php|rb|exs|rs|sh|bash|bats)$")
_SLEEP = re.compile(
    r"\bawait\s+new Promise\b[^;]{0,60}?\bsetTimeout\(\s*\w+\s*,\s*(?!0\s*\))[^)\s][^)]{0,40}\)\)?"
    r"|(?:\bawait\s+(?:sleep|delay|wait|setTimeout|Task\.Delay)|\b(?:time\.Sleep|Thread\.[sS]leep"
    r"|TimeUnit\.\w+\.sleep|thread::sleep|Process\.sleep))\((?!0\))[^)\n]{1,60}\)"
    r"|^[ \t]*u?sleep[ (](?!0\)?;?$)\d[\d_.]*\)?",
    re.M,
)
_FAKES_TIME = re.compile(r"useFakeTimers|useRealTimers|timers\.enable|fakeAsync|synctest\.")
_LOOP = re.compile(r"\s*(?:while\b|do\b|for\s*(?:\{|\(;;)|until\b|loop\b)")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w$]+", text))


def import_skips(path: str, text: str) -> Iterator[tuple[int, str]]:
    code = blanked(path, text, strings=True)
    flags: set[str] = set()
    for block in _TRY.finditer(code):
        if re.search(_LOAD, block[1]):
            flags.update(word for name, _ in _ASSIGNED.findall(block[0]) for word in _words(name))
            if re.search(r"\.skip\(", block[2]):
                yield line_at(code, block.start(2)), "a skip in place of the import's error"
    for name, value in _ASSIGNED.findall(code):
        if flags & _words(value) or (re.search(_LOAD, value) and ".catch" in value):
            flags |= _words(name)
    for guard in _GUARD.finditer(code):
        if flags & _words(guard[1] or guard[2] or guard[3] or ""):
            yield line_at(code, guard.start()), brief(text[guard.start() : guard.end()])


def _polls(before: list[str]) -> bool:
    """Whether the block around the last of these lines is a loop that waits for a condition."""
    *above, line = before
    depth = len(line) - len(line.lstrip())
    around = next((up for up in reversed(above) if up.strip() and len(up) - len(up.lstrip()) < depth), "")
    return bool(_LOOP.match(line) or _LOOP.match(around))


def sleeps(path: str, text: str) -> Iterator[tuple[int, str]]:
    code = blanked(path, text, strings=True)
    fakes = [found for found in _FAKES_TIME.finditer(code) if found[0] != "useRealTimers"]
    for sleep in _SLEEP.finditer(code):
        if fakes and fakes[0].start() < sleep.start():
            return
        if not _polls(code[max(0, sleep.start() - 2000) : sleep.start() + 1].split("\n")):
            yield line_at(code, sleep.start()), brief(text[sleep.start() : sleep.end()])
