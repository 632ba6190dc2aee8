"""How figures, layers and nets are written, in every view."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from netspec.analysis import Analysis, Row, Verdict
from netspec.analysis.explain import explain
from netspec.analysis.folding import Part
from netspec.diagnostics import counted, listed
from netspec.ir.graph import Graph
from netspec.ir.layers import Layer
from netspec.ir.layers.formula import equation, plus
from netspec.ir.shapes import shape_text
from netspec.ir.values import brief

_LONGEST_ARGUMENT = 40


def one_line(text: str) -> str:
    """A path or an expression on one line, with nothing in it that would drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(text.split()))


def number_text(number: int) -> str:
    """`122,304`; nothing for zero, so that the figures that matter stand out."""
    return f"{number:,}" if number else ""


def share_text(part: int, whole: int) -> str:
    """`12.3%`; nothing for zero."""
    if not part:
        return ""
    text = f"{part / whole:.1%}"
    return {"0.0%": "<0.1%", "100.0%": "100%" if part == whole else ">99%"}.get(text, text)


def bytes_text(size: int) -> str:
    """`97.7 MiB`."""
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min(max(0, size.bit_length() - 1) // 10, len(units) - 1)
    return f"{size / 1024**power:,.1f} {units[power]}" if power else f"{size} B"


def stride_text(stride: Sequence[float] | None) -> str:
    """A stride or a field: `4`, or `4x2` where the axes differ."""
    texts = [str(step) if isinstance(step, int) else f"{step:.4g}" for step in stride or ()]
    return texts[0] if len(set(texts)) == 1 else shape_text(texts)


def shortened_argument(text: str) -> str:
    """`[…]` in place of a long list."""
    return "[…]" if len(text) > _LONGEST_ARGUMENT and text.startswith("[") else text


@lru_cache(maxsize=4096)
def layer_text(layer: Layer, whole: bool = False) -> str:
    """The call as a spec writes it. Unless it is wanted `whole`, `[…]` stands for a long list."""
    if whole:
        return str(layer)
    texts = [
        (f"{key}=" if key else "") + shortened_argument(text) for key, text in layer.arguments()
    ]
    return f"{layer.kind}({', '.join(texts)})" if texts else layer.kind


def call_text(part: Part, whole: bool = False) -> str:
    """A layer or a block call with its arguments; for a run of layers, their number."""
    if isinstance(part, Row):
        text = layer_text(part.node.layer, whole)
        return f"{text}, shared" if part.node.shares and not whole else text
    if part.frame is None:
        return counted(part.layers, "layer")
    arguments = ", ".join(brief(value) for _, value in part.frame.values)
    return f"{part.frame.block}({arguments})"


def net_title(graph: Graph) -> str:
    """`ResNet(depth=18)`: the name, with the parameters that were set."""
    settings = ", ".join(f"{name}={text}" for name, text in graph.settings.items())
    return one_line(f"{graph.name}({settings})" if settings else graph.name)


def net_titles(graphs: Sequence[Graph]) -> list[str]:
    """Each net's title; where two are the same, their files tell them apart."""
    titles = [*map(net_title, graphs)]
    counts = Counter(titles)
    return [
        one_line(graph.sources[0].path) if counts[title] > 1 and graph.sources else title
        for graph, title in zip(graphs, titles, strict=True)
    ]


def arithmetic(graph: Graph, part: Part) -> list[tuple[str, str]]:
    """The steps of a layer; for a group, the sums over what it holds."""
    if isinstance(part, Row):
        return explain(graph, part.node)
    return [
        (title, equation(plus(*(getattr(child.cost, figure) for child in part.children))))
        for figure, title in (("params", "params"), ("connections",) * 2, ("macs", "MACs"))
        if getattr(part.cost, figure)
    ]


def result_text(part: Part) -> str:
    """Its shape, which a foreign row may lack."""
    return shape_text(part.shape) or "?"


def total_text(analysis: Analysis, total: str) -> str:
    """`1,728`, or `at least 1,728`."""
    return f"{analysis.bound(total)}{getattr(analysis.totals, total):,}"


def foreign_remarks(analysis: Analysis) -> list[str]:
    """Which rows are foreign, and why the totals are lower bounds, if they are."""
    if not analysis.foreign:
        return []
    counts = Counter(layer.op for layer in analysis.foreign.values() if layer.reason)
    causes = [op if count == 1 else f"{op} ({count:,})" for op, count in counts.items()]
    remarks = [
        f"{counted(len(analysis.foreign), 'foreign row')}, since the language cannot say"
        f" this model's {some(causes, 8)}."
    ]
    rows: dict[tuple[str, ...], list[str]] = {}
    for name, facts in analysis.unknown.items():
        rows.setdefault(facts, []).append(f"`{name}` ({analysis.foreign[name].op})")
    if gaps := [f"the {listed(facts, 'and')} of {some(each, 2)}" for facts, each in rows.items()]:
        remarks.append(
            f"The totals are lower bounds. The model does not tell {'; nor '.join(gaps)}."
        )
    return [*map(one_line, remarks)]


def some(words: Sequence[str], most: int) -> str:
    """`a, b and 5 more`."""
    more = [f"{len(words) - most:,} more"] if words[most:] else []
    return listed([*words[:most], *more], "and")


def tally(verdicts: Sequence[Verdict]) -> str:
    """`33 passed, 1 failed`."""
    counts = Counter[str](verdict.status for verdict in verdicts)
    statuses = ("passed", "failed", "skipped")
    return ", ".join(f"{counts[status]:,} {status}" for status in statuses if counts[status])
