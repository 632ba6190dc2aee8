"""What a program makes without its input: masks, and parameters that are spread out by an index."""

from collections import defaultdict
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch

from netspec.importers.common.steps import Array, Constant, UnsupportedError
from netspec.importers.torch.cells import only_moves
from netspec.importers.torch.constants import Learned
from netspec.importers.torch.nodes import in_place, is_random, operator_of

_BLANKS = {"new_zeros", "new_ones", "new_full", "zeros_like", "ones_like", "full_like"}
"""They read only the type and the shape of their argument."""


class Spread(NamedTuple):
    """A tensor that is `parameter.ravel()[entries] + fixed`, or only `fixed`."""

    parameter: Constant | None
    entries: Array
    fixed: Array


class Tables:
    def __init__(self, graph: Any, values: Mapping[Any, Any]) -> None:
        """`values` has those of the placeholders."""
        self._values = values
        self._places = {node: place for place, node in enumerate(graph.nodes)}
        self._writers: dict[object, list[Any]] = defaultdict(list)
        self._fixed: set[Any] = set()
        """The nodes that depend on neither an input nor a parameter."""
        for node in graph.nodes:
            if node.op == "placeholder" and type(values.get(node)) is Constant:
                self._fixed.add(node)
            elif node.op == "call_function":
                if not is_random(node) and self._fixed.issuperset(self._needs(node, node)):
                    self._fixed.add(node)
                if in_place(node):
                    self._writers[_storage(node)].append(node)

    def is_fixed(self, node: Any) -> bool:
        return node in self._fixed

    def constant(self, node: Any) -> Constant | None:
        if node not in self._fixed or _storage(node) is None:
            return None
        return Constant(tuple(node.meta["val"].shape), lambda: self._run(node, node, {}))

    def spread(self, node: Any, reader: Any) -> Spread:
        """The node's result as `reader` finds it."""
        learned: list[Any] = []
        for each in self._history(node, reader):
            sources = [source for source in self._needs(each, each) if source in learned]
            if each.op == "placeholder" and isinstance(self._values[each], Learned):
                learned.append(each)
            elif each.op == "placeholder" and each not in self._fixed:
                raise UnsupportedError("what it adds depends on the input")
            elif each not in self._fixed:
                if not _keeps(each, sources):
                    raise UnsupportedError("its constant is computed from other weights")
                learned.append(each)
        if not learned:
            return Spread(None, np.zeros((), int), self._run(node, reader, {}))
        first, *others = (each for each in learned if each.op == "placeholder")
        if others:
            raise UnsupportedError("its constant is computed from other weights")
        parameter = self._values[first]
        numbers = torch.arange(prod(parameter.shape), dtype=torch.float64).view(parameter.shape)
        fixed = self._run(node, reader, {first: numbers * 0})
        index = np.rint(self._run(node, reader, {first: numbers}) - fixed).astype(np.int32)
        return Spread(parameter, index, fixed)

    def _needs(self, node: Any, reader: Any) -> list[Any]:
        """What it reads, and what has written into that before `reader` runs."""
        read = [] if operator_of(node) in _BLANKS else node.all_input_nodes
        read = read[:1] if operator_of(node).endswith("_as") else read
        writers = (each for source in read for each in self._writers.get(_storage(source), ()))
        return [*read, *(each for each in writers if self._places[each] < self._places[reader])]

    def _history(self, node: Any, reader: Any) -> list[Any]:
        writers = self._writers.get(_storage(node), ())
        waiting = [node, *(each for each in writers if self._places[each] < self._places[reader])]
        found = set()
        while waiting:
            if (each := waiting.pop()) not in found:
                found.add(each)
                waiting += self._needs(each, each)
        return sorted(found, key=self._places.__getitem__)

    def _run(self, node: Any, reader: Any, given: dict[Any, Any]) -> Array:
        made = dict(given)

        def argument(each: Any) -> Any:
            traced = each.meta["val"]
            return made[each] if each in made else torch.empty(traced.shape, dtype=traced.dtype)

        for each in self._history(node, reader):
            if each.op == "call_function":
                args, kwargs = torch.fx.node.map_arg((each.args, each.kwargs), argument)
                made[each] = each.target(*args, **kwargs)
            elif each not in made:
                made[each] = torch.tensor(self._values[each].load())
        array: Array = made[node].numpy()
        return array


def _keeps(node: Any, sources: list[Any]) -> bool:
    """Whether each cell of the result is one of `sources`, plus perhaps a fixed number."""
    operator = operator_of(node)
    if operator in ("cat", "concat", "stack"):
        return set(node.args[0]) == set(sources)
    if len(sources) != 1:
        return False
    if operator == "add":
        return node.args[0] is not node.args[1] and not node.kwargs
    if "upsample" in operator:  # as a ViT for any size does, even at its own
        return bool(node.meta["val"].shape == sources[0].meta["val"].shape and node.args[1])
    gathers = operator in ("index", "index_select", "embedding", "to", "type_as")
    return node.args[0] is sources[0] and (gathers or only_moves(node, operator))


def _storage(node: Any) -> object:
    traced = node.meta.get("val")
    return traced.untyped_storage() if isinstance(traced, torch.Tensor) else None
