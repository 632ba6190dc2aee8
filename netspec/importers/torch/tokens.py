"""Reads the nodes of a model with attention, whose tensors need not keep the batch first.

Positions keep the axes of their maps, however the model lines them up or cuts them into windows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from netspec.importers.common.builder import NO_LAYER, Builder
from netspec.importers.common.layout import View, in_shape, settle
from netspec.importers.common.steps import Array, Constant, Step, UnsupportedError
from netspec.importers.torch.attention import core_of, picked
from netspec.importers.torch.capturing import BATCH
from netspec.importers.torch.cells import Cells, as_rows, each_once, moved, only_moves
from netspec.importers.torch.constants import Trained, holding
from netspec.importers.torch.nodes import operator_of
from netspec.importers.torch.projections import Projections
from netspec.importers.torch.scores import PRODUCTS, Scores, find_scores, is_number
from netspec.importers.torch.tables import Spread, Tables
from netspec.ir.layers import ClassToken, GlobalAvgPool, Positions

EACH_VALUE = {
    *("dropout", "elu", "gelu", "hardsigmoid", "hardswish", "leaky_relu", "mish", "relu", "relu6"),
    *("selu", "sigmoid", "silu", "tanh", "to", "type_as"),
}

Rule = Callable[[Any, Mapping[Any, Any]], Any]
"""The usual reading of a node, given the values of the nodes that it reads."""


class Tokens:
    """A node's value stays a View where one can say it, and is Cells elsewhere."""

    def __init__(
        self,
        builder: Builder,
        graph: Any,
        values: Mapping[Any, Any],
        rule: Rule,
    ) -> None:
        self._builder, self._values, self._rule = builder, values, rule
        self._scores = find_scores(graph)
        self._everywhere = any(operator_of(node) in PRODUCTS for node in graph.nodes)
        """Without products, only the nodes that read Cells are worth following cell by cell."""
        self.tables = Tables(graph, values)
        self.projections = Projections(builder)
        self._attended: dict[Any, View | Cells] = {}
        self._behind: dict[int, tuple[View, Cells]] = {}
        """By the id of a View, its cells in the step from which it was cut or moved."""

    def read(self, node: Any, usual: Callable[[Any], Any]) -> Any:
        """The node's value, or None if it is read as `usual`."""
        if node in self._scores:
            self._attend(self._scores[node])
        if node in self._attended:
            return self._attended[node]
        operator, read = operator_of(node), {n: self._values[n] for n in node.all_input_nodes}
        tensors = {n: each for n, each in read.items() if isinstance(each, View | Cells)}
        if not any(self._everywhere or isinstance(each, Cells) for each in tensors.values()):
            return None
        learned = any(isinstance(each, Trained) for each in read.values())
        if operator in ("cat", "concat") and learned:
            return self._class_token(node)
        if only_moves(node, operator):
            return self._move(node, usual)
        scales = operator in ("mul", "div") and is_number(node.args[1])
        if (scales or operator in EACH_VALUE) and node.args[0] in tensors:
            return self._each_value(node, read, usual)
        if operator == "add" and learned and (added := self._positions(node, read)):
            return added
        if operator == "mean" and (pooled := self._pool(node, *tensors.values())):
            return pooled
        if all(map(self._is_plain, tensors.values())):
            return None
        if operator in ("add", "sub", "mul") and len(tensors) == 2:
            return self._merge(node, tensors)
        if len(tensors) == 1 and _acts_on_rows(node, read):
            return self._each_row(node, read, *tensors)
        return None

    def attends(self, node: Any) -> bool:
        """Whether it is a part of an attention that has become a layer."""
        return node in self._attended

    def cells(self, value: object) -> Cells:
        if isinstance(value, View):
            return self._behind[id(value)][1] if id(value) in self._behind else Cells.of(value)
        if not isinstance(value, Cells):
            raise UnsupportedError("it takes a constant where netspec needs a tensor")
        return value

    def value(self, cells: Cells, view: View | None = None) -> View | Cells:
        if not (view and view.step is cells.step):
            view = cells.view() or view
        if view and view.step is not cells.step:
            view = view._replace()  # another node may have the same one
            self._behind[id(view)] = view, cells
        return view or cells

    def _is_plain(self, value: View | Cells) -> bool:
        if isinstance(value, Cells):
            return False
        own = id(value) not in self._behind and value in (
            View.of(value.step),
            View.of(value.step, 0),
        )
        return own or len(value.shape) == 1

    def _move(self, node: Any, usual: Callable[[Any], Any]) -> Any:
        nodes = node.args[0] if isinstance(node.args[0], list | tuple) else node.args[:1]
        if not all(isinstance(self._values[each], View | Cells) for each in nodes):
            return None
        sources = {each: self.cells(self._values[each]) for each in nodes}
        if len({each.step for each in sources.values()}) > 1:
            # Rows of tokens are joined flat, and need their channels back.
            view = usual(node)
            return View.of(settle(self._builder, view)) if len(view.step.shape) == 1 else view
        cells = moved(node, sources)
        try:
            views = usual(node)
        except NO_LAYER:
            views = [None] * len(cells) if isinstance(cells, list) else None
        return (
            [*map(self.value, cells, views)]
            if isinstance(cells, list)
            else self.value(cells, views)
        )

    def _each_value(self, node: Any, read: dict[Any, Any], usual: Callable[[Any], Any]) -> Any:
        value = read[node.args[0]]
        cells = self.cells(value)
        if isinstance(value, View) and value.step is cells.step:
            return None
        step = self._rule(node, read | {node.args[0]: View.of(cells.step)}).step
        return self.value(
            replace(cells, step=step), usual(node) if isinstance(value, View) else None
        )

    def _merge(self, node: Any, tensors: dict[Any, View | Cells]) -> Any:
        left, right = map(self.cells, tensors.values())
        if not (left.whole and right.whole and left.step.shape[-1] == right.step.shape[-1]):
            return None
        if not np.array_equal(left.index(), right.index()):
            return None
        shape = max(left.step.shape, right.step.shape, key=len)
        steps = (in_shape(self._builder, each.step, shape) for each in (left, right))
        views = dict(zip(tensors, map(View.of, steps), strict=True))
        step = settle(self._builder, self._rule(node, views))
        return self.value(replace(left, step=step))

    def _each_row(self, node: Any, read: dict[Any, Any], source: Any) -> Any:
        value, operator = read[source], operator_of(node)
        rows = as_rows(self._builder, self.cells(value))
        if not rows and id(value) in self._behind:
            rows = as_rows(self._builder, Cells.of(value))
        if not rows and isinstance(value, View) and (maps := _maps_before(value)):
            step = settle(self._builder, value._replace(shape=(*maps, value.shape[-1])))
            rows = as_rows(self._builder, Cells.of(View.of(step)._replace(shape=value.shape)))
        if not rows:
            return None
        if np.any(np.diff(rows.channels) < 0):
            bias = node.args[2:3] if operator == "linear" else ()
            order = np.argsort(rows.channels)
            read = read | {n: _reordered(read[n], order) for n in read if n not in (source, *bias)}
        axis = 0 if operator == "batch_norm" else -1
        step = self._rule(node, read | {source: View.of(rows.step, axis)}).step
        channels = np.arange(step.shape[-1]) if operator == "linear" else rows.channels
        return self.value(rows._replace(step=step, channels=channels).cells())

    def _pool(self, node: Any, value: View | Cells) -> View | None:
        """The mean over a row of positions."""
        if (
            isinstance(value, Cells)
            or len(value.shape) != 2
            or node.args[1:] not in (([1],), ([-2],))
            or node.kwargs
        ):
            return None
        return View.of(self._builder.add(GlobalAvgPool(), self._in_a_row(value)))

    def _in_a_row(self, view: View) -> Step:
        """The step with the view's positions in their order, on however many axes."""
        fits = view.in_order and len(view.step.shape) > 1 and view.shape[-1] == view.step.shape[-1]
        return view.step if fits else settle(self._builder, view)

    def _attend(self, scores: Scores) -> None:
        nodes = scores.query, scores.key, scores.value
        query, key, value = (self.cells(self._values[each]) for each in nodes)
        if scores.transposed:
            key = _transposed(key)
        # The scores may be reshaped between the products, which keeps their order.
        if prod(value.shape[:-2]) == prod(query.shape[:-2]):
            value = _reshaped(value, (*query.shape[:-2], *value.shape[-2:]))
        terms = [self._spread(node, scores.nodes[0], shape) for node, shape in scores.terms]
        core = core_of((query, key, value), scores.scale, terms)
        core.arguments["dropout"] = scores.dropout
        step, shape = self.projections.add(core), tuple(scores.nodes[-1].meta["val"].shape)
        cells = Cells(step, shape, lambda: core.result().reshape(shape))
        self._attended |= dict.fromkeys(scores.nodes, cells) | {scores.nodes[-1]: self.value(cells)}

    def _spread(self, node: Any, reader: Any, shape: Sequence[int]) -> Spread:
        parameter, index, fixed = self.tables.spread(node, reader)
        if fixed.dtype == bool:
            fixed = np.where(fixed, 0, -np.inf)
        return Spread(parameter, np.broadcast_to(index, shape), np.broadcast_to(fixed, shape))

    def _learned(
        self, node: Any, reader: Any, shape: Sequence[int], order: Array | slice = slice(None)
    ) -> Constant:
        """A parameter that each example takes whole, with its cells in some `order`."""
        parameter, index, fixed = self._spread(node, reader, shape)
        index = index.ravel()[order].reshape(BATCH, -1)
        if not parameter or fixed.any() or np.any(index != index[0]):
            raise UnsupportedError("its constant is not the same parameter for each example")
        if not each_once(index[0], prod(parameter.shape)):
            raise UnsupportedError("it repeats a parameter, or takes only a part of one")
        return picked(parameter, index[0])

    def _class_token(self, node: Any) -> View:
        *tokens, last = node.args[0]
        view = self._values[last]
        if not (isinstance(view, View) and len(view.shape) == 2 and node.args[1:] in ((1,), (-2,))):
            raise UnsupportedError("netspec puts learned tokens only before a row of positions")
        learned = [self._learned(each, node, each.meta["val"].shape) for each in tokens]
        width = view.shape[-1]
        step = self._builder.add(
            holding(
                self._builder,
                ClassToken(count=sum(each.shape[0] for each in learned) // width),
                learned,
            ),
            self._in_a_row(view),
            weights=lambda: {
                "tokens": np.hstack([each.load() for each in learned]).reshape(-1, width)
            },
            key=tuple(each.name for each in learned),
        )
        return View.of(step)

    def _positions(self, node: Any, read: dict[Any, Any]) -> Any:
        constant, source = sorted(node.args, key=lambda each: not isinstance(read[each], Constant))
        cells = self.cells(read[source])
        shape = cells.step.shape
        if node.kwargs or not cells.whole or prod(read[constant].shape) <= shape[-1]:
            return None
        table = self._learned(constant, node, cells.shape, np.argsort(cells.index(), axis=None))
        step = self._builder.add(
            holding(self._builder, Positions(), [table]),
            cells.step,
            weights=lambda: {"table": table.load().reshape(shape)},
            key=table.name,
        )
        return self.value(replace(cells, step=step))


def _maps_before(view: View) -> tuple[int, ...]:
    """The sizes of the last maps that had as many positions as this row has."""
    step = view.step
    while len(view.shape) == 2 and step.inputs:
        step = step.inputs[0]
        if len(step.shape) > 2 and prod(step.shape[:-1]) == view.shape[0]:
            return step.shape[:-1]
    return ()


def _acts_on_rows(node: Any, read: Mapping[Any, Any]) -> bool:
    """Whether it does the same at every position, to the channels on the last axis."""
    operator = operator_of(node)
    if operator in ("add", "sub", "mul", "div"):
        constants = [each.shape for each in read.values() if isinstance(each, Constant)]
        return all(len(shape) < 4 and prod(shape[:-1]) == 1 for shape in constants)
    if not isinstance(read.get(node.args[0]), View | Cells):
        return False
    if operator == "batch_norm":
        return len(node.meta["val"].shape) == 2
    return operator in ("linear", "layer_norm")


def _reordered(constant: Constant, order: Array) -> Constant:
    if prod(constant.shape) == 1:
        return constant
    name = constant.name and f"{constant.name}{hash(order.tobytes())}"
    return constant._replace(load=lambda: constant.load()[..., order], name=name)


def _transposed(cells: Cells) -> Cells:
    shape = (*cells.shape[:-2], cells.shape[-1], cells.shape[-2])
    return Cells(cells.step, shape, lambda: cells.index().swapaxes(-1, -2))


def _reshaped(cells: Cells, shape: tuple[int, ...]) -> Cells:
    return Cells(cells.step, shape, lambda: cells.index().reshape(shape))
