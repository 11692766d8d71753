"""Whether two runs of an application can get in each other's way."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

from workbench.explore.stored_run import StoredRun
from workbench.scenario.model import Scenario
from workbench.scenario.service import choose_broker

_MAX_FILES = 20_000
_NO_STATE = ("node_modules", "__pycache__", "runs", "venv", "site-packages", "logs")
_OF_TOOLS = re.compile(
    r"\.(git|hg|venv|env|tox|nox|idea|vscode|gradle|hypothesis|ipynb_checkpoints|(\w+_)?cache)"
)
_SERVER_SOCKET = re.compile(r"\.s\.PGSQL\.|mysql|maria|redis|valkey|mongo|memcache")
_LOGS = (".log", ".out", ".pid", ".pyc", ".ipynb")
_OF_ANOTHER_RUN = """
    from steps
    where event_key < 0 and regexp_full_match(event_id, 'input-[0-9a-f]{6}-[0-9]{12}')
        and (link is not null or address <> '') and not starts_with(address, 'line ')
    limit 1
"""


def shared_by_its_file(scenario: Scenario) -> str | None:
    """What the scenario itself gives every run."""
    service = scenario.service
    assert service
    if choose_broker(scenario.broker, False).kind == "env":
        return "they would share your own broker"
    if service.output.sql and not scenario.outbox:
        return "they would share the database of `output.sql`"
    if (
        service.input.url
        and "{" not in service.input.url.partition("//")[2].partition("/")[0] + service.input.url[0]
    ):
        return "the application's port is fixed; give it `{port}`"
    for name, dependency in (scenario.dependencies or {}).items():
        if getattr(dependency, "url", None):
            return f"they would share your own server, {name}"
    return None


class Footprint:
    """What the processes of some runs, all under way at once, touch besides what the workbench gave each."""

    def __init__(self, scenario: Scenario, output_dir: Path) -> None:
        assert scenario.service
        self._folders = {Path(service.folder) for service in scenario.all_services.values()}
        # Its lines have ids, which differ from run to run.
        own = [Path(scenario.service.folder, name) for name in [scenario.service.output.file] if name]
        self._ignored = {path.resolve() for path in (output_dir, *own)}
        self._before = dict(self._files())
        self._writers: dict[str, set[str]] = defaultdict(set)
        self._sockets, self._sockets_used = _server_sockets(), set[str]()
        self._listened: set[int] = set()
        self._reached: set[tuple[str, int]] = set()
        # The most that the processes of one run have used.
        self.memory_bytes = 0

    def look(self) -> None:
        """Call this again and again while they run."""
        me, memory = psutil.Process(), defaultdict[str, int](int)
        for process in me.children(recursive=True):
            with suppress(psutil.Error):
                if run := process.environ().get("WORKBENCH_AMQP_URL", "").rpartition("/")[2]:
                    memory[run] += process.memory_info().rss
                    links = process.net_connections("tcp")
                    self._listened |= {one.laddr[1] for one in links if one.status == psutil.CONN_LISTEN}
                    self._reached |= {
                        (one.raddr[0], one.raddr[1])
                        for one in links
                        if one.raddr and one.laddr[1] not in self._listened
                    }
                    for file in process.open_files():
                        if getattr(file, "mode", "w") != "r" and self._may_hold_state(Path(file.path)):
                            self._writers[file.path].add(run)
        self.memory_bytes = max([self.memory_bytes, *memory.values()])
        self._sockets_used |= {
            path for path, count in _server_sockets().items() if count > self._sockets[path]
        }
        if memory:
            self._listened |= _listening(me)

    def what_is_shared(self, runs: list[StoredRun]) -> str | None:
        if path := next((path for path, writers in self._writers.items() if len(writers) > 1), None):
            return f"they would share the file {path}"
        if path := next(
            (str(path) for path, stamp in self._files() if self._before.get(path) != stamp), None
        ):
            return f"the application writes {path}"
        if strangers := sorted(
            f"{host}:{port}" for host, port in self._reached if port not in self._listened
        ):
            return f"the application uses a server of its own, at {strangers[0]}"
        if self._sockets_used:
            return f"the application uses a server of its own, at {min(self._sockets_used)}"
        if any(run.rows(_OF_ANOTHER_RUN) for run in runs):
            return "one clean run saw the messages of the other"
        return None

    def _may_hold_state(self, path: Path) -> bool:
        return path.suffix not in _LOGS and not self._ignored.intersection([path, *path.parents])

    def _files(self) -> Iterator[tuple[Path, int]]:
        for path in islice((path for folder in self._folders for path in self._walk(folder)), _MAX_FILES):
            with suppress(OSError):
                yield path, path.stat().st_mtime_ns

    def _walk(self, folder: Path) -> Iterator[Path]:
        for parent, folders, files in os.walk(folder):
            folders[:] = [
                name
                for name in folders
                if name not in _NO_STATE
                and not _OF_TOOLS.fullmatch(name)
                and Path(parent, name) not in self._ignored
            ]
            yield from filter(self._may_hold_state, (Path(parent, name) for name in files))


def _server_sockets() -> Counter[str]:
    """A client's end of a Unix socket has no name, so the servers' ends are counted. Only Linux lists them."""
    with suppress(OSError):
        paths = (
            line.rpartition(" ")[2]
            for line in Path("/proc/net/unix").read_text(errors="replace").splitlines()
        )
        return Counter(filter(_SERVER_SOCKET.search, paths))
    return Counter()


def _listening(process: psutil.Process) -> set[int]:
    return {one.laddr[1] for one in process.net_connections("tcp") if one.status == psutil.CONN_LISTEN}
