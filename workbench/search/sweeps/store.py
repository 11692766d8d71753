"""A sweep's folder: its plan, a line for each run that has ended, and the evidence that it keeps."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from workbench.errors import InputError
from workbench.evidence import layout
from workbench.judge.results import Summary, to_json

_RESULTS = "results.jsonl"


class SweepPlan(msgspec.Struct):
    name: str
    fingerprint: str
    seeds: list[int]
    cells: list[dict[str, str]]
    random_faults: int | None
    format_version: int = layout.FORMAT_VERSION


class Result(msgspec.Struct):
    """In the file, the summary's `run_dir` is a folder's name. It is empty where no evidence was kept."""

    seed: int
    cell: int
    summary: Summary


class SweepFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def newest(cls, output_dir: Path, fingerprint: str) -> "SweepFolder | None":
        for folder in reversed(layout.sweep_folders(output_dir)):
            with suppress(InputError):
                if cls(folder).read_plan().fingerprint == fingerprint:
                    return cls(folder)
        return None

    def read_plan(self) -> SweepPlan:
        try:
            return msgspec.json.decode((self.folder / layout.SWEEP).read_bytes(), type=SweepPlan)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"cannot read {self.folder / layout.SWEEP}: {error}") from None

    def write_plan(self, plan: SweepPlan) -> None:
        layout.write_atomically(self.folder / layout.SWEEP, to_json(plan))

    def add(self, result: Result) -> None:
        # The newline comes first, so that a line that a kill left torn cannot spoil the next.
        with (self.folder / _RESULTS).open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(result))

    def seeds_run(self) -> list[int]:
        return sorted({result.seed for result in self._lines()})

    def results(self, plan: SweepPlan) -> list[Result]:
        """Those that the plan asks for, in its order."""
        found = {(result.seed, result.cell): result for result in self._lines()}
        wanted = ((seed, cell) for seed in plan.seeds for cell in range(len(plan.cells)))
        results = [found[key] for key in wanted if key in found]
        for summary in (result.summary for result in results if result.summary.run_dir):
            folder = self.folder / Path(summary.run_dir).name
            summary.run_dir = str(folder) if layout.is_run(folder) else ""
        return results

    def _lines(self) -> Iterator[Result]:
        with suppress(FileNotFoundError), (self.folder / _RESULTS).open("rb") as file:
            for line in file:
                with suppress(msgspec.DecodeError):
                    yield msgspec.json.decode(line, type=Result)
