"""The maps style: the textbook figure of stacked feature maps, from left to right."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, product
from math import ceil, sqrt
from typing import NamedTuple
from xml.etree.ElementTree import Element

from netspec.ir.layers import Concat, Flatten, Windowed
from netspec.views.drawing import canvas, captions, layout
from netspec.views.drawing.canvas import Point, Text
from netspec.views.drawing.graph_style import marked
from netspec.views.drawing.items import Flow, Item, in_drawing_order
from netspec.views.drawing.layout import Box, Link, Spacing
from netspec.views.drawing.outline import Outline
from netspec.views.drawing.stacks import Rect, Stack
from netspec.views.families import LOOKS, touches_up

MOST_BOXES = 36
"""By default, blocks are opened as far as this many layers allow."""

_GAP = 7
"""Between a stack and its captions."""
_LONGEST_VIEW = 110
"""Stacks that are further apart are joined by an arrow."""
_WIDEST = 1300
"""A longer picture is broken into rows."""


@dataclass
class _Stage:
    """A tensor that is drawn, and what made it."""

    item: Item
    result: int
    sources: list[int]
    before: list[Item]
    """The layers that flatten or join what it reads."""
    after: list[Item]
    """Those that touch up its result."""


@dataclass
class _Cell:
    """A stack between its captions."""

    stage: _Stage
    stack: Stack
    family: str
    above: list[Text]
    below: list[Text]
    band: float = 0
    """The height that is kept free for the stack."""
    centre: Point = (0, 0)
    row: int = 0

    @cached_property
    def width(self) -> float:
        return max(self.stack.width, canvas.extent(self.above + self.below)[0])

    @cached_property
    def bounds(self) -> Rect:
        """Of the stack."""
        width, height = self.stack.width, self.stack.height
        return Rect(self.centre[0] - width / 2, self.centre[1] - height / 2, width, height)

    def captions(self) -> Iterator[tuple[list[Text], Rect]]:
        x, y = self.centre
        for lines in (self.above, self.below):
            width, height = canvas.extent(lines)
            offset = -self.band / 2 - _GAP - height if lines is self.above else self.band / 2 + _GAP
            yield lines, Rect(x - width / 2, y + offset, width, height)


def _reading_order(cell: _Cell) -> tuple[int, float]:
    return cell.row, cell.centre[0]


def _flat(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        yield from _flat(item.children) if item.children and item.times == 1 else (item,)


def _stages(outline: Outline, items: Sequence[Item]) -> list[_Stage]:
    """Layers that only touch up, flatten or join maps become notes on their neighbours."""
    items = list(_flat(items))
    reads: list[list[int]] = [[] for _ in items]
    for flow in outline.flows(items):
        reads[flow.target].append(flow.source)
    stages: list[_Stage] = []
    gives: list[tuple[list[int], list[Item]]] = []
    for item, inputs in zip(items, reads, strict=True):
        sources = list(dict.fromkeys(source for n in inputs for source in gives[n][0]))
        before = list(dict.fromkeys(note for n in inputs for note in gives[n][1]))
        nodes, result = outline.nodes[item.start : item.stop], outline.result(item)
        readers = outline.readers[result]
        passed_on = len(nodes) == 1 and len(readers) <= 2 and len(outline.nodes) not in readers
        joins_two = isinstance(nodes[0].layer, Concat) and len(sources) == 2 and not before
        is_note = all(touches_up(node.layer) for node in nodes) and not before
        if passed_on and (joins_two or isinstance(nodes[0].layer, Flatten)):
            gives.append((sources, [*before, item]))
        elif is_note and outline.readers[stages[sources[0]].result] == [item.start]:
            stage = stages[sources[0]]
            stage.after.append(item)
            stage.result = result
            gives.append((sources, []))
        else:
            gives.append(([len(stages)], []))
            stages.append(_Stage(item, result, sources, before, []))
    return stages


def _wrapped(words: Sequence[str], size: float) -> list[Text]:
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) < 13:
            lines[-1] += f", {word}"
        else:
            lines.append(word)
    return [Text(line, size, faint=True) for line in lines]


def _name(outline: Outline, item: Item) -> str:
    """Short, because the widest line sets the width of a cell."""
    if item.last_name and not item.block and (main := outline.main_layer(item.start, item.stop)):
        last = outline.nodes[outline.index[main.name] + item.shift]
        item = item._replace(name=main.name, last_name=last.name)
    name = captions.name_of(item)
    if len(name) > 18 or captions.is_labelled(outline, item):
        return captions.name_of(item, item.name.rpartition(".")[0], 18)
    return "input" if name == "input1" and len(outline.graph.inputs) == 1 else name


def _cell(outline: Outline, stage: _Stage, longest: int) -> _Cell:
    item, shape = stage.item, outline.nodes[stage.result].shape
    operation, options, notes, family = captions.caption(outline, item)
    above = [Text(_name(outline, item), 9.5, bold=True), Text(captions.shape_label(shape), 9.5)]
    if family == "convolution":
        operation = operation.partition(",")[0]  # the shape gives the number of maps
    below = [Text(operation, 9)] if family != "input" else []
    if item.times > 1:
        below.append(Text(captions.count_of(item), 9.5, bold=True))
    kinds = list(dict.fromkeys(outline.nodes[each.start].kind for each in stage.before))
    before = [f"after {kind}" for kind in kinds[:1]] + kinds[1:]
    touching = (node for each in stage.after for node in outline.nodes[each.start : each.stop])
    after = dict.fromkeys(note for node in touching for note in captions.notes_on(node, False))
    below += _wrapped([*options, *notes, *after, *before], 8)
    return _Cell(stage, Stack.of(shape, longest), family, above, below)


def _marked(outline: Outline, cell: _Cell) -> Element:
    """It also stands for the layers in its notes, which need not be its neighbours."""
    stage = cell.stage
    element = marked(outline, stage.item, cell.family)
    stop, apart = stage.item.end, list(stage.before)
    for item in stage.after:
        if item.start == stop:
            stop = item.end
        else:
            apart.append(item)
    element.set("data-stop", str(stop))
    if apart:
        element.set("data-notes", " ".join(f"{item.start}-{item.end}" for item in apart))
    return element


def draw(outline: Outline, items: Sequence[Item], widest: float) -> tuple[Element, Point]:
    stages = _stages(outline, items)
    flows = [Flow(source, n, 0) for n, stage in enumerate(stages) for source in stage.sources]
    first_output = outline.index[outline.graph.outputs[0].node]
    main = max(n for n, stage in enumerate(stages) if stage.item.start <= first_output)
    order, flows = in_drawing_order(len(stages), flows, main)
    longest = max(max(outline.nodes[stage.result].shape[:-1], default=1) for stage in stages)
    cells = [_cell(outline, stages[number], longest) for number in order]
    size, routes = _arrange(cells, flows, widest)

    group = Element("g")
    for cell in cells:
        element = _marked(outline, cell)
        cell.stack.draw(element, cell.centre, LOOKS[cell.family].colour)
        for lines, rect in cell.captions():
            canvas.write(element, lines, cell.centre[0], rect.y)
        group.append(element)
    from_left = sorted(cells, key=_reading_order)
    for _, incoming in groupby(zip(flows, routes, strict=True), lambda pair: pair[0].target):
        ends = [(cells[flow.source], cells[flow.target], curve) for flow, curve in incoming]
        views = [_view(outline, source, target, from_left) for source, target, _ in ends]
        for (source, target, curve), view in zip(ends, views, strict=True):
            if view and (all(views) or abs(source.centre[1] - target.centre[1]) < 3):
                view.draw(group)
            else:
                _arrow(group, source, target, curve)
    return group, size


def _arrange(
    cells: Sequence[_Cell], flows: Sequence[Flow], widest: float
) -> tuple[Point, list[list[Point]]]:
    """Gives each cell its place. Returns the size of the whole, and a curve for each flow."""
    ranks = layout.ranks(len(cells), [Link(source, target) for source, target, _ in flows])
    leaving = Counter(flow.source for flow in flows)
    entering = Counter(flow.target for flow in flows)
    shortcuts = [ranks[target] - ranks[source] > 1 for source, target, _ in flows]
    room_to_turn = (1, 12 if any(shortcuts) else 34)
    links = layout.straightened(
        [
            Link(source, target, room_to_turn if leaving[source] + entering[target] > 2 else None)
            for source, target, _ in flows
        ]
    )
    if any(shortcuts):  # are pulled straight, and the rest bends around them: a U-Net makes a U
        links = [
            link._replace(weight=4 if shortcut else 1) if link.label else link
            for link, shortcut in zip(links, shortcuts, strict=True)
        ]

    # Captions stand in line: those of a single row, and those of the towers.
    lanes = Counter(ranks)
    for in_towers in (False, True):
        row = [
            cell for cell, rank in zip(cells, ranks, strict=True) if (lanes[rank] > 1) == in_towers
        ]
        band = max((cell.stack.height for cell in row), default=0)
        for cell in row:
            cell.band = cell.stack.height if any(shortcuts) else band
    margin = max(canvas.extent(lines)[1] for cell in cells for lines in (cell.above, cell.below))

    # The layout runs downwards, so x and y are swapped on the way in and out.
    middles = [round(cell.band / 2 + _GAP + canvas.extent(cell.above)[1]) for cell in cells]
    boxes = [
        Box(middle + cell.band / 2 + _GAP + margin, cell.width, (middle, middle))
        for cell, middle in zip(cells, middles, strict=True)
    ]
    spacing = Spacing(across=10, along=16, last_first=any(shortcuts))
    lengths = layout.length_up_to(boxes, links, spacing.along)
    rows = min(ceil(lengths[-1] / _WIDEST), ceil(sqrt(lengths[-1] / 300)))
    rows = max(rows, ceil(lengths[-1] / widest))
    starts = layout.breaks(lengths, links, rows)
    placed = layout.arrange_in_columns(boxes, links, spacing, starts)
    for number, (cell, (y, x)) in enumerate(zip(cells, placed.corners, strict=True)):
        cell.centre = (x + cell.width / 2, y + middles[number])
        cell.row = bisect_right(starts, number)
    return placed.size[::-1], [[(x, y) for y, x in route.curve] for route in placed.routes]


def _arrow(group: Element, source: _Cell, target: _Cell, curve: list[Point]) -> None:
    """The curve joins two cells, and is drawn on to their stacks."""
    leave = (source.centre[0] + source.stack.reach + 3, curve[0][1])
    arrive = (target.centre[0] - target.stack.reach - 3, curve[-1][1])
    if leave[0] < curve[0][0]:
        curve = [*canvas.straight(leave, curve[0]), *curve[1:]]
    if arrive[0] > curve[-1][0]:
        curve = [*curve, *canvas.straight(curve[-1], arrive)[1:]]
    canvas.wire(group, curve, arrow=True)


class _View(NamedTuple):
    """What a neuron reads: a `window` of the maps before it, or all of them."""

    lines: list[tuple[Point, Point]]
    window: Rect | None = None

    def draw(self, group: Element) -> None:
        pen = {"stroke": canvas.FAINT, "stroke_width": 0.55}
        if self.window:
            corners, (x, y) = self.window.corners, self.lines[0][1]
            canvas.polygon(group, "ray", corners, fill=canvas.FAINT, fill_opacity=0.2, **pen)
            canvas.add(group, "circle", "tip", cx=x, cy=y, r=1.2, fill=canvas.FAINT)
        for line in self.lines:
            canvas.polyline(group, "ray", line, **pen)


def _view(
    outline: Outline, source: _Cell, target: _Cell, from_left: Sequence[_Cell]
) -> _View | None:
    """Nothing if the layer has no such view, or if its lines would cross something."""
    node = outline.main_layer(target.stage.item.start, target.stage.item.stop)
    if node is None or source.row != target.row:
        return None
    if target.bounds.x - source.bounds.x - source.bounds.width > _LONGEST_VIEW:
        return None
    near, far = source.stack.front(source.centre), target.stack.front(target.centre)
    if isinstance(node.layer, Windowed):
        axes = node.layer.window(outline.graph.input_shape(node))
        *_, high, wide = [axis.span / axis.length for axis in axes] + [1] * (len(axes) == 1)
        window, neuron = near.part(wide, high, 0.8, 0.7), far.part(0, 0, 0.3, 0.3)
        view = _View([(corner, (neuron.x, neuron.y)) for corner in window.right], window)
    elif node.layer.family == "dense" and len(node.shape) == 1:
        corners = (source.stack.back(source.centre).right[0], near.right[1])
        view = _View(list(product(corners, far.left)))
    else:
        return None
    first = bisect_left(from_left, (source.row, source.centre[0] - 2), key=_reading_order)
    last = bisect_right(from_left, (target.row, target.centre[0] + 2), key=_reading_order)
    for cell in from_left[first:last]:
        obstacles = [rect for _, rect in cell.captions()]
        if cell is not source and cell is not target:
            obstacles.append(cell.bounds)
        if any(rect.crosses(*line) for rect in obstacles for line in view.lines):
            return None
    return view
