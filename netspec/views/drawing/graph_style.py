"""The graph style: boxes and arrows, with a frame around each open block."""

from bisect import bisect_right
from collections.abc import Sequence
from math import ceil, sqrt
from typing import NamedTuple
from xml.etree.ElementTree import Element

from netspec.ir.layers import Add, Layer, Mul, Sub
from netspec.views.drawing import canvas, captions, layout
from netspec.views.drawing.canvas import Point, Text
from netspec.views.drawing.items import Flow, Item, in_drawing_order
from netspec.views.drawing.layout import Box, Layout, Link, Spacing
from netspec.views.drawing.outline import Outline
from netspec.views.families import LOOKS, Colour
from netspec.views.wording import one_line

MOST_BOXES = 110
"""By default, blocks are opened as far as this many boxes allow."""

_SPACING = Spacing(across=10, along=13)
_PADDING = 7
_TITLE_BAR = 11
_FRAME = Colour("#64748b", "#a3adbd")
_TALLEST = 760
"""A longer picture is broken into columns."""
_SIGNS: dict[type[Layer], str] = {Add: "+", Sub: "−", Mul: "×"}
"""By convention these are a sign in a circle, where there is nothing else to say."""


class _Tile(NamedTuple):
    """Something that is drawn, and waits for its place."""

    element: Element
    box: Box
    takes_arrow: bool = True


def marked(outline: Outline, item: Item, family: str) -> Element:
    """A group that says which layers it stands for."""
    group = Element("g", {"class": f"item {family}"})
    group.attrib |= {"data-start": str(item.start), "data-stop": str(item.end)}
    if item.times > 1:
        group.set("data-period", str(item.stop - item.start))
    canvas.add(group, "title").text = one_line(captions.tooltip(outline, item))
    return group


def box_lines(outline: Outline, item: Item, within: str) -> tuple[list[Text], str]:
    """The text of a box, and the family that colours it."""
    operation, options, notes, family = captions.caption(outline, item)
    first = (", " if " " in operation else " ").join([operation, *options])
    name = captions.name_of(item, within)
    labelled = captions.is_labelled(outline, item)
    if labelled and len(name) <= 10 and not item.is_run:
        first, name = f"{name}: {first}", ""
    elif not (labelled or item.block or item.is_run or LOOKS[family].named):
        name = ""
    second = " · ".join(filter(None, [name, ", ".join(notes)]))
    return [Text(first, 9), *([Text(second, 7, faint=True)] if second else [])], family


def with_outputs(outline: Outline, items: Sequence[Item]) -> list[Flow]:
    """The flows among the items, and to the net's outputs, which count on from the items."""
    flows = outline.flows(items)
    for target, output in enumerate(outline.graph.outputs, len(items)):
        tensor = outline.index[output.node]
        source = bisect_right(items, tensor, key=lambda item: item.start) - 1
        flows.append(Flow(source, target, tensor))
    return flows


def output_names(outline: Outline) -> list[str]:
    outputs = outline.graph.outputs
    names = (captions.shortened(output.name, 30) for output in outputs)
    return [f"output: {name}" if len(outputs) > 1 else "output" for name in names]


def draw(outline: Outline, items: Sequence[Item], widest: float) -> tuple[Element, Point]:
    tiles = [_tile(outline, item, "", 0) for item in items]
    tiles += [_output(name) for name in output_names(outline)]
    order, flows = in_drawing_order(len(tiles), with_outputs(outline, items), main=len(items))
    tiles = [tiles[number] for number in order]
    labels = _labels(outline, flows, 0)
    boxes, links = [tile.box for tile in tiles], _links(flows, labels)

    lengths = layout.length_up_to(boxes, links, gap=24)
    width = max(box.width for box in boxes) + 50
    is_tall = lengths[-1] > min(_TALLEST, widest)
    columns = ceil(sqrt(1.1 * lengths[-1] / width)) if is_tall else 1
    columns = int(min(columns, ceil(lengths[-1] / 520), max(1, widest / width)))
    starts = layout.breaks(lengths, links, columns)
    placed = layout.arrange_in_columns(boxes, links, _SPACING, starts)
    return _assembled(tiles, flows, labels, placed), placed.size


def _labels(outline: Outline, flows: Sequence[Flow], shift: int) -> list[Text | None]:
    """A tensor's shape is written once, however many layers read it."""
    last = {flow.tensor: number for number, flow in enumerate(flows)}
    labels: list[Text | None] = [None] * len(flows)
    for tensor, number in last.items():
        shapes = outline.nodes[tensor].shape, outline.nodes[tensor + shift].shape
        labels[number] = Text(captions.shape_label(*shapes), 7.5, faint=True)
    return labels


def _links(flows: Sequence[Flow], labels: Sequence[Text | None]) -> list[Link]:
    return layout.straightened(
        [
            Link(flow.source, flow.target, label and (label.width + 6, label.height))
            for flow, label in zip(flows, labels, strict=True)
        ]
    )


def _assembled(
    tiles: Sequence[_Tile], flows: Sequence[Flow], labels: Sequence[Text | None], placed: Layout
) -> Element:
    group = Element("g")
    for tile, corner in zip(tiles, placed.corners, strict=True):
        canvas.place(group, tile.element, *corner)
    for flow, label, route in zip(flows, labels, placed.routes, strict=True):
        canvas.wire(group, route.curve, arrow=tiles[flow.target].takes_arrow)
        if label:
            canvas.write(group, [label], route.label[0], route.label[1] - label.height / 2)
    return group


def _tile(outline: Outline, item: Item, within: str, shift: int) -> _Tile:
    if item.children:
        return _frame(outline, item, within, shift + item.shift)
    lines, family = box_lines(outline, item, within)
    group = marked(outline, item, family)
    layer = outline.nodes[item.start].layer
    plain = [line.words for line in lines] == [layer.kind] and item.times == 1
    if plain and (sign := _SIGNS.get(type(layer))):
        canvas.add(group, "circle", "body", cx=9, cy=9, r=9, **LOOKS[family].colour._asdict())
        canvas.write(group, [Text(sign, 12)], 9, 1.6)
        return _Tile(group, Box(18, 18, round=True))

    count = Text(captions.count_of(item), 9.5, bold=True)
    width, height = canvas.extent(lines)
    badge = count.width + 6 if count.words else 0
    size = width, height = max(width + 12 + badge, 56), height + 7
    pile = 3 if count.words else 0
    if pile:
        canvas.rectangle(group, "body", (pile, pile), size, LOOKS[family].colour, rx=4)
    canvas.rectangle(group, "body", (0, 0), size, LOOKS[family].colour, rx=4)
    canvas.write(group, lines, (width - badge) / 2, 3.5)
    if pile:
        canvas.write(group, [count], width - 6, (height - count.height) / 2, "end")
    return _Tile(group, Box(width + pile, height + pile))


def _output(name: str) -> _Tile:
    group, text = Element("g", {"class": "output"}), Text(name, 9)
    width, height = text.width + 22, text.height + 7
    canvas.rectangle(group, "body", (0, 0), (width, height), LOOKS["output"].colour, rx=height / 2)
    canvas.write(group, [text], width / 2, 3.5)
    return _Tile(group, Box(width, height))


def _frame(outline: Outline, item: Item, within: str, shift: int) -> _Tile:
    """An open block is laid out by itself, and is one box to what lies around it."""
    scope = item.scope
    children = [_tile(outline, child, scope, shift) for child in item.children]
    way_in, way_out = (_Tile(Element("g"), layout.JUNCTION, takes_arrow=False) for _ in range(2))
    tiles = [way_in, *children, way_out]
    flows = [Flow(s + 1, t + 1, tensor) for s, t, tensor in outline.flows(item.children)]
    labels = _labels(outline, flows, shift)
    labels = [label if flow.source else None for flow, label in zip(flows, labels, strict=True)]
    flows.append(Flow(len(children), len(children) + 1, item.stop - 1))
    labels.append(None)
    placed = layout.arrange([tile.box for tile in tiles], _links(flows, labels), _SPACING)
    fan = sum(flow.source == 0 for flow in flows)

    title = Text(captions.title_of(item, within), 8.5, bold=True)
    count = Text(captions.count_of(item), 11, bold=True)
    x_in, x_out = placed.corners[0][0] + 2, placed.corners[-1][0] + 2
    if fan > 2 and abs(x_out - x_in) < 30:  # so that a column of such blocks runs straight
        for flow, route in zip(flows, placed.routes, strict=True):
            if flow.source == 0:
                route.curve[:2] = [(x + x_out - x_in, y) for x, y in route.curve[:2]]
        x_in = x_out
    left = _PADDING + max(0, title.width + 5 - x_in)
    width = ceil(left + max(placed.size[0], x_in + count.width + 5) + _PADDING)
    top = _TITLE_BAR if fan > 1 else _TITLE_BAR - 6
    height = ceil(top + placed.size[1])

    group = marked(outline, item, "frame")
    dashes = {"stroke_dasharray": "4 2.5"} if count.words else {}
    canvas.rectangle(
        group, "outline", (0, 0), (width, height), _FRAME, rx=7, fill_opacity=0.06, **dashes
    )
    canvas.write(group, [title], _PADDING, 4, "start")
    if count.words:
        canvas.write(group, [count], width - _PADDING, 2.5, "end")
    canvas.wire(group, canvas.straight((left + x_in, -1), (left + x_in, top + 4.5)), arrow=False)
    canvas.wire(
        group, canvas.straight((left + x_out, height - 6), (left + x_out, height + 1)), arrow=False
    )
    canvas.place(group, _assembled(tiles, flows, labels, placed), left, top)
    return _Tile(group, Box(width, height, (left + x_in, left + x_out)), takes_arrow=False)
