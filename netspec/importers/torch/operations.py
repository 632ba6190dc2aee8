"""One ATen node, as the rule that spells it out sees it: on the tensors of one example."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from netspec.importers.common.algebra import Algebra
from netspec.importers.common.arranging import Indexed
from netspec.importers.common.builder import Settings
from netspec.importers.common.layout import View, settle
from netspec.importers.common.rules import with_ranks
from netspec.importers.common.steps import Constant, Step, UnsupportedError
from netspec.importers.torch.cells import Cells
from netspec.importers.torch.tokens import Rule

ACROSS_THE_BATCH = "it reads a tensor that is cut up across the batch axis"


@dataclass
class Operation:
    """An example's tensor keeps its share of the batch axis: one cell, or its windows or heads."""

    algebra: Algebra
    node: Any
    operator: str
    arguments: Settings
    """By their names in the operator's schema. A tensor is the node that makes it."""
    read: Mapping[Any, Any]
    batch: int
    """The number of examples in its result."""
    batch_axis: int
    cells: Callable[[Any], Cells]
    usual: Rule

    @property
    def x(self) -> Indexed:
        return self.tensor(self.arguments["input"], self.batch_axis)

    def tensor(self, source: Any, axis: int | None) -> Indexed:
        """`axis` is the one that becomes the batch axis of the result, if any does."""
        if not isinstance(source, torch.fx.Node):
            return self.algebra.fixed(float(source))
        cells = self.cells(value := self.read[source])
        if not isinstance(value, Constant):
            if axis is None or (index := cells.first_example(axis)) is None:
                raise UnsupportedError(ACROSS_THE_BATCH)
            return Indexed(cells.step, index)
        index = cells.index()
        if axis is None or cells.shape[axis : axis + 1] in ((), (1,)):
            return Indexed(cells.step, index)
        first, *others = np.array_split(index, self.batch, axis)
        if not all(np.array_equal(first, each) for each in others):
            raise UnsupportedError("its constant is not the same for each example")
        return Indexed(cells.step, first)

    def operand(self, name: str) -> Indexed:
        """An argument that is broadcast to the shape of the result."""
        source = self.arguments[name]
        axis = self.batch_axis - self.node.meta["val"].ndim + len(shape_of(source))
        return self.tensor(source, axis if axis >= 0 else None)

    def axis(self, axis: int, rank: int | None = None) -> int:
        """One that the operator acts along, of the input unless a `rank` is given."""
        axis %= rank or max(1, len(shape_of(self.arguments["input"])))
        if axis == self.batch_axis and self.batch > 1:
            raise UnsupportedError("it acts along the batch axis")
        return axis

    def as_usual(self, view: View, given: Mapping[Any, Any] = {}) -> View:
        """What the operator's own rule makes of this as its input. It reads all arguments."""
        self.arguments.unread.clear()
        made = self.usual(self.node, {**self.read, self.node.args[0]: view, **given})
        result: View = made[0] if isinstance(made, list) else made
        return result

    def on_step(self, step: Step, given: Mapping[Any, Any] = {}) -> Step:
        return settle(self.algebra.builder, self.as_usual(View.of(step), given))


def shape_of(source: Any) -> tuple[int, ...]:
    return tuple(source.meta["val"].shape) if isinstance(source, torch.fx.Node) else ()


Spelling = Callable[[Operation], Indexed]


class Spellings(dict[str, Spelling]):
    def spells(self, *operators: str) -> Callable[[Spelling], Spelling]:
        def register(rule: Spelling) -> Spelling:
            self.update(dict.fromkeys(with_ranks(*operators), rule))
            return rule

        return register
