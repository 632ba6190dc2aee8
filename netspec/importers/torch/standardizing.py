"""Kernels that a model standardises before each use, as timm does: with `batch_norm`."""

from math import prod, sqrt
from typing import Any, NamedTuple

from netspec.importers.common.steps import Constant, decimal
from netspec.importers.torch.constants import Derived, Learned

_KEEP_THE_ORDER = ("reshape", "reshape_as", "view", "view_as", "flatten")


class Standardized(NamedTuple):
    arguments: dict[str, Any]
    """Those of `conv`."""
    weights: dict[str, Constant]
    """The stored kernel, in PyTorch's layout, and any gain."""


def standardized(kernel: Any) -> Standardized | None:
    match _under_reshapes(kernel):
        case Derived(
            operator="batch_norm",
            operands=(Learned() as rows, factors, None, None, None, True, _, epsilon, _),
        ) if rows.shape == (1, kernel.shape[0], prod(kernel.shape[1:])):
            arguments = {"standardize": True, "epsilon": epsilon}
            weights = {"kernel": _in_shape(rows, kernel.shape)}
        case _:
            return None
    match _under_reshapes(factors):
        case None:
            return Standardized(arguments, weights)
        case Derived(operator="mul", operands=(Learned() as gain, float(scale))) if scale > 0:
            arguments["gain"] = decimal(scale * sqrt(rows.shape[-1]))
            return Standardized(arguments, weights | {"gain": _in_shape(gain, kernel.shape[:1])})
    return None


def _under_reshapes(value: Any) -> Any:
    while isinstance(value, Derived) and value.operator in _KEEP_THE_ORDER:
        value = value.operands[0]
    return value


def _in_shape(weight: Constant, shape: tuple[int, ...]) -> Constant:
    return type(weight)(shape, lambda: weight.load().reshape(shape), weight.name)
