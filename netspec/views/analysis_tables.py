"""What `analyze` says of one net: its layers, totals, memory, arithmetic and expectations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from netspec.analysis import Analysis, Row, Totals, Verdict
from netspec.analysis.explain import explain
from netspec.analysis.folding import Group, Part, at_depth, overview, row_counts, tree
from netspec.analysis.memory import Dtype, Memory, memory
from netspec.diagnostics import counted
from netspec.graph import Graph
from netspec.layers.formula import equation, plus
from netspec.views import columns
from netspec.views.columns import Column, bytes_text, call_text
from netspec.views.page import Block, Cells, Paragraph, Table, printable

_SMALL_NET = 20
_STATUS_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}

# A table that is wider than the page is split in the first of these ways that fits.
_COSTS = (columns.PARAMS, columns.PARAMS_SHARE, columns.MACS, columns.MACS_SHARE)
_REACH = (columns.FIELD, columns.STRIDE)
_IN_TWO = (
    (columns.KIND, columns.SHAPE, columns.NEURONS, *_REACH),
    (columns.KERNELS, *_COSTS[:2], columns.CONNECTIONS, *_COSTS[2:]),
)
_IN_THREE = (
    (columns.KIND, columns.SHAPE, *_REACH),
    _COSTS,
    (columns.NEURONS, columns.KERNELS, columns.CONNECTIONS),
)
_LECTURE = (
    *(columns.SHAPE, columns.NEURONS, columns.KERNELS),
    *(columns.PARAMS, columns.CONNECTIONS, columns.MACS),
)


class Detail(NamedTuple):
    """What to show of a net. Without a `depth` it is folded to fit; a `batch` adds memory."""

    depth: int | None = None
    explain: bool = False
    batch: int | None = None
    dtype: Dtype = "float32"


def analysis_blocks(analysis: Analysis, detail: Detail, width: int) -> Iterator[Block]:
    top = tree(analysis)
    parts = overview(analysis, top) if detail.depth is None else at_depth(top, detail.depth)
    title = f"{net_title(analysis.graph)}: {counted(len(analysis.rows), 'layer')}"
    if any(isinstance(part, Group) for part in parts):
        title += f" in {counted(len(parts), 'row')} (--depth {len(row_counts(top))} shows all)"
    yield Paragraph(title, "bold")
    yield from _layer_tables(parts, analysis.totals, width)
    yield Paragraph(_totals_text(analysis.totals))
    if detail.batch:
        yield from _memory_blocks(memory(analysis, detail.batch, detail.dtype))
    if detail.explain:
        yield _arithmetic(analysis.graph, analysis.rows if detail.depth is None else parts)
    if analysis.expectations:
        yield from _expectation_blocks(analysis)


def net_title(graph: Graph) -> str:
    """`ResNet(depth=18)`: the name, with the parameters that were set."""
    settings = ", ".join(f"{name}={text}" for name, text in graph.settings.items())
    return printable(f"{graph.name}({settings})" if settings else graph.name)


def _layer_tables(parts: Sequence[Part], totals: Totals, width: int) -> list[Table]:
    @cache
    def cells(column: Column) -> Cells:
        texts = [column.cell(part, totals) for part in parts]
        tight = column in (columns.PARAMS_SHARE, columns.MACS_SHARE)
        return Cells(column.title, texts, column.numeric, column.total(totals), tight)

    def table(chosen: Sequence[Column]) -> Table:
        return Table(*map(cells, (columns.NAME, *chosen)))

    whole = table(columns.COLUMNS[1:])
    if whole.fits(width):
        return [whole]
    if len(parts) <= _SMALL_NET and all(isinstance(part, Row) for part in parts):
        name, *figures = table(_LECTURE).columns
        room = width - sum(Table(name, *figures).widths(2 * width)) - 2
        kinds = [_shortened(text, room) for text in cells(columns.KIND).texts]
        lecture = Table(name, Cells("Kind", kinds, numeric=False), *figures)
        if lecture.fits(width):
            return [lecture, table((columns.KIND, *_REACH))]
    halves = [*map(table, _IN_TWO)]
    return halves if all(half.fits(width) for half in halves) else [*map(table, _IN_THREE)]


def _shortened(call: str, room: int) -> str:
    """The call with as many whole arguments as there is room for."""
    if len(call) <= room:
        return call
    kind, _, arguments = call.partition("(")
    kept = arguments[: max(0, room - len(f"{kind}(…)") + len(", "))].rpartition(", ")[0]
    return f"{kind}({kept}…)" if kept else kind


def _totals_text(totals: Totals) -> str:
    frozen = f" and {totals.frozen:,} frozen" if totals.frozen else ""
    weights = counted(totals.params, "parameter") + frozen
    return f"{weights}, {totals.flops:,} FLOPs, depth {totals.depth:,}"


def _memory_blocks(needs: Memory) -> Iterator[Block]:
    titles = ["Weights", "Activations"]
    inference = [needs.weights, needs.peak_activations]
    method = (
        "Inference counts the weights and the most activations that are alive at once,"
        f" which is while {needs.peak_layer} runs."
    )
    sizes = [_sizes("Inference", inference + [0] * (3 if needs.training else 0))]
    if step := needs.training:
        titles += ["Activation gradients", "Weight gradients", f"State of {step.optimizer}"]
        held = [step.weights, step.activations, step.activation_gradients]
        sizes.append(_sizes("Training", [*held, step.gradients, step.optimizer_state]))
        method += " Training keeps every activation, and is an estimate."
    title = f"Memory for a batch of {needs.batch:,}, {needs.dtype}"
    yield Table(Cells(title, titles, numeric=False, total="Total"), *sizes)
    yield Paragraph(f"{method} A framework needs working space of its own on top.", "dim")


def _sizes(title: str, sizes: list[int]) -> Cells:
    texts = [bytes_text(size) if size else "" for size in sizes]
    return Cells(title, texts, total=bytes_text(sum(sizes)))


def arithmetic(graph: Graph, part: Part) -> list[tuple[str, str]]:
    """The steps of a layer; for a group, the sums over what it holds."""
    if isinstance(part, Row):
        return explain(graph, part.node)
    return [
        (title, equation(plus(*(getattr(child.cost, figure) for child in part.children))))
        for figure, title in (("params", "params"), ("connections",) * 2, ("macs", "MACs"))
        if getattr(part.cost, figure)
    ]


def _arithmetic(graph: Graph, parts: Sequence[Part]) -> Table:
    rows: list[tuple[str, str, str]] = []
    for part in parts:
        rows.append((part.name, call_text(part), "bold"))
        rows += [(f"  {figure}", text, "") for figure, text in arithmetic(graph, part)]
    names, texts, styles = zip(*rows, strict=True)
    return Table(Cells("Layer", names, False), Cells("Arithmetic", texts, False), styles=styles)


def tally(verdicts: Sequence[Verdict]) -> str:
    """`33 passed, 1 failed`."""
    counts = Counter[str](verdict.status for verdict in verdicts)
    return ", ".join(f"{counts[status]:,} {status}" for status in _STATUS_STYLES if counts[status])


def _expectation_blocks(analysis: Analysis) -> Iterator[Block]:
    statuses, texts = [], []
    runs = groupby(analysis.expectations, lambda each: (each.status, each.expectation.subject))
    for (status, subject), verdicts in runs:
        claims = ", ".join(
            each.expectation.text + ("" if status == "passed" else f" (is {each.actual_text})")
            for each in verdicts
        )
        statuses.append(status)
        texts.append(printable(f"{subject}: {claims}" if subject else claims))
    title = f"Expectations: {tally(analysis.expectations)}"
    styles = [_STATUS_STYLES[status] for status in statuses]
    yield Table(Cells("Result", statuses, False), Cells(title, texts, False), styles=styles)
    if analysis.graph.settings and "skipped" in statuses:
        yield Paragraph(
            "An exact expectation describes the net as written, so --set skips it.", "dim"
        )
