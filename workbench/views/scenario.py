"""A scenario, as users get it back: it renders itself, and can be saved."""

import os
import shutil
from html import escape
from pathlib import Path

from workbench.errors import InputError
from workbench.evidence.layout import is_run, write_atomically
from workbench.scenario import model
from workbench.scenario.durations import format_duration
from workbench.scenario.loading import remember_literals
from workbench.scenario.saving import short_text
from workbench.views.document import BAD, Code, Document, visible
from workbench.views.frames import Frame, frame

LABELS_PX, TIME_PX, _LANE = 190, 520, 20
_MOST_LANES = 24
_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1_800, 3_600, 7_200, 21_600, 86_400, 30 * 86_400, 90 * 86_400)


class Scenario(model.Scenario):
    """Workload, seed, faults and contract. `load_scenario` builds one from a name, a file and options."""

    @classmethod
    def of(cls, plain: model.Scenario) -> "Scenario":
        return cls.model_construct(**dict(plain)).with_literals(plain.literals)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as a short TOML file, which `workbench run` takes."""
        path = room_for_scenario(path)
        try:
            checks = tuple(_out_of_a_run(Path(check), path) for check in self.checks)
            write_atomically(path, short_text(self.model_copy(update={"checks": checks}), path.parent))
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        remember_literals(self, path)
        return path

    def to_frame(self) -> Frame:
        """A row for each fault window."""
        columns = ("fault", "kind", "node_id", "start_ms", "end_ms")
        windows = ((w.number, w.fault.kind, w.node_id, w.start_ms, w.end_ms) for w in self.windows())
        return frame((dict(zip(columns, window, strict=True)) for window in windows), columns)

    def _repr_html_(self) -> str:
        return timeline_picture(self) + Document([Code(short_text(self, Path()).rstrip())])._repr_html_()


def room_for_scenario(name: str | os.PathLike[str]) -> Path:
    path = Path(name)
    if path.suffix.lower() != ".toml":
        raise InputError(f"a scenario's file must end in .toml, and {path} does not")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    return path


def _out_of_a_run(checks: Path, scenario: Path) -> str:
    """A run's copies of the checks go when it is pruned, so a file that is kept elsewhere gets its own."""
    if is_run(checks.parent) and checks.parent != scenario.parent.resolve():
        checks = shutil.copytree(
            checks, scenario.resolve().with_name(f"{scenario.stem}_checks"), dirs_exist_ok=True
        )
    return str(checks)


def timeline_picture(scenario: model.Scenario) -> str:
    """The phases of the load and the planned faults. Plain SVG, because it is drawn again on each drag."""
    duration_ms, steady_ms = scenario.duration_ms, scenario.steady_ms
    lanes: dict[str, list[tuple[int, int]]] = {}
    for window in scenario.windows():
        label = " ".join(filter(None, [window.fault.kind, window.node_id]))
        lanes.setdefault(label, []).append((window.start_ms, window.end_ms))

    def x(at_ms: float) -> float:
        return round(LABELS_PX + TIME_PX * at_ms / duration_ms, 1)

    def text(left: float, row: float, words: str, anchor: str) -> str:
        return (
            f'<text x="{left}" y="{row * _LANE + 14}" text-anchor="{anchor}">{escape(visible(words))}</text>'
        )

    def bar(start_ms: int, end_ms: int, row: int, look: str) -> str:
        span = f"{format_duration(start_ms)} to {format_duration(end_ms)}"
        size = f'width="{max(x(end_ms) - x(start_ms), 2):.1f}" height="{_LANE - 4}"'
        return (
            f'<rect x="{x(start_ms)}" y="{row * _LANE + 2}" {size} rx="2" {look}><title>{span}</title></rect>'
        )

    rows = min(len(lanes), _MOST_LANES) + 1
    step_ms = next(step * 1_000 for step in _STEPS_S if duration_ms / 1_000 / step <= 10)
    parts = [text(LABELS_PX - 10, 0, "load", "end")]
    for at_ms in range(0, duration_ms + 1, step_ms):
        parts.append(f'<path d="M{x(at_ms)} {_LANE}V{rows * _LANE + 3}" stroke="#888" opacity=".35"/>')
        parts.append(text(x(at_ms), rows, format_duration(at_ms), "middle"))
    for start_ms, end_ms, words, opacity in (
        (0, steady_ms, f"steady, {scenario.steady_rate:.3g}/s", 0.25),
        (steady_ms, duration_ms, f"chaotic, {scenario.chaotic_rate:.3g}/s", 0.5),
    ):
        if end_ms > start_ms:
            parts.append(bar(start_ms, end_ms, 0, f'fill="#56b4e9" opacity="{opacity}"'))
            parts.append(
                text(x((start_ms + end_ms) / 2), 0, words * (x(end_ms) - x(start_ms) > 100), "middle")
            )
    for row, (label, spans) in enumerate(list(lanes.items())[:_MOST_LANES], 1):
        parts.append(text(LABELS_PX - 10, row, label[:30], "end"))
        parts += [bar(*span, row, f'fill="{BAD}"') for span in spans[:500]]
    size = f'width="{LABELS_PX + TIME_PX + 30}" height="{(rows + 1) * _LANE + 2}"'
    look = 'font-size="12" font-family="sans-serif" fill="currentColor"'
    return (
        f'<svg class="mathjax_ignore" role="img" aria-label="timeline" {size} {look}>{"".join(parts)}</svg>'
    )
