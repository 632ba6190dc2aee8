"""Dense layers and normalizations."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np

from netspec.importers.common.layout import View, channels_last, in_shape, settle
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import Array, Constant, Step, UnsupportedError, decimal
from netspec.importers.torch.calls import Call
from netspec.importers.torch.constants import holding
from netspec.ir.layers import BatchNorm, Dense, GroupNorm, Layer, LayerNorm, Prelu

RULES = Rules[Call]()

_AFFINE = {"gamma": "weight", "beta": "bias"}
_STATISTICS = {"mean": "running_mean", "variance": "running_var"}
_KERNEL = {"kernel": "weight", "bias": "bias"}


def with_weights(
    call: Call,
    layer: Layer,
    source: Step,
    arguments: dict[str, str] = _KERNEL,
    arrange: Callable[[Array], Array] = np.asarray,
    reading: object = None,
    found: Mapping[str, Constant] = {},
) -> Step:
    """`arguments` says which of the call's holds each weight; `arrange` lays out the kernel.

    Nodes share weights if they name the same tensors, and have the same way of `reading` them.
    The weights in `found` are no arguments of the call.
    """
    given = {name: each for name, key in arguments.items() if (each := call.weight(key))}
    if not (given := given | dict(found)):
        return call.builder.add(layer, source)
    for weight in layer.weights(source.shape):
        if weight.name not in given:
            raise UnsupportedError(f"it has no {arguments[weight.name]}, unlike {layer.kind}")
    trained = [given[each.name] for each in layer.weights(source.shape) if each.trained]
    layer = holding(call.builder, layer, trained)

    def weights() -> dict[str, Array]:
        arrays = {name: each.load() for name, each in given.items()}
        return {
            name: arrange(each) if name == "kernel" else each.ravel()
            for name, each in arrays.items()
        }

    names = tuple(each.name for each in given.values())
    return call.builder.add(layer, source, weights=weights, key=all(names) and (names, reading))


@RULES.reads("linear")
def _dense(call: Call) -> View:
    x = call.x
    # After a flatten the values stay channels-last, and the kernel's columns move to meet them.
    permuted = len(x.shape) == 1 and not x.in_order
    source = in_shape(call.builder, x.step, x.shape) if permuted else settle(call.builder, x)

    def arrange(kernel: Array) -> Array:
        return kernel[:, np.argsort(x.positions())] if permuted else kernel

    layer = Dense(units=call.result_shape()[-1], bias=bool(call.weight("bias")))
    return View.of(with_weights(call, layer, source, arrange=arrange, reading=permuted and x.runs))


def _on_channels(call: Call, layer: Layer, arguments: dict[str, str], axis: int = 0) -> View:
    call.arguments.get("cudnn_enabled"), call.arguments.get("cudnn_enable")
    source = channels_last(call.builder, call.x, axis)
    return View.of(with_weights(call, layer, source, arguments), axis)


def _learned(call: Call) -> dict[str, Any]:
    learns = {"scale": bool(call.weight("weight")), "center": bool(call.weight("bias"))}
    return {"epsilon": call.arguments["eps"], **learns}


@RULES.reads("batch_norm")
def _batchnorm(call: Call) -> View:
    if call.arguments["training"]:
        raise UnsupportedError("it takes its statistics from the batch, also in inference")
    # PyTorch's momentum is the share of the new batch; its cumulative mean shows as 0.
    layer = BatchNorm(
        momentum=decimal(1 - (call.arguments["momentum"] or 0.1)),
        **_learned(call),
    )
    return _on_channels(call, layer, _AFFINE | _STATISTICS)


@RULES.reads("layer_norm")
def _layernorm(call: Call) -> View:
    if prod(call.arguments["normalized_shape"]) != call.x.shape[-1]:
        raise UnsupportedError("it normalises over several axes, and netspec over the last")
    return _on_channels(call, LayerNorm(**_learned(call)), _AFFINE, -1)


@RULES.reads("group_norm")
def _groupnorm(call: Call) -> View:
    layer = GroupNorm(groups=call.arguments["num_groups"], **_learned(call))
    return _on_channels(call, layer, _AFFINE)


@RULES.reads("instance_norm")
def _instancenorm(call: Call) -> View:
    call.arguments.require("use_input_stats", True)
    for name in (*_STATISTICS.values(), "momentum"):  # idle with the input's own statistics
        call.arguments.get(name)
    layer = GroupNorm(groups=call.x.shape[0], **_learned(call))
    return _on_channels(call, layer, _AFFINE)


@RULES.reads("prelu")
def _prelu(call: Call) -> View:
    if call.arguments["weight"].shape != call.x.shape[:1]:
        raise UnsupportedError("it learns one slope for all channels, and netspec one for each")
    return _on_channels(call, Prelu(), {"slope": "weight"})
