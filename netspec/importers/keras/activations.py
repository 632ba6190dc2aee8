"""Activations: as layers, as operations, and as the `activation` of another layer."""

from dataclasses import replace
from math import inf
from typing import Any

from netspec.importers.common import arithmetic
from netspec.importers.common.builder import Settings
from netspec.importers.common.layout import View, inner_axis
from netspec.importers.common.operations import along_channels, clip, each_value
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import UnsupportedError, decimal
from netspec.importers.keras.calls import Call
from netspec.importers.keras.leftovers import finish
from netspec.importers.keras.saved import kind_of
from netspec.importers.keras.wiring import decoded
from netspec.ir import layers

RULES = Rules[Call]()

_FUNCTIONS: dict[str, layers.Layer] = {
    **{
        name: layers.LAYERS[name]()
        for name in (
            *("relu", "relu6", "elu", "gelu", "silu", "hard_silu", "hard_sigmoid", "mish"),
            *("sigmoid", "tanh", "softmax", "log_softmax", "selu"),
        )
    },
    "exponential": layers.Exp(),
    "exp": layers.Exp(),
    "swish": layers.Silu(),
    "hard_swish": layers.HardSilu(),
    "leaky_relu": layers.LeakyRelu(slope=0.2),
    "netspec>scaled_tanh": layers.ScaledTanh(),
    "netspec>gelu_tanh": layers.GeluTanh(),
    "softplus": arithmetic.SOFTPLUS,
    "erf": arithmetic.ERF,
}
_OPERATIONS = {
    f"ops.{name.title().replace('_', '')}": name
    for name in _FUNCTIONS
    if name not in ("leaky_relu", "exponential") and ">" not in name
}


def activated(call: Call, view: View) -> View:
    """The view after the call's `activation`."""
    entry = call.config.get("activation") or "linear"
    if isinstance(entry, dict) and isinstance(entry["config"], dict):  # a layer
        if (kind := kind_of(entry)) not in ("ReLU", "LeakyReLU", "ELU", "Softmax", "Activation"):
            raise UnsupportedError(f"netspec has no activation {entry['class_name']}")
        inner = replace(call, config=Settings(decoded(entry["config"])), arguments=[view])
        (result,) = RULES.apply(kind, inner, integer=False)
        finish(call.builder, inner.config)
        return result
    name = _function_name(entry)
    return view if name == "linear" else _function(call, view, name)


def _function_name(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    name, module = str(entry["config"]), str(entry.get("module"))
    return name if module.startswith("keras") or ">" in name else f"{name} (your own function)"


def _function(call: Call, view: View, name: str, axis: Any = -1) -> View:
    if name not in _FUNCTIONS:
        raise UnsupportedError(f"netspec has no activation {name}")
    if name == "hard_sigmoid" and call.keras2:  # whose slope was 1/5, not 1/6
        return view._replace(step=arithmetic.hard_sigmoid(call.builder, view.step, 0.2, 0.5))
    if name.endswith("softmax"):
        axis, *others = axis if isinstance(axis, list) else [axis]
        if others:
            raise UnsupportedError("it runs over several axes, and netspec over the channels")
        axis = inner_axis(axis, view)
        return along_channels(call.builder, call.along(view, axis), _FUNCTIONS[name], axis)
    return each_value(call.builder, view, _FUNCTIONS[name])


@RULES.reads("Activation")
def _activation(call: Call) -> View:
    return activated(call, call.x)


@RULES.reads(*_OPERATIONS, "Softmax", "ELU")
def _operation(call: Call) -> View:
    call.config.require("alpha", 1)
    if call.config.get("approximate"):
        return each_value(call.builder, call.x, layers.GeluTanh())
    name = _OPERATIONS.get(call.saved.kind) or ("elu" if call.config.get("alpha") else "softmax")
    return _function(call, call.x, name, call.config.get("axis", -1))


@RULES.reads("LeakyReLU", "ops.LeakyRelu", "netspec>TwoSlopes")
def _leaky_relu(call: Call) -> View:
    get = call.config.get
    slope = get("negative_slope", get("slope"))
    slope = decimal(call.config["alpha"]) if slope is None else slope
    return each_value(call.builder, call.x, layers.LeakyRelu(slope=slope))


@RULES.reads("ReLU")
def _relu(call: Call) -> View:
    call.config.require("threshold", 0)
    if slope := call.config.get("negative_slope"):
        call.config.require("max_value", None)
        return each_value(call.builder, call.x, layers.LeakyRelu(slope=slope))
    most = call.config.get("max_value")
    return clip(call.builder, call.x, 0, inf if most is None else most)


@RULES.reads("ops.Clip")
def _clip(call: Call) -> View:
    return clip(call.builder, call.x, call.config["x_min"], call.config["x_max"])


@RULES.reads("PReLU")
def _prelu(call: Call) -> View:
    x, shared = call.x, call.config.get("shared_axes") or []
    own = [axis for axis, size in enumerate(x.shape) if axis + 1 not in shared and size > 1]
    last = len(x.shape) - 1
    axis = last if own == [last] or not (own or x.shape[last] > 1) else x.channel_axis
    if own != [axis] and (own or x.shape[axis] > 1):
        raise UnsupportedError("netspec has one slope for each channel, shared by all positions")
    shape = (*[1] * (len(x.shape) - 1), -1)
    return call.weighted(
        layers.Prelu(), axis, pick=lambda arrays: [a.reshape(shape) for a in arrays]
    )
