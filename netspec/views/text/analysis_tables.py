"""What `analyze` says of one net: its layers, totals, memory, arithmetic and expectations."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from string import digits
from typing import NamedTuple

from netspec.analysis import Analysis, Row
from netspec.analysis.folding import Group, Part, at_depth, overview, row_counts, tree
from netspec.analysis.memory import Dtype, Memory, memory
from netspec.diagnostics import counted, listed
from netspec.ir.figures import DEVICE_FIGURES
from netspec.ir.graph import Graph
from netspec.ir.layers import Layer
from netspec.ir.shapes import shape_text
from netspec.views import columns
from netspec.views.columns import Column
from netspec.views.text.analysis_device import device_blocks
from netspec.views.text.page import Block, Cells, Hint, Paragraph, Table
from netspec.views.wording import (
    arithmetic,
    bytes_text,
    call_text,
    foreign_remarks,
    net_title,
    one_line,
    shortened_argument,
    stride_text,
    tally,
    total_text,
)

_SMALL_NET = 20
_MORE_ROOM_FOR_KIND = 10
_STATUS_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}

# Columns get their place on a narrow page in this order: for a lecture's net, and for a big one.
_ALWAYS = (columns.NAME, columns.SHAPE, columns.PARAMS, columns.MACS)
_KIND = (columns.KIND,)
_SHARES = (columns.PARAMS_SHARE, columns.MACS_SHARE)
_REACH = (columns.FIELD, columns.STRIDE)
_COUNTS = (columns.CONNECTIONS, columns.NEURONS, columns.KERNELS)
_SMALL_NET_FIRST = (_COUNTS, _KIND, _REACH, _SHARES)
_BIG_NET_FIRST = (_SHARES, _REACH, _KIND, *((column,) for column in _COUNTS))


class Detail(NamedTuple):
    """What to show of a net. Without a `depth` it is folded to fit; a `batch` adds memory."""

    depth: int | None = None
    explain: bool = False
    batch: int | None = None
    dtype: Dtype = "float32"

    @classmethod
    def asked(
        cls, depth: int | None, explain: bool, batch: int | None, dtype: Dtype | None
    ) -> "Detail":
        """A `dtype` alone asks for the memory of one example."""
        return cls(depth, explain, batch or (1 if dtype else None), dtype or "float32")

    def on_device(self, analysis: Analysis) -> bool:
        """Whether `ram` and `flash` are asked for, or have a budget that is to be explained."""
        figures = (each.figure for each in analysis.graph.expectations)
        return self.dtype == "int8" or (self.explain and any(f in DEVICE_FIGURES for f in figures))


def analysis_blocks(analysis: Analysis, detail: Detail, width: int) -> Iterator[Block]:
    top = tree(analysis)
    parts = overview(analysis, top) if detail.depth is None else at_depth(top, detail.depth)
    table, left_out = _layer_table(parts, analysis, width)
    yield Paragraph(f"{net_title(analysis.graph)}: {counted(len(analysis.rows), 'layer')}", "bold")
    yield table
    yield Paragraph(_totals_text(analysis))
    yield from (Paragraph(remark, "yellow") for remark in foreign_remarks(analysis))
    hints = []
    if any(part.receptive_field for part in parts):
        hints.append("Field and stride are the receptive field and total stride, in input cells.")
    if any(isinstance(part, Group) for part in parts):
        hints.append(f"Some rows are subtotals; --depth {len(row_counts(top))} shows every layer.")
    if left_out:
        missing = listed((column.title.lower() for column in left_out), "and")
        hints.append(f"For {missing}, use a wider terminal or --format csv.")
    if hints:
        yield Hint(" ".join(hints))
    if detail.batch and detail.dtype != "int8":
        yield from _memory_blocks(
            memory(analysis, detail.batch, detail.dtype), bool(analysis.unknown)
        )
    if detail.on_device(analysis):
        yield from device_blocks(analysis, detail.explain)
    if detail.explain:
        yield _arithmetic(analysis.graph, analysis.rows if detail.depth is None else parts)
    if analysis.expectations:
        yield from _expectation_blocks(analysis)


def _layer_table(
    parts: Sequence[Part], analysis: Analysis, width: int
) -> tuple[Table, list[Column]]:
    """The columns that fit, and the counts that do not. Kind and field can go below a row."""
    cells = {
        column: Cells(
            column.title,
            [column.cell(part, analysis) for part in parts],
            column.numeric,
            column.total(analysis),
            tight=column in _SHARES,
        )
        for column in columns.COLUMNS
    }

    def pick(*chosen: Column) -> list[Cells]:
        return [each for column, each in cells.items() if column in chosen]

    small = len(parts) <= _SMALL_NET and all(isinstance(part, Row) for part in parts)
    small = small and Table(*pick(*_ALWAYS, *_COUNTS)).fits(width)
    shown: tuple[Column, ...] = _ALWAYS
    for more in _SMALL_NET_FIRST if small else _BIG_NET_FIRST:
        # Only a lecture's counts are worth squeezing the kind to its first word.
        roomy = columns.KIND in (shown if small else shown + more)
        spare = _MORE_ROOM_FOR_KIND if roomy else 0
        if Table(*pick(*shown, *more)).fits(width - spare):
            shown += more
    notes = ["; ".join(_notes(part, shown)) for part in parts]
    return Table(*pick(*shown), notes=notes), [each for each in _COUNTS if each not in shown]


def _notes(part: Part, shown: Sequence[Column]) -> Iterator[str]:
    """What has no column, unless the name says it already."""
    is_input = isinstance(part, Row) and not part.node.inputs
    if columns.KIND not in shown:
        call = (
            _without_shape(part.node.layer)
            if isinstance(part, Row) and is_input
            else call_text(part)
        )
        kind = part.frame.block if isinstance(part, Group) and part.frame else call
        if part.name.rpartition(".")[2].rstrip(digits) != kind.rstrip(digits):
            yield call
    if columns.FIELD not in shown and part.receptive_field and not is_input:
        stride = stride_text(part.total_stride)
        yield f"field {shape_text(part.receptive_field)}, total stride {stride}"


def _without_shape(input: Layer) -> str:
    keywords = [f"{key}={shortened_argument(text)}" for key, text in input.arguments() if key]
    return ", ".join([input.kind, *keywords])


def _totals_text(analysis: Analysis) -> str:
    totals, bound = analysis.totals, analysis.bound
    frozen = f" and {totals.frozen:,} frozen" if totals.frozen else ""
    weights = bound("params") + counted(totals.params, "parameter") + frozen
    connections = bound("connections") + counted(totals.connections, "connection")
    flops, depth = total_text(analysis, "flops"), total_text(analysis, "depth")
    return f"{weights}, {connections}, {flops} FLOPs, depth {depth}"


def _memory_blocks(needs: Memory, at_least: bool) -> Iterator[Block]:
    step = needs.training
    assert step
    titles = ["Weights", "Activations", "Activation gradients", "Weight gradients"]
    titles.append(f"State of {step.optimizer}")
    held = [step.weights, step.activations, step.activation_gradients]
    title = f"Memory for a batch of {needs.batch:,}, {needs.dtype}"
    yield Table(
        Cells(title, titles, numeric=False, total="Total, at least" if at_least else "Total"),
        _sizes("Inference", [needs.weights, needs.peak_activations or 0, 0, 0, 0]),
        _sizes("Training", [*held, step.gradients, step.optimizer_state]),
    )
    yield Paragraph(
        "Inference counts the weights and the most activations that are alive at once,"
        f" which is while {needs.peak_layer} runs. Training keeps every activation, and is an"
        " estimate. A framework needs working space of its own on top."
    )


def _sizes(title: str, sizes: list[int]) -> Cells:
    texts = [bytes_text(size) if size else "" for size in sizes]
    return Cells(title, texts, total=bytes_text(sum(sizes)))


def _arithmetic(graph: Graph, parts: Sequence[Part]) -> Table:
    rows: list[tuple[str, str, str]] = []
    for part in parts:
        rows.append((part.name, call_text(part), "bold"))
        rows += [(f"  {figure}", text, "") for figure, text in arithmetic(graph, part)]
    names, texts, styles = zip(*rows, strict=True)
    return Table(Cells("Layer", names, False), Cells("Arithmetic", texts, False), styles=styles)


def _expectation_blocks(analysis: Analysis) -> Iterator[Block]:
    statuses, texts = [], []
    runs = groupby(analysis.expectations, lambda each: (each.status, each.expectation.subject))
    for (status, subject), verdicts in runs:
        claims = ", ".join(
            each.expectation.text + ("" if status == "passed" else f" (is {each.actual_text})")
            for each in verdicts
        )
        statuses.append(status)
        texts.append(one_line(f"{subject}: {claims}" if subject else claims))
    title = f"Expectations: {tally(analysis.expectations)}"
    styles = [_STATUS_STYLES[status] for status in statuses]
    yield Table(Cells("Result", statuses, False), Cells(title, texts, False), styles=styles)
    if analysis.graph.settings and "skipped" in statuses:
        yield Hint("An exact expectation describes the net as written, so --set skips it.")
