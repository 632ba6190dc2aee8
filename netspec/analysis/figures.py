"""The figures of every layer, and their totals."""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil, prod
from typing import NamedTuple

from netspec import limits
from netspec.ir.graph import Graph, Node
from netspec.ir.layers import Layer, Trait
from netspec.ir.layers.base import Field, Reach
from netspec.ir.shapes import Shape


class Cost(NamedTuple):
    """The counts that add up over layers."""

    kernels: int = 0
    params: int = 0
    frozen: int = 0
    connections: int = 0
    macs: int = 0

    @property
    def flops(self) -> int:
        return 2 * self.macs


class Totals(NamedTuple):
    params: int
    frozen: int
    connections: int
    macs: int
    flops: int
    depth: int
    kernels: int


class Row(NamedTuple):
    """One layer with its figures. A layer that shares weights has no `params` or `frozen`."""

    node: Node
    cost: Cost
    field: Field | None
    depth: int
    """The most counted layers on a path from an input to here."""

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def neurons(self) -> int:
        return prod(self.node.shape) if self.node.shape else 0

    @property
    def receptive_field(self) -> Shape | None:
        return tuple(ceil(reach.extent) for reach in self.field) if self.field else None

    @property
    def total_stride(self) -> tuple[float, ...] | None:
        """By axis, the input cells between neighbouring cells; below 1 after upsampling."""
        if not self.field:
            return None
        return tuple(
            int(reach.jump) if reach.jump.denominator == 1 else float(reach.jump)
            for reach in self.field
        )


@lru_cache(maxsize=4096)
def _cost(layer: Layer, *shapes: Shape) -> tuple[Cost, bool]:
    """And whether the layer counts for the depth."""
    return Cost(*map(int, layer.counts(*shapes))), layer.has(Trait.COUNTS_FOR_DEPTH)


@lru_cache(maxsize=4096)
def _field(layer: Layer, field: Field, shape: Shape, output: Shape) -> Field | None:
    result = layer.field(field, shape, output)
    # Strides multiply, so in a very deep net these numbers would have thousands of digits.
    terms = (term for reach in result or () for each in reach for term in each.as_integer_ratio())
    return result if all(term <= limits.FIELD for term in terms) else None


def _widest(fields: list[Field | None]) -> Field | None:
    known = [field for field in fields if field]
    if len(known) < len(fields) or len({*map(len, known)}) > 1:
        return None
    return tuple(Reach(*map(max, zip(*axis, strict=True))) for axis in zip(*known, strict=True))


def measure(graph: Graph, with_fields: bool = True) -> Iterator[Row]:
    """Receptive fields take most of the time, and no count needs them."""
    rows: dict[str, Row] = {}
    for node in graph.nodes:
        if not node.inputs:
            row = Row(node, Cost(), (Reach(),) * with_fields * (len(node.shape) - 1) or None, 0)
        else:
            source, _, field, depth = rows[node.inputs[0]]
            shapes: tuple[Shape, ...] = (source.shape,)
            if len(node.inputs) > 1:
                sources = [rows[name] for name in node.inputs]
                shapes = tuple([each.node.shape for each in sources])
                field = field and _widest([each.field for each in sources])
                depth = max([each.depth for each in sources])
            cost, counts = _cost(node.layer, *shapes)
            if node.shares:
                cost = cost._replace(params=0, frozen=0)
            field = field and _field(node.layer, field, source.shape, node.shape)
            row = Row(node, cost, field, depth + counts)
        rows[node.name] = row
        yield row
