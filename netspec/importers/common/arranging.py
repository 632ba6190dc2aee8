"""Tensors whose cells are any cells of a step, and the layers that bring them into a shape."""

from collections.abc import Sequence
from functools import lru_cache
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from netspec.importers.common.builder import Builder
from netspec.importers.common.layout import MOST_AXES, View, in_shape, settle
from netspec.importers.common.steps import Array, Constant, Step, decimal
from netspec.ir.layers import ConstantTable, Crop, LearnedTable, Lookup, Slice
from netspec.ir.shapes import Shape, shortest

Groups = Sequence[Sequence[int]]
"""For each axis of a step, the axes of a tensor that it joins. Those left out have one cell."""

_IN_THE_WEIGHTS = "only the weights file holds the numbers of `constant` and `lookup`"


class Indexed(NamedTuple):
    """A tensor of one example."""

    step: Step
    index: Array  # type: ignore[assignment]  # a tuple has a method of that name
    """For each of its cells, where that lies in the step."""

    @classmethod
    def of(cls, step: Step) -> "Indexed":
        return cls(step, _counting(prod(step.shape)).reshape(step.shape))

    @classmethod
    def ungrouped(cls, step: Step, groups: Groups, shape: Sequence[int]) -> "Indexed":
        """The tensor of this `shape` that the step holds in these groups."""
        order = _order(groups, len(shape))
        index = cls.of(step).index.reshape([shape[axis] for axis in order])
        return cls(step, index.transpose(np.argsort(order)))

    @property
    def shape(self) -> Shape:
        return tuple(self.index.shape)

    @property
    def is_whole(self) -> bool:
        """Whether it has each cell of the step once."""
        return self.index.size == prod(self.step.shape) and bool(self.used().all())

    def used(self) -> Array:
        used = np.zeros(prod(self.step.shape), bool)
        used[self.index] = True
        return used

    def places(self) -> Array:
        """For each cell of the step, where it lies in a whole tensor."""
        places = np.empty(self.index.size, np.int32)
        places[self.index.ravel()] = _counting(self.index.size)
        return places

    def reshaped(self, *shape: int) -> "Indexed":
        return Indexed(self.step, self.index.reshape(shape))

    def grouped(self, groups: Groups) -> "Indexed":
        sizes = [prod(self.shape[axis] for axis in group) for group in groups]
        return Indexed(
            self.step, self.index.transpose(_order(groups, self.index.ndim)).reshape(sizes)
        )

    def stride(self, axis: int) -> int:
        line = np.moveaxis(self.index, axis, -1)[(0,) * (self.index.ndim - 1)]
        return int(np.median(np.abs(np.diff(line)))) if len(line) > 1 else 0

    def outermost_first(self) -> list[int]:
        """The axes of more than one cell, as the step nests them."""
        axes = [axis for axis, size in enumerate(self.shape) if size > 1]
        return sorted(axes, key=lambda axis: -self.stride(axis))

    def collapsed(self) -> "Indexed":
        """With one cell on each axis along which it only repeats."""
        index = self.index
        for axis, size in enumerate(self.shape):
            first = index.take([0], axis)
            if size > 1 and not self.stride(axis) and (index == first).all():
                index = first
        return Indexed(self.step, index)


@lru_cache(maxsize=16)
def _counting(count: int) -> Array:
    return np.arange(count, dtype=np.int32)


def _order(groups: Groups, rank: int) -> list[int]:
    order = [axis for group in groups for axis in group]
    return order + [axis for axis in range(rank) if axis not in order]


def at_most(count: int, axes: Sequence[int]) -> list[list[int]]:
    """Each axis as a group of its own, with the first ones joined if there are too many."""
    joined = max(1, len(axes) - count + 1)
    return [[*axes[:joined]], *([axis] for axis in axes[joined:])] if axes else []


class Arranger:
    """A stored tensor becomes a layer only when it is read, in the shape that is then needed."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.anchor: Step | None = None
        """The step on a branch of which the next stored tensors stand."""
        self._stored: dict[Step, Constant] = {}
        self._placed: dict[Step, Indexed] = {}
        """For a parameter, its cells in the layer that holds it."""

    def learned(self, parameter: Constant, frozen: bool) -> Indexed:
        shape = (prod(parameter.shape),)
        step = Step(parameter.name, LearnedTable(shape=shape, frozen=frozen), [], shape)
        self._stored[step] = parameter
        return Indexed.of(step).reshaped(*parameter.shape)

    def fixed(self, array: Array | float) -> Indexed:
        """Equal numbers are one cell, so the index shows where the tensor repeats."""
        numbers, index = np.unique(np.asarray(array, np.float32), return_inverse=True)
        step = Step("", ConstantTable(shape=numbers.shape), [], numbers.shape)
        self._stored[step] = Constant.of(numbers)
        return Indexed(step, index.reshape(np.shape(array)))

    def is_stored(self, x: Indexed) -> bool:
        return x.step in self._stored

    def number(self, x: Indexed) -> float | None:
        """Its value, if it is one finite, fixed number throughout."""
        if not (self.is_stored(x) and x.step.layer == ConstantTable(shape=1)):
            return None
        number = self._stored[x.step].load().item()
        return decimal(number) if np.isfinite(number) else None

    def step(self, x: Indexed, init: float = 0) -> Step:
        """The step that has the tensor's own shape and order. A parameter starts at `init`."""
        return settle(self.builder, self.view(self.compact(x, init)))

    def view(self, x: Indexed) -> View:
        x = self.compact(x)
        view = View.at(*x) or View.at(*self._looked_up(x))
        assert view
        return view

    def compact(self, x: Indexed, init: float = 0) -> Indexed:
        """The same in a step that is cut down to its cells, as far as slices can do that."""
        x = self._place(x, init) if self.is_stored(x) else x
        while not (used := x.used()).all() and (cut := self._cut(x.step, used)):
            step, kept = cut
            x = Indexed(step, (np.cumsum(kept, dtype=np.int32) - 1)[x.index])
        return x

    def _place(self, x: Indexed, init: float) -> Indexed:
        constant = self._stored[x.step]
        if isinstance(x.step.layer, ConstantTable):
            self.builder.warn(_IN_THE_WEIGHTS)
            return self._table(x, constant, 0)
        if x.step not in self._placed:
            held = x if x.is_whole else Indexed.of(x.step).reshaped(*constant.shape)
            table = self._table(held, constant, init)
            table.step.name = constant.name
            self._placed[x.step] = Indexed(table.step, held.places())
        step, places = self._placed[x.step]
        return Indexed(step, places[x.index])

    def _table(self, x: Indexed, constant: Constant, init: float) -> Indexed:
        assert self.anchor
        sizes = [size for size in x.shape if size > 1 or 0 < x.index.ndim <= MOST_AXES]
        shape = (prod(sizes[: 1 - MOST_AXES]), *sizes[1 - MOST_AXES :])[-max(1, len(sizes)) :]
        step = self.builder.add(
            x.step.layer.model_copy(update={"shape": shape, "init": float(init)}),
            self.anchor,
            weights=lambda: {"table": constant.load().ravel()[x.index].reshape(shape)},
        )
        return Indexed.of(step).reshaped(*x.shape)

    def _cut(self, step: Step, used: Array) -> tuple[Step, Array] | None:
        """A step with fewer cells that still has all `used` ones, and which cells it keeps."""
        box = _box(used.reshape(step.shape))
        if used.reshape(step.shape)[box].all():
            return self._boxed(step, box)
        starts = np.flatnonzero(used & ~np.roll(used, 1))
        period = int(np.gcd.reduce([*np.diff(starts), used.size]))
        if not used.reshape(-1, period).any(0).all():  # such as the queries of each head
            inside = step.shape[-1] % period == 0 and len(step.shape) < MOST_AXES
            outer = step.shape[:-1] if inside else ()
            shape = (*outer, used.size // prod(outer) // period, period)
            if (columns := _box(used.reshape(shape))[-1]) != slice(0, period):
                rows = tuple(slice(0, size) for size in shape[:-1])
                return self._boxed(in_shape(self.builder, step, shape), (*rows, columns))
        return self._boxed(step, box) if box != _box(np.ones(step.shape, bool)) else None

    def _boxed(self, step: Step, box: tuple[slice, ...]) -> tuple[Step, Array]:
        kept = np.zeros(step.shape, bool)
        kept[box] = True
        *sides, channels = (
            (part.start, n - part.stop) for part, n in zip(box, step.shape, strict=True)
        )
        if any(map(any, sides)):
            step = self.builder.add(Crop(amount=shortest(sides)), step)
        if any(channels):
            step = self.builder.add(Slice(start=box[-1].start, stop=box[-1].stop), step)
        return step, kept

    def _looked_up(self, x: Indexed) -> Indexed:
        """The same as all of a `lookup`, which picks rows that are as long as possible."""
        self.builder.warn(_IN_THE_WEIGHTS)
        along = [a for a in x.outermost_first()[-1:] if (np.diff(x.index, axis=a) == 1).all()]
        index = np.moveaxis(x.index, along[0], -1) if along else x.index[..., None]
        size = prod(x.step.shape)
        width = gcd(index.shape[-1], size, int(np.gcd.reduce(index[..., 0], axis=None)))
        rows = index[..., ::width] // width
        shape = tuple(n for n in rows.shape if n > 1)
        shape = shape if 0 < len(shape) < MOST_AXES else (rows.size,)
        source = x.step
        if source.shape[-1] != width or len(source.shape) == 1:
            source = in_shape(self.builder, source, (size // width, width))
        step = self.builder.add(
            Lookup(shape=shape),
            source,
            weights=lambda: {"indices": rows.reshape(shape).astype(np.float32)},
        )
        picked = Indexed.of(step).index.reshape(index.shape)
        return Indexed(step, np.moveaxis(picked, -1, along[0]) if along else picked[..., 0])


def _box(used: Array) -> tuple[slice, ...]:
    """The least range of each axis that holds all that is used."""
    others = ((*range(axis), *range(axis + 1, used.ndim)) for axis in range(used.ndim))
    found = (np.flatnonzero(used.any(each)) for each in others)
    return tuple(slice(int(each[0]), int(each[-1]) + 1) for each in found)
