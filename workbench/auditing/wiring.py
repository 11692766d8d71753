"""Drill scripts that no workflow reaches."""

import posixpath
import re
from collections.abc import Collection

from workbench.auditing.kinds import Outcome
from workbench.auditing.repository import Repository
from workbench.auditing.shell import Command, does_work, quoted_paths
from workbench.auditing.text import blanked, matches
from workbench.judge.findings import Found

_DRILL = re.compile(
    r"(?:^|/)(?:scripts?|bin|tools|ops|hack)/(?:.*/)?(?:drills?|chaos)/[^/]*\.(?:py|[cm]?[jt]s|rb)$"
    r"|(?<![a-z])drills?(?![a-z]).*\.(?:sh|bash|ps1)$"
)
_HELPER = re.compile(r"/(?:_[^/]*|lib/.*|(?:lib|common|utils?|helpers?)\.\w+)$|[._-](?:test|spec)\.\w+$")
_WORD = re.compile(r"[\w.*/-]+")


def _mentions(words: set[str], path: str) -> bool:
    """By any tail of its path, as a module, or by a glob for its folder."""
    parts = path.split("/")
    tails = {"/".join(parts[index:]) for index in range(len(parts))}
    module = posixpath.splitext(path)[0].replace("/", ".")
    return any(
        word in tails
        or word == module
        or word.endswith(f"/{path}")
        or ("/" in word and matches(path, (word,)))
        for word in words
        if parts[-1] in word or word == module or "*" in word
    )


def audit_wiring(
    repository: Repository, tests: list[str], reached: Collection[Command], globs: tuple[str, ...]
) -> Outcome:
    not_drills = set(tests)
    drills = [
        path
        for path in repository.paths
        if matches(path, globs)
        or (_DRILL.search(path) and not _HELPER.search(path) and path not in not_drills)
    ]
    texts = [
        command.text for command in reached if does_work(command.text) or command.text.startswith("for ")
    ]
    left = drills
    # Shell scripts are followed already. A drill in another language may start a further one.
    while texts and left:
        words = {word.lstrip("./") for text in texts for word in _WORD.findall(text) + quoted_paths(text)}
        wired = [path for path in left if _mentions(words, path)]
        left = [path for path in left if path not in wired]
        texts = [
            blanked(path, repository.text(path)) for path in wired if not path.endswith((".sh", ".bash"))
        ]
    computed = [
        c.text for c in reached if re.search(r"(?:drills?|chaos)/[\w-]*\$", c.text) and does_work(c.text)
    ]
    findings = [
        Found("unwired_script", path, "cannot tell: a workflow runs a drill by a computed name", 1, "note")
        if computed
        else Found("unwired_script", path, "no workflow reaches this drill", 1)
        for path in left
    ]
    return Outcome(findings, {"unwired_script": 0 if computed and left else len(drills)}, {})
