"""The report's table of layers, and its charts by layer."""

from collections.abc import Callable
from typing import NamedTuple

from netspec.analysis import Analysis, Row
from netspec.analysis.folding import Group, Part, fitting_depth, tree
from netspec.diagnostics import Span
from netspec.views import columns
from netspec.views.families import shown_family
from netspec.views.wording import arithmetic, bytes_text, call_text, result_text, some

_MOST_BARS = 600
_LONGEST_CALL = 24


def _short_call(part: Part, _: Analysis) -> str:
    """`conv(64, 7x7, …)`: the arguments that fit, each of them whole."""
    text = call_text(part)
    if len(text) <= _LONGEST_CALL or "(" not in text:
        return text
    end, depth = text.index("(") + 1, 0
    for at, letter in enumerate(text[: _LONGEST_CALL - 3]):
        depth += (letter in "([") - (letter in ")]")
        if depth == 1 and text.startswith(", ", at):
            end = at + 2
    return f"{text[:end]}…)"


KIND = columns.KIND._replace(cell=_short_call)
COLUMNS = (
    *(columns.NAME, KIND, columns.SHAPE, columns.PARAMS, columns.MACS),
    *(columns.NEURONS, columns.CONNECTIONS, columns.FIELD),
)


class TableRow(NamedTuple):
    """A layer or a block call, which stands for `analysis.rows[start:stop]`."""

    name: str
    family: str
    cells: list[str]
    level: int
    start: int
    stop: int
    expanded: bool | None
    hidden: bool
    details: dict[str, object]
    """What the page shows when the row is chosen."""


def table_rows(analysis: Analysis) -> list[TableRow]:
    top = tree(analysis)
    depth = fitting_depth(top)
    rows, start = [], 0
    pending = [(part, 1, "") for part in reversed(top)]
    while pending:
        part, level, within = pending.pop()
        if isinstance(part, Group):
            pending += [(child, level + 1, f"{part.name}.") for child in reversed(part.children)]
            family, stop, expanded = "block", part.stop, level < depth
        else:
            family, stop, expanded = shown_family(part.node.layer), start + 1, None
        cells = [column.cell(part, analysis) for column in COLUMNS[1:]]
        name, details = part.name.removeprefix(within), _details(analysis, part)
        rows.append(
            TableRow(name, family, cells, level, start, stop, expanded, level > depth, details)
        )
        start += isinstance(part, Row)
    return rows


def _details(analysis: Analysis, part: Part) -> dict[str, object]:
    maker = part.node if isinstance(part, Row) else part.frame
    steps = [("shape", result_text(part)), *arithmetic(analysis.graph, part)]
    return {
        "name": part.name,
        "call": call_text(part),
        "steps": steps,
        "lines": _lines(analysis, maker.span if maker else None),
    }


def _lines(analysis: Analysis, span: Span | None) -> tuple[int, int, int] | None:
    """The number of the file, and the first and last line."""
    sources = analysis.graph.sources
    if span is None or span.source not in sources:
        return None
    return sources.index(span.source), span.line, span.line + span.text.count("\n")


class Bar(NamedTuple):
    number: int
    name: str
    family: str
    value: int
    text: str


class Chart(NamedTuple):
    title: str
    bars: list[Bar]
    largest: Bar
    holders: str
    """The names of the layers that have the largest value."""
    layers_in_a_bar: int
    """In a long net, a bar shows the largest of this many layers."""


def charts(analysis: Analysis) -> list[Chart]:
    return [
        _chart(analysis, "Parameters", lambda row: row.cost.params, "{:,}".format),
        _chart(analysis, "MACs", lambda row: row.cost.macs, "{:,}".format),
        _chart(analysis, "Activation size", lambda row: 4 * row.neurons, bytes_text),
    ]


def _chart(
    analysis: Analysis, title: str, figure: Callable[[Row], int], text: Callable[[int], str]
) -> Chart:
    rows = analysis.rows
    values = list(map(figure, rows))
    step = -(-len(rows) // _MOST_BARS)
    numbers = range(len(rows))
    shown = [max(numbers[n : n + step], key=values.__getitem__) for n in numbers[::step]]
    bars = [
        Bar(n, rows[n].name, shown_family(rows[n].node.layer), values[n], text(values[n]))
        for n in shown
    ]
    largest = max(bars, key=lambda bar: bar.value)
    holders = [row.name for row, value in zip(rows, values, strict=True) if value == largest.value]
    return Chart(title, bars, largest, some(holders, 3), step)
