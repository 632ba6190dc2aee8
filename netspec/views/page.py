"""Tables and paragraphs before they are given a format, and the page that they must fit."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from rich.cells import cell_len

Format = Literal["table", "json", "csv", "markdown", "latex"]

_LONGEST_NAME = 28
_NARROWEST_PROSE = 20
_PLAIN_SIGNS = {"−": "-", "·": "*", "─": "-", "…": "~", "→": ">"}


class Page(NamedTuple):
    width: int = 80
    colour: bool = False
    encoding: str = "utf-8"

    def encodable(self, text: str) -> str:
        """The text with a plain sign or an escape for each character that the encoding lacks."""
        if text.isascii() or self.encoding == "utf-8":
            return text
        for sign, plain in _PLAIN_SIGNS.items():
            if not sign.encode(self.encoding, "ignore"):
                text = text.replace(sign, plain)
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)


def printable(text: str) -> str:
    """A path or an expression on one line, with nothing in it that would drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


class Cells:
    """One column. A numeric one is set flush right and never wrapped; a `tight` one annotates
    the column before it."""

    def __init__(
        self,
        title: str,
        texts: Sequence[str],
        numeric: bool = True,
        total: str = "",
        tight: bool = False,
    ) -> None:
        self.title = title
        self.texts = texts
        self.numeric = numeric
        self.total = total
        self.tight = tight

    @cached_property
    def lengths(self) -> set[int]:
        return {cell_len(text) for text in {*self.texts, self.total}}


class Table:
    """`styles` holds a rich style for each row. The first column names the rows."""

    def __init__(self, *columns: Cells, styles: Sequence[str] = ()) -> None:
        self.columns = columns
        self.styles = styles

    @property
    def titles(self) -> list[str]:
        return [column.title for column in self.columns]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.texts for column in self.columns), strict=True))

    @property
    def totals(self) -> list[str]:
        """The last line; empty unless it has a figure."""
        totals = [column.total for column in self.columns]
        return totals if any(totals[1:]) else []

    def fits(self, width: int) -> bool:
        return sum(self.widths(width)) <= width

    def widths(self, width: int) -> list[int]:
        """The room of each column, with its gap. The last text column takes what is left."""
        for gap in (2, 1):
            widths = [self._room(index, gap) for index in range(len(self.columns))]
            prose = max(index for index, each in enumerate(self.columns) if not each.numeric)
            if prose:
                left = width - sum(widths) + widths[prose]
                widths[prose] = min(max(left, _NARROWEST_PROSE), self._room(prose, gap, width))
            if sum(widths) <= width:
                break
        return widths

    def _room(self, index: int, gap: int, longest: int = 0) -> int:
        column = self.columns[index]
        lengths = column.lengths
        if longest:
            lengths = {min(max(lengths), longest)}
        elif not column.numeric:
            # A longer name goes on a line of its own, so it does not widen the column.
            lengths = {length for length in lengths if length <= _LONGEST_NAME}
        if not index:
            gap = 0
        title = cell_len(column.title) + (gap if not column.numeric else bool(gap))
        return max(max(lengths, default=0) + (1 if column.tight else gap), title)


class Paragraph(NamedTuple):
    text: str
    style: str = ""


Block = Table | Paragraph
