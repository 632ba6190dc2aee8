"""Tensors whose cells are those of a step, in any arrangement, even across the batch.

A View cannot follow heads and windows. So the model's own operators are run on the numbers of the
cells, and what comes out is compared with what a layer needs.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import isqrt, prod
from typing import Any, NamedTuple

import numpy as np
import torch

from netspec.importers.common.builder import Builder
from netspec.importers.common.layout import View
from netspec.importers.common.steps import Array, Constant, Step
from netspec.importers.torch.capturing import BATCH
from netspec.ir.layers import SpaceToDepth
from netspec.ir.shapes import Shape

_MOVING = {
    *("alias", "cat", "chunk", "clone", "concat", "contiguous", "expand", "flatten", "flip"),
    *("getitem", "movedim", "narrow", "permute", "repeat", "reshape", "reshape_as", "roll"),
    *("select", "slice", "split", "split_with_sizes", "squeeze", "stack", "swapaxes", "t"),
    *(
        "expand_as",
        "tile",
        "unfold",
        "tensor_split",
        "transpose",
        "unbind",
        "unflatten",
        "unsqueeze",
    ),
    *("view", "view_as"),
}


def only_moves(node: Any, operator: str) -> bool:
    """Whether every cell of its result is a cell of its first argument."""
    if operator in ("pad", "constant_pad_nd"):
        return not any(node.args[1])
    return operator in _MOVING


@dataclass(frozen=True, eq=False)
class Cells:
    step: Step
    shape: Shape
    """With the batch, wherever that is."""
    index: Callable[[], Array]
    """For each cell, where it lies in a batch of the step's results. Too large to keep."""

    @classmethod
    def of(cls, view: View) -> "Cells":
        def index() -> Array:
            starts = np.arange(BATCH, dtype=np.int32) * prod(view.step.shape)
            return np.add.outer(starts, view.positions().astype(np.int32)).reshape(shape)

        shape = (BATCH, *view.shape)
        return cls(view.step, shape, index)

    @property
    def whole(self) -> bool:
        return prod(self.shape) == BATCH * prod(self.step.shape)

    def view(self) -> View | None:
        """The same as a View, if the batch is first and nested loops visit every cell."""
        if not (self.whole and len(self.shape) > 1 and self.shape[0] == BATCH):
            return None
        first = self.first_example()
        return None if first is None else View.at(self.step, first[0])

    def first_example(self, axis: int = 0) -> Array | None:
        """Its index, if this axis has one example after another, each arranged alike."""
        if not self.shape or self.shape[axis] % BATCH:
            return None
        first, *others = np.split(self.index(), BATCH, axis)
        size = prod(self.step.shape)
        alike = all(np.array_equal(each, first + n * size) for n, each in enumerate(others, 1))
        return first if alike else None


def moved(node: Any, sources: dict[Any, Cells], indices: Mapping[Any, Constant] = {}) -> Any:
    """The cells, or the list of them, that a moving operator makes of those of one step."""
    step = next(iter(sources.values())).step

    def argument(each: Any) -> Any:
        if each in sources:
            return torch.from_numpy(sources[each].index()).contiguous()
        if each in indices:
            return torch.tensor(indices[each].load())
        return torch.empty(each.meta["val"].shape, device="meta")  # as in `view_as`

    def run() -> Any:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), argument)
        return node.target(*args, **kwargs)

    def part(number: int, shape: Shape) -> Cells:
        return Cells(step, tuple(shape), lambda: run()[number].numpy())

    if isinstance(traced := node.meta["val"], list | tuple):
        return [part(number, each.shape) for number, each in enumerate(traced)]
    return Cells(step, tuple(traced.shape), lambda: run().numpy())


class Rows(NamedTuple):
    """Cells whose last axis has channels of one position, the same for all positions."""

    step: Step
    positions: Array
    """Counted through the batch."""
    channels: Array

    def cells(self) -> Cells:
        starts = self.positions[..., None] * self.step.shape[-1]
        shape = (*self.positions.shape, len(self.channels))
        return Cells(self.step, shape, lambda: starts + self.channels.astype(np.int32))


def as_rows(builder: Builder, cells: Cells) -> Rows | None:
    """If each row has all channels of a position, or of a square of them, and each comes once."""
    step, factor = cells.step, isqrt(cells.shape[-1] // cells.step.shape[-1])
    if not cells.whole or factor**2 * step.shape[-1] != cells.shape[-1]:
        return None
    index = cells.index()
    if factor > 1:
        if len(step.shape) != 3 or step.shape[0] % factor or step.shape[1] % factor:
            return None
        step = builder.once(SpaceToDepth(factor=factor), step)
        shape = (BATCH * step.shape[0], step.shape[1], factor, -1)
        tiles = np.arange(index.size, dtype=np.int32).reshape(shape)
        index = tiles.swapaxes(1, 2).ravel()[index]
    width = step.shape[-1]
    rows = Rows(step, index[..., 0] // width, index[(0,) * (index.ndim - 1)] % width)
    once = each_once(rows.positions) and each_once(rows.channels)
    return rows if once and np.array_equal(rows.cells().index(), index) else None


def each_once(numbers: Array, count: int | None = None) -> bool:
    """Whether they are those below `count`, in some order."""
    return np.array_equal(np.sort(numbers, axis=None), np.arange(count or numbers.size))
