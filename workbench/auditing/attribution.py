"""Which file a reported test came from. Runners name it by path, module, class or package, from any folder."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from workbench.auditing.reports import ReportedTest
from workbench.auditing.repository import Repository

_NAMED_BY_CLASS = (".java", ".kt", ".scala", ".groovy", ".cs", ".php", ".rs", ".exs")
# Each file that a name could mean, with the folder that the runner would have been started in.
Candidates = dict[str, str]


def _best(candidates: Candidates, score: Callable[[str], int]) -> Candidates:
    if len(candidates) < 2:
        return candidates
    scores = {path: score(path) for path in candidates}
    top = max(scores.values())
    return {path: root for path, root in candidates.items() if scores[path] == top}


class Attribution:
    def __init__(self, repository: Repository, tests: list[str]) -> None:
        self._repository, self._tests = repository, set(tests)
        self._by_name: dict[str, Candidates] = defaultdict(dict)
        self._by_class: dict[str, Candidates] = defaultdict(dict)
        self._by_function: dict[str, list[str]] = defaultdict(list)
        for path in tests:
            parts = path.split("/")
            for index in range(len(parts)):
                root, tail = "/".join(parts[:index]), "/".join(parts[index:])
                module = posixpath.splitext(tail)[0].replace("/", ".")
                self._by_name[tail][path] = self._by_name[module][path] = root
            if path.endswith(_NAMED_BY_CLASS):
                self._by_class[module.replace("_", "").lower()][path] = ""
            if path.endswith(".go"):
                for name in re.findall(r"^func (Test\w*)", repository.text(path), re.M):
                    self._by_function[name].append(path)

    def files_of(
        self, report: str, tests: list[ReportedTest]
    ) -> Iterator[tuple[list[str], list[ReportedTest]]]:
        """Tests from one file, with that file: none if it is unknown, several if it could be any of them."""
        groups: dict[tuple[str, ...], list[ReportedTest]] = defaultdict(list)
        for test in tests:
            function = test.name.partition("/")[0]
            # pytest names a module that it could not collect in `name`.
            names = (test.file, test.classname or test.name, test.suite)
            groups[(function if function in self._by_function else "", *names)].append(test)
        found = {key: self._candidates(*key) for key in groups}
        votes = Counter(root for candidates in found.values() for root in set(candidates.values()))
        for key, candidates in found.items():
            left = _best(self._by_folder(candidates, votes, report), partial(self._titles_in, groups[key]))
            yield sorted([path for path, root in left.items() if not root] or left), groups[key]

    def _titles_in(self, tests: list[ReportedTest], path: str) -> int:
        text = self._repository.text(path)
        return sum(test.name.rpartition(" > ")[2].partition("[")[0] in text for test in tests[:5])

    def _by_folder(self, candidates: Candidates, votes: Counter[str], report: str) -> Candidates:
        """The folder that explains most of the report wins, and then the one that the report's path names."""
        left = _best(candidates, lambda path: votes[candidates[path]])
        left = _best(left, lambda path: len(root := left[path]) * (f"/{root}/" in f"/{report}"))
        words = re.split(r"[/.]", report)
        return _best(left, lambda path: posixpath.basename(left[path]) in filter(None, words))

    def _candidates(self, function: str, file: str, classname: str, suite: str) -> Candidates:
        if function:
            package = classname.split("/")[::-1]
            return _best(
                dict.fromkeys(self._by_function[function], ""),
                lambda path: _shared(path.split("/")[-2::-1], package),
            )
        # pytest's `file` is where a test is defined, which for an inherited test is not what was collected.
        names = (classname, file) if file.endswith(".py") else (file, classname)
        for name in (*names, suite):
            if name and (found := self._as_path(name) or self._as_module(name)):
                return found
        words = re.split(r"[.\\$+:]+", f"{classname}.{suite}".replace("_", "").lower())
        return next((self._by_class[word] for word in words if word in self._by_class), {})

    def _as_path(self, name: str) -> Candidates:
        name = posixpath.normpath(name.replace("\\", "/"))
        if name in self._by_name:
            return self._by_name[name]
        if not re.match(r"/|\.\./|\w:/", name):
            return {}
        parts = name.split("/")
        tails = ("/".join(parts[index:]) for index in range(len(parts)))
        return next(({tail: ""} for tail in tails if tail in self._tests), {})

    def _as_module(self, name: str) -> Candidates:
        parts = name.partition("$")[0].split(".")[:50]
        # Only class names may be dropped, or tests.api.test_a would pass for a file named tests.py.
        while parts:
            if found := self._by_name.get(".".join(parts)):
                return found
            if not re.match(r"[A-Z_]|test", parts.pop()) or parts == ["tests"]:
                break
        return self._by_name.get("tests", {}) if re.fullmatch(r"tests\.[A-Z]\w*", name) else {}


def _shared(one: list[str], other: list[str]) -> int:
    """How many parts of a folder, from its end, a package's path has. All of them, or it is another package."""
    return len(one) if one == other[: len(one)] else -1
