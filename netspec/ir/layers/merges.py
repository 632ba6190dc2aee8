"""Layers that join several tensors."""

from collections.abc import Sequence

from netspec.diagnostics import listed
from netspec.ir.layers.base import Field, Layer
from netspec.ir.layers.formula import Counts, times
from netspec.ir.layers.meanings import (
    Meaning,
    multiplied,
    side_by_side,
    summed,
)
from netspec.ir.layers.traits import Trait
from netspec.ir.shapes import MismatchError, Shape, ShapeError, shape_text


class Merge(Layer):
    family = "merge"

    def mismatch(self, needs: str, shapes: Sequence[Shape], help: str = "") -> MismatchError:
        received = listed(list(dict.fromkeys(map(shape_text, shapes)))[:6], "and")
        return MismatchError(f"{self.kind} needs {needs}, but receives {received}", help)


class Concat(Merge):
    """Tensors joined along the last axis. Their other axes must be equal."""

    kind = "concat"
    traits = Trait.PASSES_VALUES | Trait.FAST_BFLOAT16

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        if any(other[:-1] != shape[:-1] for other in others):
            raise self.mismatch("equal sizes on all axes but the last", (shape, *others))
        return (*shape[:-1], shape[-1] + sum(other[-1] for other in others))

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return side_by_side(inputs) if others else inputs[0]


class Elementwise(Merge):
    """A merge of the values at each place. An axis of size 1 is repeated to meet the others."""

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        shapes = (shape, *others)
        rank = max(map(len, shapes))
        axes = list(zip(*((1,) * (rank - len(each)) + each for each in shapes), strict=True))
        if any(1 < len(each) < rank for each in shapes) or any(len({1, *n}) > 2 for n in axes):
            raise self.unequal(shapes)
        return tuple(map(max, axes))

    def unequal(self, shapes: Sequence[Shape]) -> MismatchError:
        only_channels = len({each[:-1] for each in shapes}) == 1
        mender = "a 1x1 conv" if shapes[0][:-1] else "a dense layer"
        help = f"match the channels with {mender} on one branch" if only_channels else ""
        return self.mismatch("equal shapes", shapes, help)


def _repeated(inputs: Sequence[Meaning], *shapes: Shape) -> list[Meaning]:
    """What the inputs mean once a single channel stands for all."""
    channels = max(shape[-1] for shape in shapes)
    pairs = zip(inputs, shapes, strict=True)
    return [each if shape[-1] == channels else each.picked() for each, shape in pairs]


class Add(Elementwise):
    """The sum of tensors of equal shape.

    They broadcast: an axis of size 1 is repeated to meet the others, as in `HxWx1` or `Hx1xC`,
    and a flat `C` counts as `1x1xC`.
    """

    kind = "add"
    traits = Trait.COMMUTATIVE | Trait.FAST_BFLOAT16

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return summed(_repeated(inputs, shape, *others)) if others else inputs[0]


class Sub(Elementwise):
    """The first of two tensors minus the second. They broadcast as in `add`."""

    kind = "sub"
    traits = Trait.FAST_BFLOAT16

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        if len(others) != 1:
            raise ShapeError(f"sub needs two tensors, but receives {1 + len(others)}")
        return super().output_shape(shape, *others)

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return summed([inputs[0], inputs[1].scaled(-1)])


class Mul(Elementwise):
    """The product of tensors. They broadcast as in `add`, so a gate may be `C` or `HxWx1`."""

    kind = "mul"
    traits = Trait.COMMUTATIVE

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return multiplied(inputs) if others else inputs[0]


class MatMul(Merge):
    """The matrix product of two tensors: `NxK` and `KxM` give `NxM`.

    Any axes before those two must be equal, as the heads are in `HxNxK` and `HxKxM`.
    """

    kind = "matmul"
    traits = Trait.COUNTS_FOR_DEPTH

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        if len(others) != 1:
            raise ShapeError(f"matmul needs two tensors, but receives {1 + len(others)}")
        (right,) = others
        if len(shape) < 2 or right[:-1] != (*shape[:-2], shape[-1]):
            help = "`transpose` and `reshape` can bring the axes there"
            raise self.mismatch(
                "NxK and KxM on the last axes, and equal ones before", (shape, right), help
            )
        return (*shape[:-1], right[-1])

    def work(self, output: Shape, shape: Shape, /, *others: Shape) -> Counts:
        products = times(*shape, output[-1])
        return Counts(connections=products, macs=products)

    def field(self, field: Field, shape: Shape, output: Shape) -> Field | None:
        return None
