"""The parts of a run's report. They read the summary alone, so every view shows the same verdict."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from workbench.evidence import layout
from workbench.judge.results import CheckResult, Finding, Summary, fault_label
from workbench.scenario.durations import format_duration
from workbench.views.document import (
    Banner,
    Block,
    Bullets,
    Code,
    Document,
    Figure,
    Heading,
    Paragraph,
    Status,
    Table,
)

# The count, what it means, and whether it is shown when it is zero.
_FLOW = (
    ("generated", "Generated", "distinct events that the nodes created", True),
    ("sends", "Sent", "publish attempts, deliberate repeats included", True),
    ("copies_arrived", "Delivered by the transport", "copies that reached the pipeline", True),
    ("buffered", "Buffered", "events that the monitor kept while ordering was down", False),
    ("replayed", "Replayed", "buffered events, and the live ones that waited behind them", False),
    ("bypassed", "Bypassed dedupe", "events that went straight to ordering", False),
    ("copies_dropped_as_repeats", "Dropped as a repeat", "extra copies that never reached ordering", True),
    ("late", "Late", "events that reached ordering behind its watermark", False),
    ("copies_ordered", "Ordered", "copies that left the pipeline", False),
    ("delivered", "Ordered", "distinct events that left the pipeline", True),
    ("duplicated", "Ordered twice", "events that left more than once", False),
    ("dropped_late", "Dropped as late", "under the drop policy", False),
    ("dead_lettered", "Parked", "in a dead-letter queue, with no output", False),
    ("destroyed", "Destroyed", "in a queue when a fault deleted it", False),
    ("unresolved", "Unresolved", "outcome unknown, and never seen", False),
    ("refused", "Refused", "every attempt was refused, and none was seen", False),
    ("not_offered", "Not offered", "the run ended before they were sent", False),
    ("ghost", "Ghosts", "refused, yet delivered", False),
    ("phantom", "Phantoms", "delivered, yet never offered", False),
    ("stuck", "Stuck", "confirmed, and still pending when the run ended", False),
    ("lost", "Lost", "confirmed, and missing after the subject had drained", True),
)
# For a service: the steps that read differently, and None for those that it does not have.
_SERVICE_FLOW = {
    "copies_arrived": ("Delivered to the service", "redeliveries included"),
    "copies_dropped_as_repeats": None,
    "delivered": ("Done", "distinct events that had their effects"),
    "duplicated": ("Done twice", "events with more than one output"),
    "stuck": ("Stuck", "confirmed, and still in a queue or held without an ack"),
    "lost": ("Lost", "confirmed, let go by everyone, and with an effect missing"),
}
_OUTBOX_FLOW = {
    "sends": ("Transactions", "each with one outbox row"),
    "refused": ("Rolled back", "and never took effect"),
    "delivered": ("Done", "distinct events with an effect in the ledger"),
    "duplicated": ("Done twice", "events with more than one effect"),
}
_WINDOWS_LISTED = 3
_EXCUSED_SHOWN = 3
_ALIKE_SHOWN = 5


def moment(at_ms: float | None) -> Figure | None:
    return None if at_ms is None else Figure(format_duration(at_ms))


def share(part: int, whole: int) -> str:
    percent = 100 * part / max(whole, 1)
    return "<0.1%" if 0 < percent < 0.1 else f"{percent:.1f}%" if percent < 10 else f"{percent:.0f}%"


def tally(check: CheckResult) -> str:
    """What a check found, in a few words."""
    parts = [f"{check.violations:,} violated"] if check.violations else []
    parts += [f"{check.doubts:,} in doubt"] if check.doubts else []
    parts += [f"{check.excused:,} excused ({share(check.excused, check.examined)})"] if check.excused else []
    return ", ".join(parts) or check.note


def checks_table(checks: Iterable[CheckResult]) -> Table:
    rows = [
        (check.name, Status(check.status), check.examined or None, tally(check))
        for check in checks
        if check.status != "not_applicable"
    ]
    return Table(("check", "status", "examined", "findings"), rows)


def findings_table(findings: Sequence[Finding]) -> Table:
    rows = [(finding.event_id, moment(finding.at_ms), finding.detail) for finding in findings]
    first = 0 if any(finding.event_id for finding in findings) else 1
    return Table(("event", "at", "finding")[first:], [row[first:] for row in rows])


def _varied(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Only the first few of those that say the same."""
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding.detail] += 1
        if seen[finding.detail] <= _ALIKE_SHOWN:
            yield finding


class Sections:
    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    @property
    def _has_load(self) -> bool:
        return self._summary.settings.get("subject") != "inspection"

    def verdict(self) -> Document:
        """The verdict, why, and what was run."""
        run = self._summary
        clock = "the virtual clock" if run.time_scale is None else f"the wall clock at {run.time_scale:g}x"
        if run.stretch and run.stretch >= 1.02:
            clock += f", stretched to {run.stretch:.2f} times its planned length to keep the full load"
        over = "over" if run.status == "completed" else "in part of a planned"
        load = f"{run.counts.get('generated', 0):,} events {over} {format_duration(run.duration_ms or 0)}"
        load = (
            load
            if "generated" in run.counts
            else f"an unknown number of events {load.partition(' events ')[2]}"
        )
        load = load if run.duration_ms != 0 else f"{run.counts.get('generated', 0):,} messages"
        seed = "no seed" if run.seed is None else f"seed {run.seed}"
        blocks: list[Block] = [
            Banner(Status(run.verdict), run.scenario, run.reasons),
            Paragraph(f"Load: {load}, profile {run.settings.get('profile')}, {seed}, on {clock}.")
            if self._has_load
            else Paragraph(f"It only read, for {format_duration((run.wall_seconds or 0) * 1_000)}."),
            Paragraph(f"Subject: {run.subject}."),
        ]
        if run.is_model:
            blocks.append(
                Paragraph("Stages marked (model) are the workbench's reference model, not your system.")
            )
        if run.diagnoses:
            blocks += [Heading("What the proxy saw"), Bullets(run.diagnoses)]
        return Document(blocks)

    def checks(self) -> Document:
        return Document([checks_table(self._summary.checks)])

    def faults(self) -> Document:
        """Each window as requested and as observed. Long series of uneventful windows are cut short."""
        rows: list[tuple[Any, ...]] = []
        series: dict[str, list[dict[str, Any]]] = {}
        for fault in self._summary.faults:
            series.setdefault(fault_label(fault), []).append(fault)
        if series and self._summary.is_imported:
            return Document([_claimed_faults(series)])
        for name, windows in series.items():
            fine = [fault for fault in windows if fault["witnessed"] and fault["recovery_ms"] is not None]
            rest = fine[_WINDOWS_LISTED - 1 :] if len(fine) > _WINDOWS_LISTED else []
            folded = {fault["fault"] for fault in rest}
            rows += [_fault_row(name, fault) for fault in windows if fault["fault"] not in folded]
            if rest:
                touched = sum(fault["touched"] for fault in rest)
                slowest = Figure(f"up to {format_duration(max(fault['recovery_ms'] for fault in rest))}")
                rows.append((name, f"{len(rest)} more windows", None, Status("yes"), touched, slowest))
        columns = ("fault", "requested", "observed", "witnessed", "touched", "recovery")
        return Document([Table(columns, rows) if rows else Paragraph("The scenario has no faults.")])

    def flow(self) -> Document:
        """Where every event went."""
        counts = self._summary.counts
        wording = _SERVICE_FLOW if self._summary.settings.get("subject") == "service" else {}
        if (
            "delivered" in counts
        ):  # Only an imported run, which cannot tell copies from events, shows the copies.
            wording = wording | {"copies_ordered": None}
        if "outbox.relays" in self._summary.settings:
            wording = wording | _OUTBOX_FLOW
        rows = [
            (words[0], counts[key], words[1])
            for key, label, meaning, always in _FLOW
            if key in counts and (always or counts[key]) and (words := wording.get(key, (label, meaning)))
        ]
        if not rows and self._summary.is_imported:
            return Document([Paragraph("Its files have no final counts.")])
        return Document([Table(("step", "count", "meaning"), rows)])

    def counterexamples(self, excused: bool = True) -> Document:
        """The first findings of each check, and the failures of the run itself."""
        blocks = list(self._failures())
        rank = ["violated", "unknown", "excused"] if excused else ["violated", "unknown"]
        checks = [check for status in rank for check in self._summary.checks if check.status == status]
        for check in filter(lambda check: check.findings, checks):
            # An imported run's doubts repeat one counter for each window.
            is_brief = check.status == "excused" or (check.status == "unknown" and self._summary.is_imported)
            shown = check.findings[:_EXCUSED_SHOWN] if is_brief else list(_varied(check.findings))
            total = check.violations or check.doubts or check.excused
            cut = f", of which {len(shown)} are shown" if total > len(shown) else ""
            blocks.append(Heading(f"{check.name}: {tally(check)}{cut}"))
            blocks.append(findings_table(shown))
        if (
            excused
            and all(check.status == "excused" for check in checks)
            and not self._summary.shutdown.first_failure
        ):
            more = " These findings are all excused by their cause." if blocks else ""
            blocks.insert(0, Paragraph(f"There are no counterexamples.{more}"))
        return Document(blocks)

    def expected(self) -> Document:
        """What each input had to cause. A clean run can be wrong too, so this is always shown."""
        rows = [
            (
                one["effect"],
                f"{one['inputs']:,} of {one['of_inputs']:,}",
                one["times"],
                "stated" if one["is_stated"] else one["example"],
            )
            for one in self._summary.expected
        ]
        table = Table(("effect", "inputs", "times", "such as"), rows)
        return Document([table if rows else Paragraph("Nothing but the ack of each input.")])

    def not_checked(self) -> Document:
        return Document([Bullets(self._summary.not_checked or ["Every check applied."])])

    def reproduce(self) -> Document:
        """The commands that repeat the run and look into it."""
        run = self._summary
        if not (Path(run.run_dir) / layout.SCENARIO).exists() and run.seed is None:
            return Document([Paragraph("Its files hold no scenario.")])
        commands = [shlex.join(["workbench", "run", (Path(run.run_dir) / layout.SCENARIO).as_posix()])]
        if run.is_imported:
            caveat = (
                "The harness has no seed, so this runs the same settings with other events, and no adapter."
            )
            return Document([Code(commands[0]), Paragraph(caveat)])
        failing = (check.examples for check in run.checks if check.status == "violated" and check.examples)
        if examples := next(failing, None):
            commands.append(shlex.join(["workbench", "explain", Path(run.run_dir).as_posix(), examples[0]]))
        promise = (
            f"The same code gives the same evidence, with digest {run.digest[:16]}."
            if run.time_scale is None
            else "On the wall clock, the seed fixes the load and the faults, but not how they interleave."
        )
        return Document(
            [Code("\n".join(commands)), *([Paragraph(promise)] if run.status == "completed" else [])]
        )

    def overview(self) -> Document:
        """All of it, as the terminal shows it."""
        blocks = self.verdict().blocks
        if self._summary.status == "not_started":  # Tables of zeros would only bury the cause.
            if (self._summary.shutdown.first_failure or {}).get("traceback"):  # The verdict has its message.
                blocks += self._failures()
            return Document([*blocks, Heading("To reproduce"), *self.reproduce().blocks], self._summary)
        of_the_load = [("Faults", self.faults), ("Events", self.flow)] if self._has_load else []
        if self._summary.settings.get("service.effects") in ("learned", "stated"):
            of_the_load.append(("Expected effects", self.expected))
        for title, section in (("Checks", self.checks), *of_the_load):
            blocks += [Heading(title), *section().blocks]
        blocks += self.counterexamples(excused=False).blocks
        blocks += [Heading("Not checked"), *self.not_checked().blocks]
        return Document([*blocks, Heading("To reproduce"), *self.reproduce().blocks], self._summary)

    def _failures(self) -> Iterator[Block]:
        shutdown = self._summary.shutdown
        if self._summary.output_tail:
            yield Heading("What the service said at that moment")
            yield Code(self._summary.output_tail)
        if first := shutdown.first_failure:
            yield Heading(
                f"First failure, at {format_duration(first['at_ms'])} in the phase {first['phase']}"
            )
            yield Code(first["traceback"] or first["message"])
        if shutdown.cleanup_failures:
            yield Heading("Failures after it")
            yield Bullets(
                [f"{failure['phase']}: {failure['message']}" for failure in shutdown.cleanup_failures]
            )


def _span(start_ms: float | None, end_ms: float | None) -> str | None:
    if start_ms is None:
        return None
    if end_ms is not None and end_ms - start_ms <= 1:  # A fault with no length is planned as 1 ms.
        return f"at {moment(start_ms)}"
    return f"{moment(start_ms)} to {moment(end_ms) or 'the end'}"


def _claimed_faults(series: dict[str, list[dict[str, Any]]]) -> Table:
    """Of an imported run. The harness counts by node, so windows with the same evidence share a row."""
    rows = []
    for name, windows in series.items():
        for (witnessed, detail), group in groupby(windows, itemgetter("witnessed", "detail")):
            first, *rest = group
            when = _span(first["requested_start_ms"], first["requested_end_ms"])
            more = f", and {len(rest)} more" if rest else ""
            rows.append((name, f"{when}{more}", Status("yes" if witnessed else "no"), detail))
    return Table(("fault", "requested", "witnessed", "evidence"), rows)


def _fault_row(name: str, fault: dict[str, Any]) -> tuple[Any, ...]:
    return (
        name,
        _span(fault["requested_start_ms"], fault["requested_end_ms"]),
        _span(fault["observed_start_ms"], fault["observed_end_ms"]),
        Status("yes" if fault["witnessed"] else "no"),
        fault["touched"],
        moment(fault["recovery_ms"]) or (Figure("never") if fault["witnessed"] else None),
    )
