"""The shapes and the cost of any ATen node, from the trace and from PyTorch's own counter."""

import operator
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import torch
from torch.fx.node import map_arg
from torch.utils.flop_counter import FlopCounterMode

from netspec.diagnostics import ModelError
from netspec.importers.common.ends import Inferred
from netspec.importers.common.foreign import Cost, Stored
from netspec.importers.torch.capturing import BATCH
from netspec.importers.torch.nodes import operator_of
from netspec.ir.shapes import Shape


def traced_results(node: Any) -> list[Inferred]:
    traced = node.meta.get("val")
    return [*map(_inferred, traced if isinstance(traced, list | tuple) else [traced])]


def _inferred(tensor: Any) -> Inferred:
    if not isinstance(tensor, torch.Tensor):
        return Inferred(())
    if (shape := _shape(tensor)) is None:
        return Inferred(None)
    return Inferred(shape, len(shape) > 3 and tensor.is_contiguous(), tensor.is_floating_point())


def _shape(tensor: Any) -> Shape | None:
    """None if it depends on the data."""
    return tuple(tensor.shape) if all(isinstance(size, int) for size in tensor.shape) else None


class Costs:
    """What a program computes from its weights alone counts where a row first reads it."""

    def __init__(self, capture: Callable[[int], Any]) -> None:
        self._capture = capture
        """Traces the model again, with this many examples."""
        self.tensors: dict[Any, Any] = {}
        """By placeholder, its parameter or buffer."""
        self.constants: set[Any] = set()
        """The nodes that do not depend on an input."""
        self._paid: set[Any] = set()

    def stored(self, node: Any) -> list[Stored]:
        """Those behind a node, or that of a placeholder."""
        tensors = [
            self.tensors[each] for each in (node, *self._behind(node)) if each in self.tensors
        ]
        return [
            Stored(id(each), tuple(each.shape), each.requires_grad)
            for each in tensors
            if each.is_floating_point()
        ]

    def has_other_uses(self, node: Any) -> bool:
        """Whether an operator of another kind also reads one of its parameters."""
        behind = {each for each in self._behind(node) if self.stored(each)}
        readers = {operator_of(user) for each in behind for user in each.users.keys() - behind}
        return bool(readers - {operator_of(node), "_assert_tensor_metadata"})

    def pay(self, node: Any) -> None:
        """For a node whose layers also compute the constants that it reads."""
        self._paid.update(self._behind(node))

    def of(self, node: Any) -> Cost:
        unpaid = [each for each in self._behind(node) if each not in self._paid]
        self._paid.update(unpaid)
        macs = _macs(node)
        if macs is None:
            return Cost(self.stored(node), None)
        # A product of two tensors may pair the examples, and then grows faster than the batch.
        may_pair = macs and sum(each not in self.constants for each in _operands(node)) > 1
        if may_pair and (alone := self._with_one_example.get(_identity(node))):
            macs = BATCH * (_macs(alone) or 0)
        for each in (each for each in unpaid if each.op == "call_function"):
            shape = traced_results(each)[0].shape or ()
            macs += (_macs(each) or 0) * (1 if shape[:1] == (BATCH,) else BATCH)
        return Cost(self.stored(node), macs // BATCH)

    @cached_property
    def _with_one_example(self) -> dict[object, Any]:
        try:
            return {_identity(node): node for node in self._capture(1).graph.nodes}
        except ModelError:  # it cannot run on one, so half of a pair's cost stands
            return {}

    def _behind(self, node: Any) -> Iterator[Any]:
        """The constants that it reads, and those that they are made of."""
        seen, waiting = set(), node.all_input_nodes[::-1]
        while waiting:
            if (each := waiting.pop()) in self.constants and each not in seen:
                seen.add(each)
                waiting += each.all_input_nodes[::-1]
                yield each


def _identity(node: Any) -> object:
    """The same in each trace."""
    return node.name, node.target, *node.meta.get("nn_module_stack", {})


def _operands(node: Any) -> list[Any]:
    operands: list[Any] = []
    map_arg((node.args, node.kwargs), operands.append)
    return operands


def _macs(node: Any) -> int | None:
    """For the whole batch."""
    if programs := [each.target for each in node.all_input_nodes if each.op == "get_attr"]:
        if not operator_of(node).startswith("wrap_with"):  # a branch or a loop, and no `with`
            return None
        inside = node.graph.owning_module.get_submodule(programs[0]).graph.nodes
        parts = [_macs(each) for each in inside if each.op == "call_function"]
        return None if None in parts else sum(filter(None, parts))
    if getattr(node.target, "__module__", "") in (operator.add.__module__, "math"):
        return 0
    namespace = getattr(node.target, "namespace", "")
    if namespace == "aten" and (
        len(_operands(node)) < 2 or torch.Tag.pointwise in node.target.tags
    ):
        return 0
    try:
        args, kwargs = map_arg((node.args, node.kwargs), _empty)
        with FlopCounterMode(display=False) as counter:
            node.target(*args, **({**kwargs, "device": "meta"} if "device" in kwargs else kwargs))
    except Exception:  # an operator may raise anything, if it needs numbers to work on
        return None
    flops = int(counter.get_total_flops())
    return flops // 2 if flops or namespace == "aten" else None


def _empty(node: Any) -> Any:
    traced = node.meta["val"]
    if not isinstance(traced, torch.Tensor):
        return traced
    return torch.empty(_shape(traced), dtype=traced.dtype, device="meta")
