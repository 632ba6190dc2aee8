"""Tables and paragraphs as text for a terminal.

rich measures and colours the cells. Its own tables would cut numbers short in a narrow
terminal, and take longer than all the rest of an analysis.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, zip_longest

from rich.cells import cell_len, chop_cells

from netspec.views.page import Block, Cells, Page, Paragraph, Table


def terminal_text(blocks: Iterable[Block], page: Page) -> str:
    texts = [
        "\n".join(_paragraph(block, page) if isinstance(block, Paragraph) else _table(block, page))
        for block in blocks
    ]
    return "\n\n".join(texts) + "\n"


def _styled(text: str, style: str, page: Page) -> str:
    if not (style and page.colour):
        return text
    from rich.style import Style

    return Style.parse(style).render(text)


def _paragraph(paragraph: Paragraph, page: Page) -> Iterator[str]:
    for line in _wrap(page.encodable(paragraph.text), page.width, page.width, " "):
        yield _styled(line, paragraph.style, page)


def _table(table: Table, page: Page) -> Iterator[str]:
    if page.encoding != "utf-8":
        table = Table(*(_encodable(each, page) for each in table.columns), styles=table.styles)
    widths = table.widths(page.width)
    layout = _Layout(table, widths, page.width)
    rule = _styled(page.encodable("─") * min(sum(widths), page.width), "dim", page)
    if any(table.titles):
        yield from (_styled(line, "bold", page) for line in layout.lines(table.titles))
        yield rule
    for row, style in zip_longest(table.rows, table.styles, fillvalue=""):
        yield from (_styled(line, style, page) for line in layout.lines(row))
    if table.totals:
        yield rule
        yield from (_styled(line, "bold", page) for line in layout.lines(table.totals))


def _encodable(column: Cells, page: Page) -> Cells:
    title, *texts = map(page.encodable, (column.title, *column.texts))
    return Cells(title, texts, column.numeric, column.total, column.tight)


class _Layout:
    """Sets cells at their columns. One that would run into its neighbour starts a new line."""

    def __init__(self, table: Table, widths: list[int], width: int) -> None:
        self._width = width
        ends = list(accumulate(widths))
        starts = [0, *(end + 2 for end in ends[:-1])]
        numeric = [column.numeric for column in table.columns]
        self._slots = list(zip(starts, ends, numeric, strict=True))

    def lines(self, row: Sequence[str]) -> list[str]:
        lines: list[str] = []
        below: list[str] = []
        line, cursor = "", 0
        for text, (start, end, numeric) in zip(row, self._slots, strict=True):
            if not text:
                continue
            length = cell_len(text)
            if numeric:
                start = max(0, end - length)
            elif start and start + length > end:
                text, *rest = _wrap(text, end - start, self._width - start - 2, ", ")
                below += [" " * (start + 2) + piece for piece in rest]
                length = cell_len(text)
            if cursor and cursor >= start:
                lines.append(line)
                line, cursor = "", 0
            if not numeric and start + length > self._width:
                *above, text = chop_cells(text, max(2, self._width - start))
                lines += [line + " " * (start - cursor) + above[0]] if above else []
                lines += [" " * start + piece for piece in above[1:]]
                line, cursor, length = "", 0, cell_len(text)
            line += " " * (start - cursor) + text
            cursor = start + length
        return [*lines, line, *below]


def _wrap(text: str, first: int, later: int, preferred: str) -> list[str]:
    """Lines of `first`, then `later`, cells: broken at `preferred`, or else at spaces."""
    lines, room = [""], first
    for phrase in text.replace(preferred, f"{preferred.strip()}\n").split("\n"):
        for word in (
            phrase.split(" ") if cell_len(phrase) > (later if lines[0] else first) else [phrase]
        ):
            if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(word) > room:
                lines.append("")
                room = later
            lines[-1] += f" {word}" if lines[-1] else word
    return lines
