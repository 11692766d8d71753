"""The commands that only read."""

import sys
from pathlib import Path

import click

import workbench as wb
from workbench.cli.common import RUN_HELP, Results, common_options, gives_a_verdict, show
from workbench.errors import InputError
from workbench.evidence import layout

_ROWS_SHOWN = 1_000


@click.command("list")
@common_options
def list_runs(output_dir: Path, as_json: bool) -> None:
    """List the stored runs, oldest first."""
    from workbench.views.listings import run_list

    summaries = []
    for run in wb.runs(output_dir):
        try:
            summaries.append(run.summary)
        except InputError as error:
            print(f"workbench: {error}", file=sys.stderr)
    show(run_list(summaries), as_json)


@click.command()
@common_options
def latest(output_dir: Path, as_json: bool) -> None:
    """Show the summary of the newest run that has ended."""
    show(wb.open("latest", output_dir=output_dir).document(), as_json)


@click.command(epilog=RUN_HELP)
@click.argument("run", default="latest")
@common_options
def summary(run: str, output_dir: Path, as_json: bool) -> None:
    """Show the verdict, checks and counts of a run or a sweep."""
    show((_sweep_at(run, output_dir) or wb.open(run, output_dir=output_dir)).document(), as_json)


def _sweep_at(name: str, output_dir: Path) -> "wb.Sweep | None":
    is_sweep = layout.is_sweep(Path(name)) or layout.is_sweep(output_dir / name)
    return wb.open_sweep(name, output_dir=output_dir) if is_sweep else None


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--gate", is_flag=True, help="Exit 1 if B is a regression from A, and 3 if they are not comparable."
)
@click.option(
    "--tolerance", default=0.2, metavar="SHARE", help="How far latency and recovery may rise. [0.2]"
)
@gives_a_verdict
def compare(a: str, b: str, gate: bool, tolerance: float, output_dir: Path, results: Results) -> int:
    """Show whether two runs are comparable, and what differs.

    A is the baseline. Each is `latest`, a run's folder, or a unique prefix of its name.
    """
    status = results.give(wb.compare(a, b, tolerance=tolerance, output_dir=output_dir))
    return status if gate else 0


@click.command(epilog=RUN_HELP)
@click.argument("run", default="latest")
@common_options
def duplicates(run: str, output_dir: Path, as_json: bool) -> None:
    """List the events that left twice, each with its cause."""
    show(wb.open(run, output_dir=output_dir).duplicates(), as_json)


@click.command(epilog=RUN_HELP)
@click.argument("run")
@click.argument("event_id")
@common_options
def explain(run: str, event_id: str, output_dir: Path, as_json: bool) -> None:
    """Show one event's life, step by step."""
    show(wb.open(run, output_dir=output_dir).explain(event_id), as_json)


@click.command(epilog=RUN_HELP)
@click.argument("run")
@click.argument("query")
@common_options
def sql(run: str, query: str, output_dir: Path, as_json: bool) -> None:
    """Query a run's evidence.

    Try `show tables`, or `from fates where fate = 'lost'`. To query many runs, give a sweep's folder or
    `all` as RUN, and try `from runs`.
    """
    import duckdb

    from workbench.views.document import Block, Document, Paragraph, Table

    many = wb.runs(output_dir) if run == "all" else _sweep_at(run, output_dir)
    try:
        connection = (
            wb.open(run, output_dir=output_dir).connection if many is None else many.connection_for(query)
        )
        cursor = connection.execute(query)
        if not cursor:
            raise InputError("the query is empty; try `show tables`")
        columns = [column[0] for column in cursor.description or ()]
        rows = cursor.fetchall() if as_json else cursor.fetchmany(_ROWS_SHOWN + 1)
    except duckdb.Error as error:
        raise InputError(str(error)) from None
    if as_json:
        show(Document([], [dict(zip(columns, row, strict=True)) for row in rows]), as_json)
        return
    blocks: list[Block] = [Table(columns, [[_cell(value) for value in row] for row in rows[:_ROWS_SHOWN]])]
    if len(rows) > _ROWS_SHOWN:
        blocks.append(Paragraph(f"Only the first {_ROWS_SHOWN:,} rows are shown; --json prints them all."))
    show(Document(blocks), as_json)


def _cell(value: object) -> object:
    """As SQL spells it, so that it can be pasted into the next query."""
    from workbench.views.document import Figure

    return Figure(value) if type(value) is int else str(value).lower() if isinstance(value, bool) else value


@click.command(epilog=RUN_HELP)
@click.argument("run", default="latest")
@click.option(
    "--to", type=click.Path(file_okay=False, path_type=Path), help="Folder to write in. [the run's]"
)
@common_options
def report(run: str, to: Path | None, output_dir: Path, as_json: bool) -> None:
    """Write a stored run's report, as a notebook and as HTML."""
    from workbench.views.document import Banner, Document, Paragraph, Status

    opened = wb.open(run, output_dir=output_dir)
    html = opened.report(to or opened.summary.run_dir)
    banner = Banner(Status(opened.verdict), opened.summary.scenario, opened.reasons)
    data = {"verdict": opened.verdict, "html": html, "notebook": html.with_suffix(".ipynb")}
    show(Document([banner, Paragraph(f"Report: {html}")], data), as_json)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def scenarios(as_json: bool) -> None:
    """List the built-in scenarios and workload profiles."""
    from workbench.scenario.catalogue import SCENARIOS
    from workbench.scenario.profile import built_in_profiles
    from workbench.views.document import Document, Heading, Table

    rows = [(name, ", ".join(entry.aliases), entry.table["description"]) for name, entry in SCENARIOS.items()]
    profiles = {name: table["description"] for name, table in built_in_profiles().items()}
    document = Document(
        [
            Table(("scenario", "also", "what happens"), rows),
            Heading("Profiles"),
            Table(("profile", "traffic"), list(profiles.items())),
        ],
        {"scenarios": {name: description for name, _, description in rows}, "profiles": profiles},
    )
    show(document, as_json)


COMMANDS = [list_runs, latest, summary, compare, duplicates, explain, sql, report, scenarios]
