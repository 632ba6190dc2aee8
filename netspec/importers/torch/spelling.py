"""Spells out in plain layers whatever no rule and no pattern reads, and what parameters make."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from torch.fx.operator_schemas import normalize_function

from netspec.importers.common.algebra import Algebra
from netspec.importers.common.arranging import Indexed
from netspec.importers.common.builder import Builder, Settings
from netspec.importers.common.layout import View
from netspec.importers.common.steps import Array, Constant, UnsupportedError
from netspec.importers.torch import spelled_arithmetic, spelled_layers
from netspec.importers.torch.capturing import BATCH
from netspec.importers.torch.cells import Cells, moved, only_moves
from netspec.importers.torch.constants import Frozen, Trained
from netspec.importers.torch.nodes import operator_of
from netspec.importers.torch.operations import ACROSS_THE_BATCH, Operation, shape_of
from netspec.importers.torch.tokens import Rule, Tokens

_RULES = spelled_arithmetic.RULES | spelled_layers.RULES
_ANY_BATCH_AXIS = {*spelled_arithmetic.RULES, "cat", "layer_norm", "linear", "stack"}
_ANY_BATCH_AXIS -= {"copy", "einsum", "fill", "scaled_dot_product_attention", "zero"}
_PICKING = {"embedding", "gather", "index", "index_select", "repeat_interleave"}

Claim = Callable[[Any, str], None]
"""Notes that a layer of some kind holds the parameters behind a node, or refuses."""


class Speller:
    def __init__(self, builder: Builder, tokens: Tokens, rule: Rule, claim: Claim) -> None:
        self._algebra, self._tokens, self._rule, self._claim = Algebra(builder), tokens, rule, claim
        self._tables: dict[Any, Indexed] = {}
        """By placeholder."""
        self._computed: dict[Any, Any] = {}
        """By node, the Cells that it makes from parameters alone."""

    @staticmethod
    def knows(node: Any) -> bool:
        operator = operator_of(node)
        if getattr(node.target, "namespace", "") != "aten":
            return False
        return operator in _RULES or operator in _PICKING or only_moves(node, operator)

    def read(self, node: Any, read: Mapping[Any, Any]) -> Any:
        """The value of a node that depends on the input, given the values that it reads."""
        tensors = [self._tokens.cells(v) for v in read.values() if isinstance(v, View | Cells)]
        self._algebra.anchor = max(tensors, key=lambda each: prod(each.shape)).step
        computed = dict(self._computed)
        try:
            made = self._spell(node, read, BATCH)
        except Exception:  # a foreign row will pay for all that it reads
            self._computed = computed
            raise
        return (
            [*map(self._tokens.value, made)] if isinstance(made, list) else self._tokens.value(made)
        )

    def view(self, cells: Cells) -> View:
        if (
            (index := cells.first_example()) is None
            or cells.shape[0] != BATCH
            or not cells.shape[1:]
        ):
            raise UnsupportedError(ACROSS_THE_BATCH)
        return self._algebra.view(Indexed(cells.step, index[0]))

    def _spell(self, node: Any, read: Mapping[Any, Any], batch: int) -> Any:
        operator, source = operator_of(node), node.args[0]
        if (operator in _PICKING or only_moves(node, operator)) and not isinstance(source, list):
            indices = (
                {} if operator.endswith("_as") else {n: read[n] for n in read if n is not source}
            )
            if any(type(each) is not Constant for each in indices.values()):
                raise UnsupportedError("its indices are not fixed")
            return moved(node, {source: self._cells(read[source])}, indices)
        named = normalize_function(
            node.target, node.args, node.kwargs, normalize_to_only_use_kwargs=True
        )
        axis = self._batch_axis(node, read) if operator in _ANY_BATCH_AXIS else 0
        operation = Operation(
            self._algebra,
            node,
            operator,
            Settings(named.kwargs),
            read,
            batch,
            axis,
            self._cells,
            self._usual,
        )
        made = _RULES[operator](operation)
        operation.arguments.finish()
        if self._algebra.is_stored(made):  # other rules take it for the result of a layer
            made = self._algebra.compact(made)
        traced, axis = node.meta["val"], operation.batch_axis
        if isinstance(traced, list | tuple):  # the largest values, and their places
            return [_batch_of(made, batch, tuple(traced[0].shape), axis)] * len(traced)
        return _batch_of(made, batch, tuple(traced.shape), axis)

    @staticmethod
    def _batch_axis(node: Any, read: Mapping[Any, Any]) -> int:
        """That of the tensors that it reads, once they are broadcast."""
        rank = max(len(shape_of(each)) for each in read)
        for cells in (each for each in read.values() if isinstance(each, Cells)):
            for axis in range(len(cells.shape)):
                if cells.first_example(axis) is not None:
                    return axis + rank - len(cells.shape)
        return 0

    def _usual(self, node: Any, read: Mapping[Any, Any]) -> Any:
        for each in (each for each, value in read.items() if isinstance(value, Trained)):
            self._claim(each, operator_of(node))
        return self._rule(node, read)

    def _cells(self, value: Any) -> Cells:
        """Those of a constant are the same for all examples, so they all lie in the first."""
        if not isinstance(value, Constant):
            return self._tokens.cells(value)
        if not isinstance(value, Trained):
            return _batch_of(self._algebra.fixed(value.load()), 1, value.shape)
        if (node := value.node).op == "placeholder":
            self._claim(node, "learned")
            if node not in self._tables:
                self._tables[node] = self._algebra.learned(value, isinstance(value, Frozen))
            return _batch_of(self._tables[node], 1, value.shape)
        if node not in self._computed and value.shape and value.shape[0] % BATCH == 0:
            with suppress(UnsupportedError):  # a model may first repeat it for each example
                self._computed[node] = self._from_parameters(node, value.read, BATCH)
        if node not in self._computed:
            self._computed[node] = self._from_parameters(node, value.read, 1)
        cells: Cells = (
            self._computed[node] if value.part is None else self._computed[node][value.part]
        )
        return replace(cells, index=lambda: cells.index() % prod(cells.step.shape))

    def _from_parameters(self, node: Any, read: Mapping[Any, Any], batch: int) -> Any:
        if not self.knows(node):
            raise UnsupportedError(f"it reads what `{operator_of(node)}` makes of weights")
        return self._spell(node, read, batch)


def _batch_of(x: Indexed, batch: int, shape: tuple[int, ...], axis: int = 0) -> Cells:
    if x.index.size * batch != prod(shape):
        raise UnsupportedError(ACROSS_THE_BATCH)

    def index() -> Array:
        one = x.index.reshape(prod(x.shape[:axis]), -1)
        return np.hstack([one + n * prod(x.step.shape) for n in range(batch)]).reshape(shape)

    return Cells(x.step, shape, index)
