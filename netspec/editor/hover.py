"""What there is to say about the word under the pointer, in Markdown."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile

from lsprotocol import types

from netspec.analysis import Analysis
from netspec.analysis.explain import explain
from netspec.diagnostics import Span, counted
from netspec.editor.cursor import BUILT_IN, Cursor
from netspec.editor.results import Result, results
from netspec.editor.scanner import Binding, words_of
from netspec.ir.layers import Layer
from netspec.ir.layers.arguments import Arguments
from netspec.ir.shapes import shape_text
from netspec.views.text.reference import layer_entry, signature

_ROWS = 12

SEARCH = """```
search(PARAMETER=[CHOICE, ...], ...)
```

The values that `netspec search` tries for the net's parameters. Other commands ignore it."""


def hover(cursor: Cursor) -> types.Hover | None:
    text = "\n\n---\n\n".join(filter(None, _sections(cursor)))
    return types.Hover(markdown(text), cursor.document.range(cursor.word)) if text else None


def markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


def _sections(cursor: Cursor) -> Iterator[str]:
    word = cursor.word
    if not word.text.isidentifier():
        return
    binding = cursor.binding()
    callee = word if cursor.starts_statement else None
    if callee and cursor.prefix:
        callee = Span(word.source, cursor.bracket.statement[0].start, word.end)
    if binding and binding.kind == "label":
        callee = binding.statement
    if analysis := cursor.project.analysis(cursor.document):
        if cursor.is_figure:
            yield _verdicts(analysis, word)
        elif binding and binding.kind == "net":
            yield _totals(analysis, binding)
        elif callee and callee.source is cursor.document.source:
            yield _figures(analysis, results(analysis, cursor.document).get(callee.start, []))
    if binding:
        yield declaration(binding)
        return
    name = callee.text if callee else ""
    if cursor.call and cursor.call.is_statement and cursor.is_keyword:
        name = cursor.call.callee
    if name not in cursor.blocks and (model := BUILT_IN.get(name.lower())):
        yield reference(model)
    elif name not in cursor.blocks and name.lower() == "search":
        yield SEARCH


@cache
def reference(model: type[Arguments]) -> str:
    if issubclass(model, Layer):
        return layer_entry(model)
    return f"```\n{signature(model)}\n```"


def declaration(binding: Binding) -> str:
    """The line that defines a name; or a whole header or function, with the comment above it."""
    source, line = binding.span.source, binding.span.line
    shown = [source.lines[line - 1].strip()]
    if binding.kind in ("block", "net", "function"):
        end = max(word.end for word in _header(binding.span))
        before = map(str.strip, reversed(source.lines[: line - 1]))
        above = takewhile(lambda text: text.startswith("#"), before)
        lines = source.text[binding.span.start : end].rstrip().split("\n")[:_ROWS]
        keyword = "let" if binding.kind == "function" else binding.kind
        shown = [*reversed([*above]), f"{keyword} {lines[0]}", *lines[1:]]
    return "\n".join(["```netspec", *shown, "```"])


def _header(name: Span) -> Iterator[Span]:
    """The words from a name to its body, or to the end of its statement."""
    depth = 0
    for word in words_of(name.source, name.start):
        if word.text in ("{", "}", ";") or (word.text == "\n" and depth <= 0):
            return
        depth += (word.text in ("(", "[")) - (word.text in (")", "]"))
        yield word


def _figures(analysis: Analysis, runs: Sequence[Result]) -> str:
    if len(runs) == 1 and not runs[0].is_call:
        return _arithmetic(analysis, runs[0].name)
    if not runs:
        return ""
    costs = [analysis.cost_of(run.region.start, run.region.stop) for run in runs]
    lines = ["| | shape | params | MACs |", "|:--|--:|--:|--:|"]
    for run, cost in zip(runs[:_ROWS], costs, strict=False):
        shape = shape_text(analysis.by_name[run.region.result].shape)
        lines.append(f"| `{run.name}` | {shape} | {cost.params:,} | {cost.macs:,} |")
    if len(runs) > _ROWS:
        lines.append(f"| {len(runs) - _ROWS:,} more | | | |")
    if len(runs) > 1 and not _are_nested(runs):
        params, macs = sum(cost.params for cost in costs), sum(cost.macs for cost in costs)
        lines.append(f"| all {len(runs):,} | | {params:,} | {macs:,} |")
    return "\n".join(lines)


def _are_nested(runs: Sequence[Result]) -> bool:
    """The calls of a block to itself hold one another, so their figures do not add up."""
    return any(later.region.start < run.region.stop for run, later in pairwise(runs))


def _arithmetic(analysis: Analysis, name: str) -> str:
    graph, row = analysis.graph, analysis.by_name[name]
    inputs = ", ".join(shape_text(graph.by_name[each].shape) for each in row.node.inputs)
    flow = f"{inputs} → {shape_text(row.shape)}" if inputs else shape_text(row.shape)
    steps = explain(graph, row.node)
    if row.receptive_field:
        steps.append(("receptive field", shape_text(row.receptive_field)))
    return "\n".join([f"`{name}`: {flow}", "", *(f"- {key}: `{text}`" for key, text in steps)])


def _totals(analysis: Analysis, net: Binding) -> str:
    if net.span.source.path != analysis.graph.sources[0].path or not analysis.graph.outputs:
        return ""
    totals = analysis.totals
    layers = counted(len(analysis.rows), "layer")
    return f"{layers}, {totals.params:,} params, {totals.macs:,} MACs, depth {totals.depth:,}"


def _verdicts(analysis: Analysis, figure: Span) -> str:
    lines = {
        f"- `{verdict.text}` {verdict.status}: {figure.text} is {verdict.actual_text}": None
        for verdict in analysis.expectations
        if str(verdict.expectation.span) == str(figure)
    }
    return "\n".join([*lines][:_ROWS])
