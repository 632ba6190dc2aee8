"""Tensors that a net stores, and the layer that picks from them."""

from math import prod
from typing import Annotated

from netspec.ir.layers.arguments import Checked, Number, shape_of
from netspec.ir.layers.base import Field, Layer, Trainable
from netspec.ir.layers.weights import Weight, position_axes
from netspec.ir.shapes import Shape, ShapeError, spatial
from netspec.ir.values import spell


class _Shaped(Layer):
    family = "tables"

    shape: Annotated[Shape, Checked(shape_of)]

    def field(self, field: Field, shape: Shape, output: Shape) -> Field | None:
        return None

    def spell_argument(self, name: str) -> str:
        flat = name == "shape" and len(self.shape) == 1
        return spell(self.shape[0]) if flat else super().spell_argument(name)


class Table(_Shaped):
    """A layer whose result is its one weight."""

    init: Number = 0

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        return self.shape

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        axes = position_axes(self.shape[:-1])
        return (Weight("table", self.shape, (*axes, "outputs"), isinstance(self, Trainable)),)


class LearnedTable(Table, Trainable):
    """A learned tensor of this shape, the same for every example. It starts at `init`.

    It ignores the values that it receives, so it belongs on a branch of a merge:
    `mul { branch { } branch { learned(3x1x1, init=1) } }` learns a factor for each of three heads.
    """

    kind = "learned"


class ConstantTable(Table):
    """Like `learned`, but its numbers are `frozen`: a mask, or fixed positions.

    They start at `init`, and a weights file sets them.
    """

    kind = "constant"


class Lookup(_Shaped):
    """Picks positions by stored indices of this shape, which gives `shape` x channels.

    Positions are counted in row-major order, and round again past the last. The indices are
    `frozen`. They start as 0, 1, 2 and so on, and a weights file sets them.
    """

    kind = "lookup"

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        if prod(spatial(shape, self.kind)) > 2**24:  # the indices are stored as float32
            raise ShapeError("lookup picks from at most 2^24 positions")
        if len(self.shape) > 3:
            raise ShapeError("the result of lookup would have more than 4 axes")
        return (*self.shape, shape[-1])

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return (Weight("indices", self.shape, position_axes(self.shape), trained=False),)
