"""The things in a picture, before they have a look or a place."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple


class Item(NamedTuple):
    """`nodes[start:stop]`, and the `times - 1` equal runs of nodes that follow them."""

    name: str
    start: int
    stop: int
    block: str = ""
    children: "tuple[Item, ...]" = ()
    """Empty for a layer, a folded block or a run. Otherwise one tensor enters and one leaves."""
    times: int = 1
    last_name: str = ""
    side_by_side: bool = False
    """Whether the repeats are branches; otherwise each reads the one before."""

    @property
    def is_run(self) -> bool:
        """Whether it stands for neighbours that differ, from `name` to `last_name`."""
        return self.times == 1 and bool(self.last_name)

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


def leaves(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        yield from leaves(item.children) if item.children else (item,)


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
