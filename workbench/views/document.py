"""A few blocks of content that render as terminal text and as HTML. Their text is never read as markup."""

from __future__ import annotations

import io
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from rich.console import RenderableType

# Okabe-Ito hues, which stay apart for colour-blind readers. The word is always shown beside its colour.
GOOD, CAUTION, BAD, UNSURE, MUTED = "#009e73", "#c98a00", "#d54b00", "#b5629a", "#8a8f98"
TONES = {
    **dict.fromkeys(("pass", "held", "completed", "yes", "delivered", "no regression"), GOOD),
    **dict.fromkeys(("pass_with_expected_degradation", "excused", "degraded"), CAUTION),
    **dict.fromkeys(
        ("fail_contract", "violated", "timed_out", "failed", "no", "lost", "stuck", "regression"), BAD
    ),
    **dict.fromkeys(("invalid_run", "unknown", "not comparable"), UNSURE),
    "not_applicable": MUTED,
    "violation": BAD,
    "doubt": UNSURE,
    "blocks": GOOD,
    "by label": CAUTION,
    "cannot tell": UNSURE,
    "verified": GOOD,
    "broken": BAD,
    "unverified": UNSURE,
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_RULE = "1px solid rgba(128,128,128,.25)"


def visible(text: object) -> str:
    """Control characters, spelt out, so that they cannot act on a terminal or break XML."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def _html(text: object) -> str:
    return escape(visible(text))


def _text(text: object, style: str = "") -> RenderableType:
    from rich.text import Text

    return Text(visible(text), style)


class Status(str):
    """A word that is shown in its colour."""

    @property
    def colour(self) -> str:
        return TONES.get(self, MUTED)


class Figure(str):
    """Text that lines up with numbers."""


def shown(cell: object) -> str:
    return "" if cell is None else f"{cell:,}" if type(cell) is int else str(cell)


@dataclass
class Banner:
    status: Status
    title: str
    lines: Sequence[str]

    def html(self) -> str:
        colour = self.status.colour
        style = "margin-top:.3em;white-space:pre-wrap"
        lines = "".join(f'<div style="{style}">{_html(line)}</div>' for line in self.lines)
        return (
            f'<div style="border-left:6px solid {colour};background:{colour}1a;padding:.8em 1em;margin:.5em 0">'
            f'<span style="font-size:1.5em;font-weight:700;color:{colour}">{_html(self.status)}</span>'
            f'<span style="font-size:1.15em;margin-left:.8em">{_html(self.title)}</span>{lines}</div>'
        )

    def terminal(self) -> Iterable[RenderableType]:
        from rich.text import Text

        yield Text.assemble((self.status, f"bold {self.status.colour}"), "  ", visible(self.title))
        yield from (_text("  " + line.replace("\n", "\n    ")) for line in self.lines)


@dataclass
class Heading:
    text: str

    def html(self) -> str:
        return f'<h4 style="margin:1.1em 0 .3em">{_html(self.text)}</h4>'

    def terminal(self) -> Iterable[RenderableType]:
        yield _text(f"\n{self.text}", "bold")


@dataclass
class Paragraph:
    text: str

    def html(self) -> str:
        return f'<p style="margin:.3em 0">{_html(self.text)}</p>'

    def terminal(self) -> Iterable[RenderableType]:
        yield _text(self.text)


@dataclass
class Bullets:
    items: Sequence[str]

    def html(self) -> str:
        return f'<ul style="margin:.3em 0">{"".join(f"<li>{_html(item)}</li>" for item in self.items)}</ul>'

    def terminal(self) -> Iterable[RenderableType]:
        yield from (_text(f"  - {item}") for item in self.items)


@dataclass
class Code:
    text: str

    def html(self) -> str:
        style = "background:rgba(128,128,128,.12);padding:.6em .8em;margin:.4em 0;white-space:pre-wrap"
        return f'<pre style="{style}">{_html(self.text)}</pre>'

    def terminal(self) -> Iterable[RenderableType]:
        yield from (_text(f"  {line}") for line in self.text.splitlines())


@dataclass
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def sides(self) -> list[Any]:
        return [
            "right" if any(isinstance(row[index], int | float | Figure) for row in self.rows) else "left"
            for index in range(len(self.columns))
        ]

    def least_widths(self) -> list[int]:
        """Prose may wrap. Names and ids may not, so that they can be copied."""
        texts = ([shown(cell) for cell in column] for column in zip(self.columns, *self.rows, strict=True))
        return [max(min(len(text), 24) if " " in text else len(text) for text in column) for column in texts]

    def html(self) -> str:
        def line(tag: str, cells: Sequence[Any]) -> str:
            parts = []
            for cell, side in zip(cells, sides, strict=True):
                style = f"text-align:{side};padding:.25em .7em;border-bottom:{_RULE};vertical-align:top"
                if isinstance(cell, Status):
                    style += f";color:{cell.colour};font-weight:600"
                style += ";white-space:nowrap" if len(shown(cell)) < 32 else ";overflow-wrap:anywhere"
                parts.append(f'<{tag} style="{style}">{_html(shown(cell))}</{tag}>')
            return f"<tr>{''.join(parts)}</tr>"

        sides = self.sides()
        return (
            '<table style="border-collapse:collapse;margin:.3em 0;table-layout:auto">'
            f"<thead>{line('th', self.columns)}</thead>"
            f"<tbody>{''.join(line('td', row) for row in self.rows)}</tbody></table>"
        )

    def terminal(self) -> Iterable[RenderableType]:
        import rich.table

        table = rich.table.Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
        for column, side, width in zip(self.columns, self.sides(), self.least_widths(), strict=True):
            table.add_column(_text(column), justify=side, overflow="fold", min_width=width)
        for row in self.rows:
            table.add_row(
                *(_text(shown(cell), cell.colour if isinstance(cell, Status) else "") for cell in row)
            )
        yield table


Block = Banner | Heading | Paragraph | Bullets | Code | Table


class Document:
    """Renders itself in a notebook, and as text with `print`."""

    def __init__(self, blocks: Iterable[Block], data: Any = None) -> None:
        self.blocks = list(blocks)
        # What `--json` prints.
        self.data = data

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading dollar signs in users' text.
        body = "".join(block.html() for block in self.blocks)
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def write(self, file: TextIO) -> None:
        from rich.console import Console

        width = shutil.get_terminal_size().columns if file.isatty() else 200
        console = Console(file=file, force_jupyter=False)
        with console.capture() as capture:
            for block in self.blocks:
                is_table = isinstance(block, Table)
                least = sum(least + 2 for least in block.least_widths()) if isinstance(block, Table) else 0
                console.width = max(width, least)
                for part in block.terminal():
                    console.print(part, soft_wrap=not is_table)
        file.write("".join(f"{line.rstrip()}\n" for line in capture.get().lstrip("\n").splitlines()))

    def __repr__(self) -> str:
        self.write(text := io.StringIO())
        return text.getvalue().rstrip()
