"""Executing a notebook with papermill, in this interpreter, and reading the verdict out of it."""

import logging
import os
import signal
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.views import quick_jsonschema  # noqa: F401

# isort: split
import msgspec
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from workbench.engine.interrupts import Interrupts
from workbench.errors import InputError, VerdictError
from workbench.evidence import layout
from workbench.infra.reaper import Reaper
from workbench.judge.results import Summary, Verdict, worst
from workbench.scenario.files import require_file
from workbench.scenario.modules import is_path
from workbench.scenario.validation import choose
from workbench.secrets.hiding import Secrets
from workbench.views.built_in import built_in_notebooks
from workbench.views.document import Banner, Block, Document, Paragraph, Status
from workbench.views.export import chart_script, page
from workbench.views.judged import VERDICT_MIME, Judged, Marker
from workbench.views.junit import Cases, unfinished
from workbench.views.outputs import hide_outputs, outputs_of
from workbench.views.parameters import convert, declared_parameters

_LONGEST_SOCKET_PATH = 100


@dataclass(frozen=True, repr=False)
class Execution(Judged):
    name: str
    notebook: Path
    html: Path
    markers: list[Marker]
    # Why the notebook stopped, unless it was for its verdict.
    error: str | None

    @property
    def verdict(self) -> Verdict:
        return "invalid_run" if self.error and self._shown != "fail_contract" else self._shown or "pass"

    @property
    def _shown(self) -> Verdict | None:
        return worst(marker.verdict for marker in self.markers) if self.markers else None

    def summaries(self) -> list[Summary]:
        return list({run.run_dir: run for marker in self.markers for run in marker.runs}.values())

    def junit_cases(self) -> list[Cases]:
        return [cases for marker in self.markers for cases in marker.junit] + unfinished(self.error)

    def document(self) -> Document:
        blocks: list[Block] = [Banner(Status("invalid_run"), self.name, [self.error])] if self.error else []
        blocks += [Banner(Status(marker.verdict), marker.name, marker.reasons) for marker in self.markers]
        # A notebook that ran to its end and judged nothing has no verdict.
        verdict = self.verdict if blocks else None
        blocks += [] if verdict else [Paragraph("The notebook ran to its end, and showed no run.")]
        blocks += [Paragraph(f"Notebook: {self.notebook}"), Paragraph(f"Report:   {self.html}")]
        files = {"notebook": self.notebook, "html": self.html}
        return Document(blocks, files | {"verdict": verdict, "runs": self.summaries(), "error": self.error})


def execute_notebook(name: str, given: Mapping[str, str], output_dir: Path) -> Execution:
    source = _find(name)
    declared = declared_parameters(_read(source))
    defaults = {"output_dir": str(output_dir)} if "output_dir" in declared else {}
    return _execute(
        source, defaults | convert(given, declared), output_dir / layout.stamped_name(source.stem)
    )


def report(run_dir: str, absolute: Path, folder: Path) -> Path:
    # The report shows the path as the user gave it, unless the working folder has changed since.
    run_dir = run_dir if Path(run_dir).absolute() == absolute else str(absolute)
    execution = _execute(_find("qualify"), {"run_dir": run_dir}, folder / "report")
    if execution.error:
        raise InputError(f"the report stopped early: {execution.error}; see {execution.notebook}")
    return execution.html


def _find(name: str) -> Path:
    if is_path(name, ".ipynb"):
        return require_file(Path(name))
    notebooks = built_in_notebooks()
    return notebooks[choose("notebook", name, notebooks)]


def _read(path: Path) -> Any:
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook that can be read: {error}") from None
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
    return notebook


def _execute(source: Path, parameters: dict[str, Any], stem: Path) -> Execution:
    executed, html = (stem.with_name(stem.name + suffix) for suffix in (".ipynb", ".html"))
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        with closing(Reaper()) as reaper:
            # papermill saves as it goes, so it works in a private folder until the secrets are hidden.
            draft = reaper.folder() / executed.name
            stopped_by = _run_papermill(source, draft, parameters, draft.parent)
            notebook = _read(draft)
        if (
            isinstance(stopped_by, papermill.PapermillExecutionError)
            and stopped_by.ename == InputError.__name__
        ):
            raise InputError(stopped_by.evalue)
        hide_outputs(notebook, Secrets())
        notebook.metadata.papermill.output_path = str(executed)
        layout.write_atomically(executed, nbformat.writes(notebook))
        layout.write_atomically(html, page(notebook))
    except OSError as error:
        raise InputError(f"cannot write {executed}: {error.strerror}") from None
    shown = (
        output.data[VERDICT_MIME] for output in outputs_of(notebook) if VERDICT_MIME in output.get("data", ())
    )
    markers = [msgspec.convert(marker, Marker) for marker in shown]
    # What the notebook gates on decides. Without a gate, all that it shows does.
    markers = [marker for marker in markers if marker.gate] or markers
    distinct = {msgspec.json.encode(marker): marker for marker in markers}
    return Execution(source.stem, executed, html, list(distinct.values()), _why_stopped(notebook, stopped_by))


def _why_stopped(notebook: Any, stopped_by: BaseException | None) -> str | None:
    """Also finds `sys.exit(0)`, which papermill counts as success."""
    if stopped_by is None or isinstance(stopped_by, papermill.PapermillExecutionError):
        failed = [
            cell for cell in notebook.cells if cell.metadata.get("papermill", {}).get("status") == "failed"
        ]
        errors = [output for cell in failed for output in cell.outputs if output.output_type == "error"]
        if errors and errors[-1].ename != VerdictError.__name__:
            return f"a cell raised {errors[-1].ename}: {errors[-1].evalue}"
        return None
    return str(stopped_by)


def _run_papermill(
    source: Path, executed: Path, parameters: dict[str, Any], scratch: Path
) -> BaseException | None:
    """Off the main thread, where nbclient cannot take the signals and kill the kernel in mid-run."""
    managers: list[AsyncKernelManager] = []

    log, sockets = scratch / "stderr", str(scratch / "kernel")

    class ThisInterpreter(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.connection_file = str(scratch / "kernel.json")
            # A free TCP port is chosen before the kernel binds it, and another process may take it first.
            if os.name == "posix" and len(os.fsencode(sockets)) < _LONGEST_SOCKET_PATH:
                self.transport, self.ip = "ipc", sockets
            # Shutting down interrupts the kernel, which may print a traceback that means nothing.
            with log.open("ab") as stderr:
                await super().start_kernel(**options | {"stderr": stderr})

        @property
        def kernel_spec(self) -> KernelSpec:
            managers[:] = [self]
            launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
            return KernelSpec(argv=[*launch, "--IPKernelApp.log_level=ERROR"], language="python")

    logging.getLogger("papermill").setLevel(logging.ERROR)
    interrupts, passed_on = Interrupts(), 0
    with interrupts.from_signals(), ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            papermill.execute_notebook,
            _read(source),
            executed,
            parameters,
            kernel_name="python3",
            language="python",
            kernel_manager_class=ThisInterpreter,
            progress_bar=sys.stderr.isatty(),
        )
        while not wait([running], timeout=0.1).done:
            pid = _kernel_pid(managers)
            if pid:
                chart_script()  # It takes a second, which this process now has to spare.
            if len(interrupts.requests) > passed_on and pid:
                passed_on = len(interrupts.requests)
                os.kill(pid, signal.SIGINT)
    error = running.exception()
    if isinstance(error, DeadKernelError) or (interrupts.requests and executed.exists()):
        if interrupts.requests:
            return RuntimeError(f"interrupted by {interrupts.requests[0]}")
        said = log.read_text(errors="replace")[-500:].strip()
        return RuntimeError(f"the kernel died: {said}" if said else "the kernel died")
    if error is None or isinstance(error, papermill.PapermillExecutionError):
        return error
    raise error


def _kernel_pid(managers: list[AsyncKernelManager]) -> int | None:
    return getattr(managers[0].provisioner, "pid", None) if managers and managers[0].has_kernel else None
