"""A source's tensors, in whatever order it keeps their axes, as views of channels-last steps.

Reshaping and transposing only change the view. Layers that move values are added when a reader
needs them in another order, so NCHW costs nothing and a channel shuffle comes out as `shuffle`.
"""

from collections.abc import Sequence
from itertools import chain, combinations, groupby, pairwise, permutations
from math import prod
from typing import NamedTuple

import numpy as np

from netspec.importers.common.builder import Builder
from netspec.importers.common.steps import Array, Step, UnsupportedError
from netspec.ir.layers import Flatten, Reshape, Shuffle, Transpose
from netspec.ir.shapes import Shape, shape_text

MOST_AXES = 4


class Run(NamedTuple):
    """`size` values that lie `stride` apart in the step."""

    size: int
    stride: int


class View(NamedTuple):
    step: Step
    shape: Shape
    """As the source sees it, without the batch axis."""
    runs: tuple[Run, ...]
    """Nested loops over the step's values, outermost first, that visit them in the view's order."""
    integer: bool = False
    """Whether the source holds it in a type other than floating point. Only readers set this."""

    def __repr__(self) -> str:
        return f"a {shape_text(self.shape)} tensor"

    @classmethod
    def of(cls, step: Step, channel_axis: int = -1) -> "View":
        """A step, seen with its channels on some axis."""
        order = list(range(len(step.shape) - 1))
        order.insert(channel_axis % len(step.shape), len(order))
        view = cls(step, step.shape, _joined([Run(prod(step.shape), 1)])).transposed(order)
        assert view
        return view

    @classmethod
    def at(cls, step: Step, index: Array) -> "View | None":
        """The step's values at these places, if nested loops visit each of them once."""
        starts, runs = index.ravel(), list[Run]()
        if len(starts) != prod(step.shape):
            return None
        while len(starts) > 1:
            strides = np.diff(starts)
            size = int(np.append(strides != strides[0], True).argmax()) + 1
            runs.insert(0, Run(size, int(strides[0])))
            starts = starts[::size]
        nested = sorted(runs, key=lambda run: run.stride)
        if any(run.stride != prod(r.size for r in nested[:n]) for n, run in enumerate(nested)):
            return None
        view = cls(step, index.shape, tuple(runs))
        fits = prod(run.size for run in runs) == index.size
        return view if fits and np.array_equal(view.positions(), index.ravel()) else None

    @property
    def in_order(self) -> bool:
        return len(self.runs) < 2

    @property
    def channel_axis(self) -> int:
        """The axis that holds the step's channels, or the likeliest one after a reshape."""

        def fitness(axis: int) -> tuple[int, bool, bool]:
            moved = self.transposed(to_end(axis, len(self.shape)))
            if not moved:
                return 0, False, False
            # With the right axis last, the positions stay in order, even after a channel shuffle.
            size, stride = moved.runs[0] if moved.runs else (1, 1)
            ordered = size if size * stride == prod(self.shape) else 0
            return ordered, moved.shape == self.step.shape, moved.shape[-1] == self.step.shape[-1]

        return max(range(len(self.shape)), key=fitness)

    def transposed(self, order: Sequence[int]) -> "View | None":
        """None if an axis ends in the middle of a run, so that the values must really move."""
        rest, by_axis = list(reversed(self.runs)), []
        for size in self.shape:
            runs = []
            while size > 1:
                run = rest.pop()
                if run.size > size and run.size % size == 0:
                    rest.append(Run(run.size // size, run.stride))
                    run = Run(size, run.stride * run.size // size)
                if size % run.size:
                    return None
                runs.append(run)
                size //= run.size
            by_axis.append(runs)
        shape = tuple(self.shape[axis] for axis in order)
        return View(self.step, shape, _joined([run for axis in order for run in by_axis[axis]]))

    def positions(self) -> Array:
        """For each of the view's values, where it lies in the step."""
        positions = np.zeros(1, int)
        for run in self.runs:
            positions = np.add.outer(positions, np.arange(run.size) * run.stride).ravel()
        return positions


def _joined(runs: Sequence[Run]) -> tuple[Run, ...]:
    joined: list[Run] = []
    for run in runs:
        if joined and joined[-1].stride == run.size * run.stride:
            joined[-1] = Run(joined[-1].size * run.size, run.stride)
        elif run.size > 1:
            joined.append(run)
    return tuple(joined)


def to_end(axis: int, rank: int) -> list[int]:
    return [*(each for each in range(rank) if each != axis % rank), axis % rank]


def inner_axis(axis: int | None, view: View) -> int:
    """An axis of the source, which counts the batch, as an axis of the view."""
    if axis is None:
        raise UnsupportedError("with axis=None it acts across the batch, not on one example")
    rank = len(view.shape) + 1
    if not -rank <= axis < rank or axis % rank == 0:
        raise UnsupportedError(f"it acts on axis {axis}, which is no axis of one example")
    return axis % rank - 1


def transpose(builder: Builder, view: View, order: Sequence[int]) -> View:
    if sorted(order) != list(range(len(view.shape))):
        raise UnsupportedError("it moves the batch axis")
    moved = view.transposed(order) or View.of(settle(builder, view)).transposed(order)
    assert moved
    return moved


def reshape(view: View, shape: Sequence[int]) -> View:
    if not shape or prod(shape) != prod(view.shape) or min(shape) < 1:
        raise UnsupportedError(
            f"it turns {shape_text(view.shape)} into {shape_text(shape) or 'a number'},"
            " which changes the batch axis"
        )
    return view._replace(shape=tuple(shape))


def channels_last(builder: Builder, view: View, axis: int) -> Step:
    """The step that holds the view with this axis last."""
    return settle(builder, transpose(builder, view, to_end(axis, len(view.shape))))


def settle(builder: Builder, view: View) -> Step:
    """The step that has the view's own shape and order."""
    step = view.step
    if not view.in_order and (order := _order_of_axes(view)):
        return in_shape(builder, builder.once(Transpose(order=order), step), view.shape)
    present = sorted(view.runs, key=lambda run: -run.stride)
    if not view.in_order and view.runs == (*present[:-2], present[-1], present[-2]):
        block = present[-2].size * present[-1].size
        if step.shape[-1] != block:
            rows = prod(step.shape) // block
            step = in_shape(builder, step, (rows, block) if rows > 1 else (block,))
        return in_shape(builder, builder.once(Shuffle(groups=present[-2].size), step), view.shape)
    places = [view.runs.index(run) for run in present]
    while len(_blocks(places)) > 1:
        axes, order = _best_move(_blocks(places))
        sizes = tuple(prod(view.runs[place].size for place in axis) for axis in axes)
        step = builder.once(Transpose(order=order), in_shape(builder, step, sizes))
        places = [place for axis in order for place in axes[axis]]
    return in_shape(builder, step, view.shape)


def _blocks(places: Sequence[int]) -> list[list[int]]:
    """The stretches that are in order already."""
    stretches = groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    return [[place for _, place in stretch] for _, stretch in stretches]


def _best_move(blocks: list[list[int]]) -> tuple[list[list[int]], tuple[int, ...]]:
    """The blocks as at most four axes, and the order of those that leaves the fewest blocks."""
    moves = (
        ([[*chain(*blocks[start:stop])] for start, stop in pairwise((0, *cuts, None))], order)
        for cuts in combinations(range(1, len(blocks)), min(len(blocks), MOST_AXES) - 1)
        for order in permutations(range(len(cuts) + 1))
    )
    return min(moves, key=lambda move: len(_blocks([p for axis in move[1] for p in move[0][axis]])))


def _order_of_axes(view: View) -> tuple[int, ...] | None:
    """The transposition of the step that gives the view's order, and if it can, its shape too."""
    whole = View.of(view.step)
    fitting = {
        order: moved.shape
        for order in permutations(range(len(whole.shape)))
        if (moved := whole.transposed(order)) and moved.runs == view.runs
    }
    return max(fitting, key=lambda order: fitting[order] == view.shape, default=None)


def in_shape(builder: Builder, step: Step, shape: Shape) -> Step:
    if step.shape == shape:
        return step
    return builder.once(Flatten() if len(shape) == 1 else Reshape(shape=shape), step)
