"""What a picture shows: layers, folded or open blocks, and equal repeats gathered into one."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, count, takewhile
from math import prod
from typing import NamedTuple

from netspec.analysis import Analysis, Row
from netspec.analysis.folding import Group, Part, tree
from netspec.graph import Node

DEEPEST = 24
"""Blocks below this depth stay folded."""

_LONGEST_PERIOD = 128
"""In layers or block calls."""
_MOST_TWINS = 4
"""Up to this many equal branches are drawn side by side."""


class Item(NamedTuple):
    """`nodes[start:stop]`, and the `times - 1` equal runs of nodes that follow them."""

    name: str
    start: int
    stop: int
    block: str = ""
    children: "tuple[Item, ...]" = ()
    """Empty for a layer or a folded block. Otherwise one tensor enters and one leaves."""
    times: int = 1
    last_name: str = ""
    side_by_side: bool = False
    """Whether the repeats are branches; otherwise each reads the one before."""

    @property
    def scope(self) -> str:
        """What the names of the children begin with."""
        levels = zip(*(child.name.split(".")[:-1] for child in self.children), strict=False)
        return ".".join(names[0] for names in takewhile(lambda each: len(set(each)) == 1, levels))

    @property
    def shift(self) -> int:
        """From a node of the first repeat to the same node of the last."""
        return (self.times - 1) * (self.stop - self.start)

    @property
    def end(self) -> int:
        return self.stop + self.shift


class Flow(NamedTuple):
    """The tensor of `nodes[tensor]` goes between two items. A `source` of -1 is the outside."""

    source: int
    target: int
    tensor: int


def follows(node: Node) -> bool:
    """Whether a layer only touches up the result of the one before."""
    return node.layer.family in ("normalization", "activation", "dropout")


def leaves(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        yield from leaves(item.children) if item.children else (item,)


class _Border(NamedTuple):
    entering: tuple[int, ...]
    leaving: tuple[int, ...]
    wiring: tuple[tuple[int, ...], ...]


class Outline:
    """With `to_scale`, repeats that shrink or grow the maps are kept apart."""

    def __init__(self, analysis: Analysis, *, to_scale: bool = False) -> None:
        self.analysis = analysis
        self.nodes = analysis.graph.nodes
        self.index = {node.name: number for number, node in enumerate(self.nodes)}
        self.inputs = [[self.index[name] for name in node.inputs] for node in self.nodes]
        self.readers: list[list[int]] = [[] for _ in self.nodes]
        """In order. To be an output is to be read by a node past the last."""
        for number, inputs in enumerate(self.inputs):
            for source in inputs:
                self.readers[source].append(number)
        for output in analysis.graph.outputs:
            self.readers[self.index[output.node]].append(len(self.nodes))
        self._to_scale = to_scale
        self._top = tree(analysis)
        self._codes: dict[object, int] = {}
        self.border = cache(self._border)
        self._code = cache(self._new_code)

    def items(self, depth: int | None, most: int) -> tuple[Item, ...]:
        """Without a `depth`, blocks are opened for as long as `most` boxes are enough."""
        if depth is not None:
            return self._items(self._top, min(depth, DEEPEST), tidy=False)
        items = self._items(self._top, 1, tidy=True)
        for depth in range(2, DEEPEST + 1):
            deeper = self._items(self._top, depth, tidy=True)
            if deeper == items or sum(1 for _ in leaves(deeper)) > most:
                break
            items = deeper
        return items

    def flows(self, items: Sequence[Item]) -> list[Flow]:
        """What goes to each of these items, which stand in the order of the source."""
        starts = [item.start for item in items]
        flows = []
        for target, item in enumerate(items):
            lone = item.stop - item.start == 1
            entering = self.inputs[item.start] if lone else self.border(item.start, item.stop)[0]
            for tensor in entering:
                source = bisect_right(starts, tensor) - 1
                if source < 0 or not items[source].side_by_side or tensor < items[source].stop:
                    flows.append(Flow(source, target, tensor))
        return flows

    def result(self, item: Item) -> int:
        """The node whose tensor leaves the item last."""
        return self.border(item.start, item.stop).leaving[-1] + item.shift

    def main_layer(self, start: int, stop: int) -> Node | None:
        """Of a short chain such as conv, batchnorm, relu: the one layer that sets the shape."""
        if stop - start == 1:
            return self.nodes[start]
        if stop - start > 4 or any(self.readers[n] != [n + 1] for n in range(start, stop - 1)):
            return None
        main = [node for node in self.nodes[start:stop] if not follows(node)]
        return main[0] if len(main) == 1 else None

    def _border(self, start: int, stop: int) -> _Border:
        inputs = self.inputs[start:stop]
        return _Border(
            tuple(dict.fromkeys(n for each in inputs for n in each if n < start)),
            tuple(n for n in range(start, stop) if self.readers[n][-1] >= stop),
            tuple(tuple(max(-1, n - start) for n in each) for each in inputs),
        )

    def _new_code(self, start: int, stop: int, block: str) -> int:
        """Equal for equal layers in equal order."""
        layers = tuple((node.layer, node.shares) for node in self.nodes[start:stop])
        return self._codes.setdefault((block, layers), len(self._codes))

    def _folded(self, part: Part) -> Item:
        if isinstance(part, Row):
            return Item(part.name, self.index[part.name], self.index[part.name] + 1)
        return Item(part.name, part.start, part.stop, part.frame.block if part.frame else "")

    def _items(self, parts: Sequence[Part], depth: int, tidy: bool) -> tuple[Item, ...]:
        folded = [self._folded(part) for part in parts]
        codes = [self._code(item.start, item.stop, item.block) for item in folded]
        items: list[Item] = []
        at = 0
        while at < len(parts):
            period, times, side_by_side = self._repeat(folded, codes, at)
            item, last = folded[at], folded[at + period * times - 1]
            if period > 1:
                inside = self._items(parts[at : at + period], depth, tidy)
                item = Item(item.name, item.start, folded[at + period - 1].stop, "", inside)
            elif isinstance(part := parts[at], Group) and depth > 1:
                item = self._opened(item, part, depth, tidy)
            if times > 1:
                items.append(
                    item._replace(times=times, last_name=last.name, side_by_side=side_by_side)
                )
            elif item.children and not self._has_one_way_through(item.start, item.stop):
                items += item.children
            elif len(item.children) == 1:
                items.append(item.children[0]._replace(name=item.name, last_name=""))
            else:
                items.append(item)
            at += period * times
        return tuple(items)

    def _opened(self, item: Item, call: Group, depth: int, tidy: bool) -> Item:
        if call.layers == 1 or (tidy and self.main_layer(item.start, item.stop)):
            return item
        return item._replace(children=self._items(call.children, depth - 1, tidy))

    def _has_one_way_through(self, start: int, stop: int) -> bool:
        entering, leaving, wiring = self.border(start, stop)
        return len(entering) == len(leaving) == 1 and all(wiring)

    def _repeat(self, items: Sequence[Item], codes: list[int], at: int) -> tuple[int, int, bool]:
        """The period, count and direction of the longest repeat that starts at `items[at]`."""
        best = (1, 1, False)
        ahead = codes[at + 1 : at + 1 + (_LONGEST_PERIOD if self._may_lead(items[at]) else 1)]
        for period in compress(count(1), map(codes[at].__eq__, ahead)):
            covered = best[0] * best[1]
            if covered > 2 * _LONGEST_PERIOD:
                break
            times, side_by_side = self._count(items, codes, at, period)
            if times > 1 and period * times > covered:
                best = (period, times, side_by_side)
        period, times, _ = best
        if times == 2 and period <= 4:
            pairs = zip(items[at : at + period], items[at + period : at + 2 * period], strict=True)
            if any(self._worth_two_boxes(*pair) for pair in pairs):
                return 1, 1, False
        return best

    def _may_lead(self, item: Item) -> bool:
        """A repeat should not begin between a convolution and its normalization."""
        node, before = self.nodes[item.start], self.nodes[item.start - 1]
        attached = self.readers[item.start - 1] == [item.start] and node.frame is before.frame
        return not (follows(node) and attached)

    def _worth_two_boxes(self, first: Item, second: Item) -> bool:
        """Whether two equal items work at different scales, or were given a label each."""
        if not self._alike(first.stop - 1, second.stop - 1, to_scale=True):
            return True
        if first.block or first.name not in self.analysis.graph.regions:
            return False
        return self.nodes[first.start].span != self.nodes[second.start].span

    def _count(
        self, items: Sequence[Item], codes: list[int], at: int, period: int
    ) -> tuple[int, bool]:
        start, stop = items[at].start, items[at + period - 1].stop
        unit, length = codes[at : at + period], stop - start
        if codes[at + period : at + 2 * period] != unit or not self._has_one_way_through(
            start, stop
        ):
            return 1, False
        entering, (result,), wiring = self.border(start, stop)
        side_by_side = self.border(stop, stop + length).entering == entering
        times = 1
        while codes[at + times * period : at + (times + 1) * period] == unit:
            shift = times * length
            before, now = result + shift - length, result + shift
            wanted = _Border(entering if side_by_side else (before,), (now,), wiring)
            if self._border(start + shift, stop + shift) != wanted:
                break
            if side_by_side:
                joined = self.readers[now] == self.readers[result] != [len(self.nodes)]
            else:
                joined = self.readers[before][-1] < stop + shift and self._alike(
                    result, now, self._to_scale
                )
            if not joined:
                break
            times += 1
        return (1, False) if side_by_side and times <= _MOST_TWINS else (times, side_by_side)

    def _alike(self, first: int, other: int, to_scale: bool) -> bool:
        shapes = self.nodes[first].shape, self.nodes[other].shape
        small, large = sorted(prod(shape[:-1]) for shape in shapes)
        return len(shapes[0]) == len(shapes[1]) and (large < 2 * small or not to_scale)


def in_drawing_order(total: int, flows: Sequence[Flow], main: int) -> tuple[list[int], list[Flow]]:
    """Items in order, but with each side branch moved to where it leaves the way to `main`.

    Also gives the flows between the items' new places, in the order of their targets.
    """
    station = {main: main}
    for flow in reversed(flows):
        if flow.target in station:
            station[flow.source] = flow.source
    on_main_way = set(station)
    for flow in flows:
        if flow.target not in on_main_way:
            reached = station.get(flow.source, flow.source)
            station[flow.target] = max(station.get(flow.target, 0), reached)
    order = sorted(range(total), key=lambda n: (station.get(n, n), n not in on_main_way))
    place = {number: position for position, number in enumerate(order)}
    moved = (Flow(place[source], place[target], tensor) for source, target, tensor in flows)
    return order, sorted(moved, key=lambda flow: flow.target)
