"""Places boxes of known sizes, and the links between them, with Graphviz.

Graphviz is given sizes and never text, so the result does not depend on the installed fonts.
The flow runs downwards; a picture that runs to the right swaps x and y.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from pygraphviz import AGraph

from netspec.diagnostics import NetspecError
from netspec.views.drawing.canvas import Point, straight

_MOST_BOXES = 1000
_MOST_PASSED = 2000
_GUTTER = 26
_TURN = 7
"""The radius of a link's turns on its way to the next column."""


class Box(NamedTuple):
    width: float
    height: float
    ports: tuple[float, float] | None = None
    """The x at which links arrive on the top and leave the bottom; by default, where they like."""
    round: bool = False


JUNCTION = Box(4, 3, (2, 2))
"""Where a link is handed on to another layout."""


class Link(NamedTuple):
    """From an earlier box to a later one, with room for a label of the given size."""

    source: int
    target: int
    label: Point | None = None
    weight: int = 1


class Route(NamedTuple):
    curve: list[Point]
    label: Point
    """The centre of the label."""


class Layout(NamedTuple):
    size: Point
    corners: list[Point]
    """The top left corner of each box."""
    routes: list[Route]


class Spacing(NamedTuple):
    across: float
    along: float
    last_first: bool = False
    """Whether the later of two branches should stand on the left."""


class TooLargeError(NetspecError):
    """The picture would hold more than anyone could read."""


def require_at_most(number: int, most: int, things: str) -> None:
    if number > most:
        raise TooLargeError(
            f"the picture would have {number:,} {things}, and the most is {most:,}",
            help="give a smaller --depth or none, or draw a .dot file",
        )


def ranks(total: int, links: Sequence[Link]) -> list[int]:
    """For each box, the most links on a way to it."""
    found = [0] * total
    for link in sorted(links, key=lambda link: link.target):
        found[link.target] = max(found[link.target], found[link.source] + 1)
    return found


def arrange(boxes: Sequence[Box], links: Sequence[Link], spacing: Spacing) -> Layout:
    rank = ranks(len(boxes), links)
    require_at_most(len(boxes), _MOST_BOXES, "boxes that cannot be broken into columns")
    # Graphviz makes a hidden box wherever a link passes a row, and its time grows with the square.
    passed = sum(rank[link.target] - rank[link.source] - 1 for link in links)
    require_at_most(passed, _MOST_PASSED, "places where a shortcut passes a layer")
    drawn = json.loads(AGraph(string=_dot(boxes, links, spacing)).draw(None, "json0", "dot"))
    curves, labels = {}, {}
    for edge in drawn.get("edges", ()):
        curves[int(edge["id"])] = [_point(pair) for pair in edge["pos"].split()]
        labels[int(edge["id"])] = _point(edge.get("lp") or edge["pos"].split()[0])
    nodes = sorted(
        (each for each in drawn["objects"] if "pos" in each), key=lambda node: int(node["name"])
    )
    centres = [_point(node["pos"]) for node in nodes]
    left, bottom, right, top = map(float, drawn["bb"].split(","))

    def moved(point: Point) -> Point:
        return point[0] - left, top - point[1]

    corners = [
        moved((x - box.width / 2, y + box.height / 2))
        for (x, y), box in zip(centres, boxes, strict=True)
    ]
    routes = [Route(list(map(moved, curves[n])), moved(labels[n])) for n in range(len(links))]
    return Layout((right - left, top - bottom), corners, routes)


def _point(pair: str) -> Point:
    x, y = pair.split(",")
    return float(x), float(y)


def _dot(boxes: Sequence[Box], links: Sequence[Link], spacing: Spacing) -> str:
    lines = [
        f"nodesep={spacing.across / 72:f}; ranksep={spacing.along / 72:f}; nslimit=5; mclimit=0.5",
        'node [label="" shape=box fixedsize=true]; edge [dir=none]',
    ]
    for number, box in list(enumerate(boxes))[:: -1 if spacing.last_first else 1]:
        if box.ports:
            lines.append(f"{number} [shape=plain fixedsize=false label=<{_with_ports(box)}>]")
        else:
            size = f"width={box.width / 72:f} height={box.height / 72:f}"
            lines.append(f"{number} [{size} shape={'ellipse' if box.round else 'box'}]")
    fan = sum(boxes[link.source] is JUNCTION for link in links)
    for number, link in enumerate(links):
        room = link.label
        if fan > 1 and boxes[link.source] is JUNCTION and not room:
            # Branches need height to fan out in, the more so if they must arrive upright.
            room = (1, min(3 * fan + (28 if boxes[link.target].ports else 7), 40))
        tail = ":out:s" if boxes[link.source].ports else ""
        head = ":in:n" if boxes[link.target].ports else ""
        label = f"label=<{_table(_cell(*room))}>" if room else ""
        ends = f"{link.source}{tail} -> {link.target}{head}"
        lines.append(f"{ends} [id={number} weight={link.weight} {label}]")
        if boxes[link.source] is JUNCTION:
            lines.append(f"{{rank=source; {link.source}}}")
        if boxes[link.target] is JUNCTION:
            lines.append(f"{{rank=sink; {link.target}}}")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _with_ports(box: Box) -> str:
    """Graphviz knows a port off the centre only as a cell of a table."""
    assert box.ports
    rows = []
    for port, x, height in zip(("in", "out"), box.ports, (2, box.height - 2), strict=True):
        left = round(x) - 1
        cells = _cell(left, height) + _cell(2, height, port) + _cell(box.width - left - 2, height)
        rows.append(f"<td>{_table(cells)}</td>")
    return _table(*rows)


def _table(*rows: str) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{body}</table>'


def _cell(width: float, height: float, port: str = "") -> str:
    size = f'width="{max(1, ceil(width))}" height="{max(1, ceil(height))}"'
    return f'<td fixedsize="true" {size} port="{port}"></td>'


def straightened(links: Sequence[Link]) -> list[Link]:
    """Weighted so that plain chains run straight, and side branches turn off the main way."""
    leaving = Counter(link.source for link in links)
    entering = Counter(link.target for link in links)
    branch_ends = Counter(link.target for link in links if leaving[link.source] == 1)
    furthest: dict[int, int] = {}
    for source, target, *_ in sorted(links, key=lambda link: -link.target):
        furthest[source] = max(furthest.get(source, 0), furthest.get(target, target))

    def weight(source: int, target: int) -> int:
        if entering[target] > 1:
            return 4 if leaving[source] == 1 and branch_ends[target] == 1 else 1
        if leaving[source] == 1:
            return 8
        return 2 if furthest.get(target, target) == furthest[source] else 1

    return [link._replace(weight=weight(link.source, link.target)) for link in links]


def length_up_to(boxes: Sequence[Box], links: Iterable[Link], gap: float) -> list[float]:
    """For each box, about how long the picture is once that box is in it."""
    ends = [box.height for box in boxes]
    for link in sorted(links, key=lambda link: link.target):
        reached = ends[link.source] + gap + boxes[link.target].height
        ends[link.target] = max(ends[link.target], reached)
    for number in range(1, len(ends)):
        ends[number] = max(ends[number - 1 : number + 1])
    return ends


def breaks(lengths: Sequence[float], links: Iterable[Link], columns: int) -> list[int]:
    """The boxes that start a new column. Each follows a place that only one tensor passes."""
    last_reader: dict[int, int] = {}
    for link in links:
        last_reader[link.source] = max(link.target, last_reader.get(link.source, 0))
    # A column for a few boxes alone would look lost.
    least = lengths[-1] / columns / 3
    places, passing = {}, [0]
    for number in range(1, len(lengths)):
        passing = [
            source for source in {*passing, number - 1} if last_reader.get(source, 0) >= number
        ]
        if len(passing) == 1 and least < lengths[number - 1] < lengths[-1] - least:
            places[number] = passing[0]
    starts = [0]
    for column in range(1, columns if places else 0):
        wanted = lengths[-1] * column / columns
        nearest = min(places, key=lambda number: abs(lengths[number - 1] - wanted))
        if places[nearest] >= starts[-1] and lengths[nearest - 1] > lengths[starts[-1]] + least:
            starts.append(nearest)
    return starts[1:]


def arrange_in_columns(
    boxes: Sequence[Box], links: Sequence[Link], spacing: Spacing, starts: Sequence[int]
) -> Layout:
    """Like `arrange`, with a new column at each of `starts`."""
    if not starts:
        return arrange(boxes, links, spacing)
    corners: list[Point] = []
    routes: dict[int, Route] = {}
    left = height = 0.0
    for start, stop in pairwise([0, *starts, len(boxes)]):
        numbers = [n for n, link in enumerate(links) if start <= link.target < stop]
        # Of the links that go on to the next column, one is drawn, and the others fork from it.
        onward = [n for n, link in enumerate(links) if link.source < stop <= link.target]
        numbers += sorted(onward, key=lambda n: links[n].label is None)[:1]
        own = [links[n]._replace(label=None) if n in routes else links[n] for n in numbers]
        column = _column(boxes, own, spacing, start, stop)
        offset = (left, _TURN)
        corners += _shifted(column.corners[: stop - start], offset)
        bottom = column.size[1] + 2 * _TURN
        for number, route in zip(numbers, column.routes, strict=True):
            *curve, label = _shifted([*route.curve, route.label], offset)
            if number in routes:
                so_far, label = routes[number]
                curve = [*so_far, *_over(so_far[-1], curve[0]), *curve[1:]]
            if links[number].target >= stop:
                curve += _under(curve[-1], bottom, left + column.size[0] + _GUTTER / 2)
            routes[number] = Route(curve, label)
        left += column.size[0] + _GUTTER
        height = max(height, bottom)
    return Layout((left - _GUTTER, height), corners, [routes[n] for n in range(len(links))])


def _column(
    boxes: Sequence[Box], links: Sequence[Link], spacing: Spacing, start: int, stop: int
) -> Layout:
    """Lay out `boxes[start:stop]`, with a junction for the columns before and after."""
    inside = [*boxes[start:stop], *[JUNCTION] * ((start > 0) + (stop < len(boxes)))]
    before, after = stop - start, len(inside) - 1
    own = [
        link._replace(
            source=link.source - start if link.source >= start else before,
            target=link.target - start if link.target < stop else after,
        )
        for link in links
    ]
    return arrange(inside, own, spacing)


def _shifted(points: Iterable[Point], offset: Point) -> list[Point]:
    return [(x + offset[0], y + offset[1]) for x, y in points]


def _under(start: Point, bottom: float, gutter: float) -> list[Point]:
    """From the foot of a column, round to the gutter on its right."""
    return list(_rounded([start, (start[0], bottom), (gutter, bottom), (gutter, bottom - _TURN)]))


def _over(start: Point, end: Point) -> list[Point]:
    """Up the gutter, and round to the head of the next column."""
    return list(_rounded([start, (start[0], 0), (end[0], 0), end]))


def _rounded(points: Sequence[Point]) -> Iterator[Point]:
    """The Béziers that go on from the first point through the others, with round corners."""

    def towards(corner: Point, other: Point) -> Point:
        share = _TURN / max(_TURN, abs(other[0] - corner[0]) + abs(other[1] - corner[1]))
        return corner[0] + (other[0] - corner[0]) * share, corner[1] + (
            other[1] - corner[1]
        ) * share

    at = points[0]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        yield from straight(at, towards(corner, before))[1:]
        at = towards(corner, after)
        yield from (corner, corner, at)
    yield from straight(at, points[-1])[1:]
