"""Remembers what block calls have made, so that a search need not run their bodies again.

A block sees only its arguments, its input and the constants, none of which a setting changes
behind its back. Replayed nodes have no frames and no regions, so their net serves only for figures.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from netspec.diagnostics import Span
from netspec.elaborate.expressions import Bindings
from netspec.ir.graph import Node
from netspec.ir.layers import Layer
from netspec.ir.shapes import Shape
from netspec.ir.values import Symbol
from netspec.syntax import tree

_MOST_LAYERS = 50_000
_LONGEST_LIST = 8
_SIMPLE = (int, float, bool, str)


class Made(NamedTuple):
    """One node, under its name within the call. Its inputs count from the call's own, at 0."""

    suffix: str
    layer: Layer
    inputs: tuple[int, ...]
    shape: Shape
    span: Span | None


class Replays:
    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[Made, ...]] = {}
        self._layers = 0

    def key(self, block: tree.Definition, values: Bindings, shape: Shape) -> Hashable | None:
        """None for a call that reads other tensors than its input, or takes a large value."""
        try:
            return id(block), shape, *[_exact(value) for _, value in values]
        except LookupError:
            return None

    def remember(self, key: Hashable, name: str, source: Node, nodes: Sequence[Node]) -> None:
        """`nodes` are all that the call `name` has made from `source`, with its result last."""
        if self._layers > _MOST_LAYERS:
            self._known, self._layers = {}, 0
        places = {node.name: place for place, node in enumerate([source, *nodes])}
        self._layers += len(nodes)
        self._known[key] = tuple(
            [
                Made(
                    node.name.removeprefix(name),
                    node.layer,
                    tuple([places[each] for each in node.inputs]),
                    node.shape,
                    node.span,
                )
                for node in nodes
            ]
        )

    def nodes(self, key: Hashable, name: str, source: Node) -> list[Node]:
        """What a call of that name makes from `source`; nothing, if that is not known."""
        names, nodes = [source.name], []
        for suffix, layer, places, shape, span in self._known.get(key, ()):
            inputs = tuple([names[place] for place in places])
            names.append(own := name + suffix)
            nodes.append(Node(own, layer, inputs, shape, span))
        return nodes


def _exact(value: object, depth: int = 3) -> Hashable:
    """Python takes 1, 1.0 and true as equal, which layers do not. Raises LookupError."""
    if type(value) in _SIMPLE:
        return type(value), value
    if isinstance(value, Symbol):
        return value.name, _exact(value.positional, depth), _exact(value.keywords, depth)
    if not (isinstance(value, list | tuple) and depth and len(value) <= _LONGEST_LIST):
        raise LookupError
    return type(value), *[_exact(item, depth - 1) for item in value]
