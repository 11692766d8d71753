"""Failed trials, grouped by what the service does wrong."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import msgspec

from workbench.evidence.database import scripts
from workbench.evidence.layout import SCENARIO, write_atomically
from workbench.explore.stored_run import StoredRun
from workbench.judge.results import Summary
from workbench.scenario.loading import load_scenario, remember_literals
from workbench.scenario.saving import short_text

_MINIMAL = "minimal.toml"
# These fail along with what causes them.
_CONSEQUENCES = ("drained", "recovery", "nothing_stuck", "state_matches")


class Cause(msgspec.Struct, kw_only=True):
    name: str
    message: str
    advice: str
    trials: int
    # The smallest trial that shows it: its name, its folder, what it found, and a file that runs it again.
    trial: str
    run_dir: str
    finding: str
    event_id: str | None
    scenario: str
    # Why the file accepts it, if it does.
    accepted: str | None = None


@cache
def known_causes() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def causes_in(summary: Summary) -> dict[str, str]:
    """Of a run that broke its contract. Each name comes with the check that shows it."""
    violated = [check.name for check in summary.checks if check.status == "violated"]
    with StoredRun(Path(summary.run_dir), summary).connection as connection:
        named = connection.execute(*scripts("search/steps/causes.sql")).fetchall()
    found: dict[str, str] = {}
    for check in violated:
        names = sorted(name for shown_by, name in named if shown_by == check and name)
        if names or check not in _CONSEQUENCES:
            found = dict.fromkeys(names or [check], check) | found
    if "poison_contained" in found:
        found.pop("poison_never_settled", None)
    return found or {next((check for check in violated if check != "drained"), "drained"): violated[0]}


def grouped(
    failures: Iterable[tuple[Summary, Mapping[str, str]]], accepted: Mapping[str, str]
) -> list[Cause]:
    """The commonest first. The smallest trial of each gets a short scenario file in its folder."""
    by_name: dict[str, list[tuple[Summary, Mapping[str, str]]]] = {}
    for summary, names in failures:
        for name in names:
            by_name.setdefault(name, []).append((summary, names))
    causes = []
    for name, members in by_name.items():
        smallest, names = min(
            members, key=lambda one: (len(one[0].faults), one[0].counts["generated"], len(one[1]))
        )
        check = smallest.check(names[name])
        words = known_causes().get(
            name, {"message": f"This does not hold: {check.claim}.", "advice": "See the check's findings."}
        )
        causes.append(
            Cause(
                name=name,
                **words,
                trials=len(members),
                trial=smallest.scenario,
                run_dir=smallest.run_dir,
                finding=check.findings[0].detail if check.findings else check.note,
                event_id=next(iter(check.examples), None),
                scenario=_save_short(Path(smallest.run_dir)),
                accepted=accepted.get(name),
            )
        )
    return sorted(causes, key=lambda cause: (bool(cause.accepted), -cause.trials, cause.name))


def _save_short(folder: Path) -> str:
    scenario = load_scenario(folder / SCENARIO)
    write_atomically(folder / _MINIMAL, short_text(scenario, folder))
    remember_literals(scenario, folder / _MINIMAL)
    return (folder / _MINIMAL).as_posix()
