"""The words in a picture."""

import re
from string import digits
from typing import NamedTuple

from netspec.analysis import Analysis
from netspec.diagnostics import counted
from netspec.ir.graph import Node
from netspec.ir.layers import Input, Trait
from netspec.ir.shapes import Shape
from netspec.views.drawing.items import Item
from netspec.views.drawing.outline import Outline
from netspec.views.families import shown_family, touches_up
from netspec.views.wording import layer_text, net_title

# The shapes show what padding does, and the other arguments do not change the structure.
_SHOWN = ("stride", "dilation", "groups", "multiplier", "to", "mode", "window", "shift")


class Caption(NamedTuple):
    operation: str
    """Such as `conv 5×5, 6`, or the name of a block."""
    options: list[str]
    """Such as `stride 2`."""
    notes: list[str]
    """The activation and the like; for a block, its size."""
    family: str


def shortened(text: str, most: int) -> str:
    """The middle goes, because names differ most at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def rounded(number: float, digits: int = 3) -> str:
    """`156`, `60K`, `25.6M`."""
    number = float(f"{number:.{digits}g}")
    power = sum(abs(number) >= 1000**n for n in range(1, 5))
    return f"{number / 1000**power:g}{' KMGT'[power]}".strip()


def shape_label(shape: Shape, last: Shape | None = None) -> str:
    """`28×28×6`; with the shape of a `last` repeat that differs, `56×56×(64…224)`."""
    pairs = zip(shape, last or shape, strict=False)
    return "×".join(str(a) if a == b else f"({a}…{b})" for a, b in pairs) or "?"


def heading(analysis: Analysis) -> tuple[str, str]:
    """The name of the net with its settings, and its totals."""
    title, totals = shortened(net_title(analysis.graph), 80), analysis.totals
    params = analysis.bound("params") + counted(totals.params, "parameter")
    return title, f"{params}, {analysis.bound('macs')}{counted(totals.macs, 'MAC')}"


def is_labelled(outline: Outline, item: Item) -> bool:
    """Whether the spec gave the item its name."""
    if item.block:
        return not re.fullmatch(rf"(.*\.)?{re.escape(item.block)}_?\d+", item.name)
    return item.name in outline.graph.regions


def name_of(item: Item, within: str = "", most: int = 30) -> str:
    """`unit2–4`, without the name of the block that it is drawn `within`."""
    name = shortened(item.name.removeprefix(f"{within}."), most)
    if not item.last_name:
        return name
    last = item.last_name.rpartition(".")[2]
    stem = last.rstrip(digits)
    if stem != last and re.fullmatch(rf"{re.escape(stem)}\d+", item.name.rpartition(".")[2]):
        return f"{name}–{last.removeprefix(stem)}"
    return f"{name} … {shortened(last, most)}"


def title_of(item: Item, within: str) -> str:
    """Of a frame. The boxes of a plain repeat carry the names."""
    return "repeat" if item.last_name and not item.block else name_of(item, within)


def count_of(item: Item) -> str:
    return (
        f"×{item.times:,}{' side by side' if item.side_by_side else ''}" if item.times > 1 else ""
    )


def tooltip(outline: Outline, item: Item) -> str:
    if item.stop - item.start == 1:
        node = outline.nodes[item.start]
        return f"{node.name}: {layer_text(node.layer)}"
    name = f"{item.name} … {item.last_name}" if item.is_run else item.name
    return f"{name}: {counted(item.end - item.start, 'layer')}"


def caption(outline: Outline, item: Item) -> Caption:
    nodes = outline.nodes[item.start : item.stop]
    if main := outline.main_layer(item.start, item.stop):
        place = outline.index[main.name] - item.start
        notes = [note for node in nodes[place:] for note in notes_on(node, node is main)]
        if before := [note for node in nodes[:place] for note in notes_on(node, False)]:
            notes += [f"after {before[0]}", *before[1:]]
        return Caption(*_operation(outline, main), notes, shown_family(main.layer))
    params = outline.analysis.cost_of(item.start, item.end).params
    notes = [counted(item.end - item.start, "layer"), f"{rounded(params)} params"]
    operation = notes.pop(0) if item.is_run else item.block or "repeat"
    working = {shown_family(node.layer) for node in nodes if not touches_up(node.layer)}
    return Caption(operation, [], notes, working.pop() if len(working) == 1 else "block")


def notes_on(node: Node, is_main: bool) -> list[str]:
    notes = [] if is_main else [node.kind]
    if node.layer.activation.name not in ("linear", node.kind):
        notes.append(str(node.layer.activation))
    if isinstance(node.layer, Input):
        notes += _expected(node.layer)
    if node.shares and is_main:
        notes.append(f"shares {shortened(node.shares, 24)}")
    return notes


def _expected(input: Input) -> list[str]:
    """`0…255`, `BGR`, `standardized`. The tooltip has the numbers for each channel."""
    notes = ["…".join(f"{bound:g}" for bound in input.range)] if input.range else []
    if input.bgr:
        notes.append("BGR")
    if input.std != 1:
        notes.append("standardized")
    elif input.mean != 0:
        notes.append("centred")
    return notes


def _operation(outline: Outline, node: Node) -> tuple[str, list[str]]:
    if not node.inputs:
        return node.kind, []
    layer = node.layer.canonical(outline.graph.input_shape(node))
    arguments = [(key, re.sub(r"(?<=\d)x", "×", text)) for key, text in layer.arguments()]
    required = [text for key, text in arguments if key is None and not text.startswith("[")]
    if layer.has(Trait.CONVOLVES):
        required.reverse()  # papers give the window before the number of maps
    options = [f"{key} {text}" for key, text in arguments if key in _SHOWN]
    if heads := getattr(layer, "heads", None):
        return f"{node.kind}, {counted(heads, 'head')}", options
    if getattr(layer, "connect", None):
        options.append("sparse")
    return shortened(f"{node.kind} {', '.join(required)}".strip(), 36), options
