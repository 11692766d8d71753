"""A document as GitHub Markdown, for a job summary. Users' text is escaped, so that it stays text."""

import re
from collections.abc import Iterable

from workbench.views.document import (
    Banner,
    Block,
    Bullets,
    Code,
    Document,
    Heading,
    Paragraph,
    Table,
    shown,
    visible,
)

# An underscore inside a word is plain, and names are easier to search for unescaped.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&|~#$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|^[-+=]|(?<=^\d)[.)]|(?<=\d)[.)](?= )|(?<=www)\."
)


def _text(text: object) -> str:
    return "<br>".join(_MARKUP.sub(r"\\\g<0>", line.strip()) for line in visible(text).splitlines())


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(_text(shown(cell)) for cell in cells)} |"


def _block(block: Block) -> str:
    match block:
        case Banner():
            return f"## {_text(block.status)}: {_text(block.title)}\n\n{_block(Bullets(block.lines))}"
        case Heading():
            return f"### {_text(block.text)}"
        case Paragraph():
            return _text(block.text)
        case Bullets():
            return "\n".join(f"- {_text(item)}" for item in block.items)
        case Code():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
            return f"{fence}text\n{visible(block.text)}\n{fence}"
        case Table():
            rule = "|".join("--:" if side == "right" else "---" for side in block.sides())
            return "\n".join([_row(block.columns), f"|{rule}|", *map(_row, block.rows)])


def markdown(document: Document) -> str:
    return "\n\n".join(map(_block, document.blocks)) + "\n"
