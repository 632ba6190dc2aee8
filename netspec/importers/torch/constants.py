"""Parameters, buffers, and what a program computes from them alone, all read only on demand."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch.fx.node import map_arg

from netspec.importers.common.builder import Builder
from netspec.importers.common.steps import Array, Constant, UnsupportedError
from netspec.importers.torch.nodes import is_random
from netspec.ir.layers import Layer

_KEEP_THE_NUMBERS = {
    *("alias", "clone", "contiguous", "detach", "flatten", "permute", "reshape", "squeeze", "t"),
    *("to", "transpose", "unsqueeze", "view"),
}


_THAWED = "a layer with both frozen and trained parameters becomes trainable as a whole"
_Layer = TypeVar("_Layer", bound=Layer)


class Trained(Constant):
    """It depends on parameters. It is the result of `node`, or one `part` of that."""

    node: Any = None
    part: int | None = None
    read: Mapping[Any, Constant] = {}
    """The values of the node's inputs."""


class Learned(Trained):
    """A parameter, perhaps rearranged."""


class Frozen(Learned):
    """One without `requires_grad`."""


class Derived(Trained):
    """Computed from parameters, as a standardised kernel is."""

    operator: str = ""
    operands: Sequence[Any] = ()


def stored(node: Any, name: str, tensor: Any) -> Constant:
    kind: type[Constant] = Constant
    if isinstance(tensor, torch.nn.Parameter):
        kind = Learned if tensor.requires_grad else Frozen
    return _made_by(kind(tuple(tensor.shape), lambda: _array(tensor), name), node, {})


def _made_by(
    made: Constant, node: Any, read: Mapping[Any, Any], part: int | None = None
) -> Constant:
    if isinstance(made, Trained):
        made.node, made.read, made.part = node, read, part
    return made


def holding(builder: Builder, layer: _Layer, weights: Iterable[Constant]) -> _Layer:
    """The layer with these as its trained weights: frozen, if PyTorch trains none of them."""
    kinds = {*map(type, weights)}
    if Learned in kinds and Constant in kinds:
        raise UnsupportedError("some of its weights are parameters, and some are fixed")
    if Learned in kinds and Frozen in kinds:
        builder.warn(_THAWED)
    return layer if Learned in kinds or not kinds else layer.model_copy(update={"frozen": True})


def fold(node: Any, operator: str, read: Mapping[Any, Constant]) -> Any:
    """The result of a node that reads no input of the model."""
    given, constants = map_arg((node.args, node.kwargs), read.__getitem__), [*read.values()]
    if is_random(node):
        raise UnsupportedError("it draws random numbers")
    kind, name = Constant, ""
    if any(isinstance(each, Trained) for each in constants):
        kind = Derived
        if operator in _KEEP_THE_NUMBERS and isinstance(constants[0], Learned):
            kind, name = type(constants[0]), f"{constants[0].name}.{operator}{node.args[1:]}"

    def compute() -> Any:
        args, kwargs = given
        kwargs = {**kwargs, "device": "cpu"} if "device" in kwargs else kwargs
        return node.target(*map(_tensors, args), **{k: _tensors(v) for k, v in kwargs.items()})

    def part(index: int, shape: Any) -> Constant:
        return _made_by(kind(tuple(shape), lambda: _array(compute()[index])), node, read, index)

    if isinstance(result := node.meta["val"], list | tuple):
        return [part(index, each.shape) for index, each in enumerate(result)]
    made = kind(tuple(result.shape), lambda: _array(compute()), name)
    if isinstance(made, Derived):
        made.operator, made.operands = operator, given[0]
    return _made_by(made, node, read)


def _tensors(value: Any) -> Any:
    if isinstance(value, Constant):
        return torch.tensor(value.load())
    return [*map(_tensors, value)] if isinstance(value, list) else value


def _array(tensor: Any) -> Array:
    if tensor.is_meta:
        raise ValueError("a tensor on the meta device holds no numbers")
    tensor = tensor.float() if tensor.is_floating_point() else tensor
    array: Array = tensor.numpy(force=True)
    return array
