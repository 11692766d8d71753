"""Runs the checks over a run's evidence, and writes up the result."""

import threading
from collections.abc import Callable, Sequence
from itertools import compress, pairwise
from pathlib import Path
from time import monotonic

import duckdb

from workbench.errors import InputError
from workbench.evidence.database import Connection, connect, dicts, scripts
from workbench.judge.check import Check, built_in_checks, checks_for, header_of
from workbench.judge.results import CheckResult, Phase, Shutdown, Summary
from workbench.judge.verdict import decide

_USER_CHECK_LIMIT_S = 120
_FEW_EVENTS = 1_000
_EVENTS_A_PIECE = 600_000
_RUN_FIELDS = (
    "format_version, scenario, seed, digest, status, subject, is_model, started_at, duration_ms, time_scale,"
    " stretch, wall_seconds"
)


def prepare(connection: Connection) -> None:
    """Add what checks share. After this, the connection can reach no file but the evidence."""
    # A run's folder carries its own checks, and may come from anyone.
    connection.execute("set enable_external_access = false; set preserve_insertion_order = false")
    _work_out_fates(connection)
    for text in _applying(
        connection, "judge/shared.sql", "judge/corrections.sql", "judge/imported.sql", "drills/*/shared.sql"
    ):
        connection.execute(text)


def _applying(connection: Connection, *patterns: str) -> list[str]:
    """The scripts that this run needs. Like a check, one may have an `applies` header."""
    found = [(text, header_of(text).get("applies", "true")) for text in scripts(*patterns)]
    [wanted] = connection.execute(f"select {', '.join(condition for _, condition in found)}").fetchall()
    return [text for text, _ in compress(found, wanted)]


def _work_out_fates(connection: Connection) -> None:
    """Into `fate_rows`, a range of keys at a time, because grouping all events at once takes the most memory."""
    [(events, last_key)] = connection.execute("select count(*), max(event_key) from raw.events").fetchall()
    pieces = events // _EVENTS_A_PIECE + 1
    edges = [-(2**62), *(last_key * piece // pieces for piece in range(1, pieces)), 2**62]
    connection.execute("create temp table behind as from raw.behind")
    for low, high in pairwise(edges):
        target = "create temp table fate_rows as" if low == edges[0] else "insert into fate_rows"
        connection.execute(
            f"{target} select * exclude (event_id, node_id) from fates_between({low}, {high - 1}, 'behind')"
        )


def vet(user_checks: Sequence[Check]) -> None:
    """Refuse a check that could not run, by trying it on evidence of nothing."""
    if not user_checks:
        return
    from workbench.evidence.building import Builder

    taken = {check.name for check in built_in_checks()}
    with connect() as connection:
        Builder(connection).finish("running")
        prepare(connection)
        for check in user_checks:
            if check.name.lower() in taken:
                raise InputError(
                    f"{check.path}: there is already a check named {check.name}; rename the file"
                )
            taken.add(check.name.lower())
            try:
                check.applies(connection)
                check.rows(connection).fetchall()
            except duckdb.Error as error:
                raise InputError(f"{check.path}: {error}") from None


def judge(
    connection: Connection, folder: Path, user_checks: Sequence[Check], is_called_off: Callable[[], bool]
) -> Summary:
    [(events,)] = connection.execute("select count(*) from raw.events").fetchall()
    # Past this, DuckDB spills to disk. It is enough for our own checks; a user's get all the memory there is.
    connection.execute(f"set memory_limit = '{max(800, events * 130 >> 20)}MiB'")
    if events <= _FEW_EVENTS:  # Sharing a query out would cost more than running it.
        connection.execute("set threads = 1")
    prepare(connection)
    [run] = dicts(connection, f"select {_RUN_FIELDS} from run")
    settings = dict(connection.execute("select name, value from settings order by name").fetchall())
    sample_limit = int(settings.get("sample_limit", 20))
    subject = settings.get("subject", "pipeline")
    checks = [check.run(connection, sample_limit) for check in checks_for(settings)]
    connection.execute("reset memory_limit")
    checks += [_run_within_limit(check, connection, sample_limit, is_called_off) for check in user_checks]
    failures = dicts(connection, "select * exclude (number) from failures order by number")
    cause = next((failure["message"] for failure in failures if failure["kind"] != "deadline"), None)
    verdict, reasons = decide(run["status"], cause, checks)
    phases = connection.execute(
        "select phase, start_ms, end_ms, pending_at_start, pending_at_end, unfinished, outcome"
        " from shutdown order by step"
    ).fetchall()
    [(percentiles,)] = connection.execute(
        "select quantile_disc(latency_ms, [0.5, 0.99, 1]) from fates"
    ).fetchall()
    summary = Summary(
        **run,
        run_dir=str(folder),
        verdict=verdict,
        reasons=reasons,
        counts=dicts(connection, *scripts("judge/counts.sql"))[0],
        latency_ms=dict(zip(("p50", "p99", "max"), percentiles or [None] * 3, strict=True)),
        checks=checks,
        not_checked=_not_checked(connection, checks),
        faults=dicts(
            connection,
            "select * exclude (start_position, end_position, settled_ms) from faults order by fault",
        ),
        shutdown=Shutdown([Phase(*row) for row in phases], failures[0] if failures else None, failures[1:]),
        settings=settings,
    )
    if subject == "imported":
        _qualify_as_imported(summary, connection)
    if subject == "service" and run["status"] == "completed":
        summary.diagnoses = _said_by(connection, "drills/*/notes.sql", "servers/*/diagnoses.sql")
        summary.output_tail = "" if summary.passed else _excerpt(connection, summary)
    if "service.effects" in settings:
        summary.expected = dicts(connection, "from expectations order by effect")
    return summary


def _excerpt(connection: Connection, summary: Summary) -> str:
    if summary.format_version == 1:  # It kept only the last lines of each process.
        tails = _texts(
            connection, "select output_tail from replicas where output_tail <> '' order by replica"
        )
        return "\n".join("\n".join(tails).splitlines()[-15:])
    times = [
        found.at_ms or 0 for check in summary.checks for found in check.findings if found.kind == "violation"
    ]
    return "\n".join(
        line
        for (line,) in connection.execute(scripts("judge/excerpt.sql")[0], [min(times, default=0)]).fetchall()
    )


def _qualify_as_imported(summary: Summary, connection: Connection) -> None:
    """It has the harness's counters in place of events, and its verdict says so."""
    summary.counts = dict(connection.execute("select name, value from counts").fetchall())
    # Its faults are only claims until the files show them, so without them even a failure is not the claimed one.
    if summary.status == "completed" and (faults := summary.check("faults_witnessed")).status == "unknown":
        failures = summary.reasons if summary.verdict == "fail_contract" else []
        summary.verdict, summary.reasons = "invalid_run", [faults.note, *failures]
    recorded = summary.settings.get("imported.verdict", "no verdict")
    summary.reasons.append(f"judged from the npm harness's counters alone; it recorded {recorded}")
    made = {check.name for check in summary.checks}
    note = "an imported run has no record of each event"
    unmade = [check for check in checks_for({"subject": "pipeline"}) if check.name not in made]
    summary.checks += [
        CheckResult(
            name=check.name, status="not_applicable", claim=check.header["claim"], examines="", note=note
        )
        for check in unmade
    ]
    flaws = summary.settings.get("imported.flaws")
    summary.not_checked += [f"{', '.join(check.name for check in unmade)}: {note}", *filter(None, [flaws])]


def _run_within_limit(
    check: Check, connection: Connection, sample_limit: int, is_called_off: Callable[[], bool]
) -> CheckResult:
    """A user's query may never end. One that is interrupted has failed, which makes it unknown."""
    deadline_s, done = monotonic() + _USER_CHECK_LIMIT_S, threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            if is_called_off() or monotonic() > deadline_s:
                connection.interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        return check.run(connection, sample_limit)
    finally:
        done.set()
        watcher.join()


def _not_checked(connection: Connection, checks: list[CheckResult]) -> list[str]:
    gaps = [
        f"{check.name}: {check.note}" for check in checks if check.status in ("not_applicable", "unknown")
    ]
    return gaps + sorted(_said_by(connection, "judge/gaps.sql", "drills/*/gaps.sql"))


def _said_by(connection: Connection, *patterns: str) -> list[str]:
    return [text for query in _applying(connection, *patterns) for text in _texts(connection, query)]


def _texts(connection: Connection, query: str) -> list[str]:
    return [text for (text,) in connection.execute(query).fetchall()]
