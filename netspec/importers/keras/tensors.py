"""Layers and operations without weights: pooling, arithmetic, and moving or cutting values."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from netspec.importers.common import arithmetic, layout, operations
from netspec.importers.common.arithmetic import Operand
from netspec.importers.common.builder import ROUNDED
from netspec.importers.common.layout import View, inner_axis
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import Constant, UnsupportedError
from netspec.importers.keras.calls import Call
from netspec.ir import layers
from netspec.ir.shapes import shortest

RULES = Rules[Call]()

_SIGNS = {"ops.Add": "+", "ops.Subtract": "-", "ops.Multiply": "*"}
_SIGNS |= {"ops.Divide": "/", "ops.TrueDivide": "/"}

_OWN: dict[str, tuple[type[layers.Layer], dict[str, str]]] = {
    "netspec>ChannelMean": (layers.ChannelMean, {}),
    "netspec>ChannelMax": (layers.ChannelMax, {}),
    "netspec>ChannelShuffle": (layers.Shuffle, {"groups": "groups"}),
    "netspec>ChannelSlice": (layers.Slice, {"start": "start", "stop": "stop"}),
    "netspec>SpaceToDepth": (layers.SpaceToDepth, {"factor": "tile"}),
    "netspec>DepthToSpace": (layers.DepthToSpace, {"factor": "tile"}),
    "netspec>Power": (layers.Power, {"exponent": "exponent"}),
    "netspec>L2Norm": (layers.L2Norm, {"epsilon": "epsilon"}),
    "netspec>LocalResponseNorm": (layers.Lrn, {n: n for n in ("size", "alpha", "beta", "k")}),
}


@RULES.reads("netspec>AlignedResize")
def _aligned_resize(call: Call) -> View:
    return call.apply(layers.Upsample(to=call.config["size"], mode="bilinear", align_corners=True))


@RULES.reads("netspec>AsymmetricResize")
def _asymmetric_resize(call: Call) -> View:
    return call.apply(layers.Upsample(to=call.config["size"], mode="bilinear", asymmetric=True))


@RULES.reads("netspec>NearestResize")
def _nearest_resize(call: Call) -> View:
    asymmetric = call.config.get("asymmetric", False)
    return call.apply(layers.Upsample(to=call.config["size"], asymmetric=asymmetric))


@RULES.reads("netspec>BorderPadding")
def _border_padding(call: Call) -> View:
    sides = [(before, after) for before, after in call.config["padding"]]
    return call.apply(layers.Pad(amount=shortest(sides), mode=call.config["mode"]))


@RULES.reads(*_OWN)
def _own_layer(call: Call) -> View:
    layer, keys = _OWN[call.saved.kind]
    return call.apply(layer(**{name: call.config[key] for name, key in keys.items()}))


@RULES.reads(
    "MaxPooling#D", "AveragePooling#D", "netspec>PaddedMaxPooling", "netspec>PaddedAveragePooling"
)
def _pool(call: Call) -> View:
    layer, size = (
        layers.MaxPool if "Max" in call.saved.kind else layers.AvgPool,
        call.config["pool_size"],
    )
    stride = call.config.get("strides") or size
    return call.apply(layer(size=size, stride=stride, pad=call.config["padding"]))


@RULES.reads("GlobalMaxPooling#D", "GlobalAveragePooling#D")
def _global_pool(call: Call) -> View:
    layer = layers.GlobalMaxPool if "Max" in call.saved.kind else layers.GlobalAvgPool
    return call.apply(layer(keepdims=call.config.get("keepdims", False)))


@RULES.reads("ops.Mean", "ops.Sum", "ops.Max", "ops.Amax")
def _reduce(call: Call) -> View:
    axes = {inner_axis(axis, call.x) for axis in np.ravel(call.config.get("axis")).tolist()}
    keepdims, function = call.config.get("keepdims", False), call.saved.kind.removeprefix("ops.")
    return arithmetic.reduce(call.builder, function, call.x, axes, keepdims)


@RULES.reads("ZeroPadding#D", "Cropping#D")
def _border(call: Call) -> View:
    pads = "Padding" in call.saved.kind
    cells = np.reshape(call.config["padding" if pads else "cropping"], (-1, 2)).tolist()
    amount = shortest([(before, after) for before, after in cells])
    return call.apply(layers.Pad(amount=amount) if pads else layers.Crop(amount=amount))


@RULES.reads("ops.Pad")
def _pad(call: Call) -> View:
    call.config.require("mode", "constant", "reflect")
    call.config.require("constant_values", None, 0)
    batch, *sides = np.broadcast_to(call.config["pad_width"], (len(call.x.shape) + 1, 2)).tolist()
    if any(batch):
        raise UnsupportedError("it pads the batch axis")
    return operations.pad(call.builder, call.x, sides, call.config.get("mode", "constant"))


@RULES.reads("CenterCrop")
def _center_crop(call: Call) -> View:
    return call.apply(layers.Crop(to=(call.config["height"], call.config["width"])))


@RULES.reads("ops.GetItem")
def _get_item(call: Call) -> View:
    key = call.second
    parts = key if isinstance(key, list) else [key]
    if ... in parts:
        at = parts.index(...)
        parts[at : at + 1] = [slice(None)] * (len(call.x.shape) + 2 - len(parts))
    if parts[0] != slice(None) or not all(type(part) in (slice, int) for part in parts):
        raise UnsupportedError("netspec takes only one place or a range on each axis")
    return operations.cut(call.builder, call.x, dict(enumerate(parts[1:])))


@RULES.reads("ops.Split")
def _split(call: Call) -> Sequence[View]:
    axis, parts = inner_axis(call.config["axis"], call.x), call.config["indices_or_sections"]
    length = call.x.shape[axis]
    if isinstance(parts, int):
        return operations.split(call.builder, call.x, axis, [length // parts] * parts)
    sizes = [stop - start for start, stop in pairwise([0, *parts, length])]
    return operations.split(call.builder, call.x, axis, sizes)


@RULES.reads("UpSampling#D")
def _upsampling(call: Call) -> View:
    call.config.require("interpolation", "nearest", "bilinear")
    mode = call.config.get("interpolation", "nearest")
    return call.apply(layers.Upsample(factor=call.config["size"], mode=mode))


@RULES.reads("Resizing")
def _resizing(call: Call) -> View:
    call.config.require("interpolation", "bilinear", "nearest")
    call.config.get("fill_mode"), call.config.get("fill_value")  # of pad_to_aspect_ratio, refused
    size = (call.config["height"], call.config["width"])
    return call.apply(layers.Upsample(to=size, mode=call.config["interpolation"]))


@RULES.reads("Identity", "ops.Cast")
def _identity(call: Call) -> View:
    if call.saved.kind == "ops.Cast" and call.config["dtype"].endswith("16"):
        call.builder.warn(ROUNDED)
    return call.x


@RULES.reads("Flatten")
def _flatten(call: Call) -> View:
    view = layout.transpose(
        call.builder, call.x, layout.to_end(call.channel_axis, len(call.x.shape))
    )
    step = call.builder.add(layers.Flatten(), view.step)
    return View(step, step.shape, view.runs)


@RULES.reads("Reshape", "ops.Reshape")
def _reshape(call: Call) -> View:
    x, sizes = call.x, call.config.get("target_shape")
    if call.saved.kind == "ops.Reshape":
        batch, *sizes = call.config["newshape"]
        if batch not in (-1, None, call.batch):
            raise UnsupportedError(f"it turns the batch axis into one of {batch}")
    sizes = [prod(x.shape) // abs(prod(sizes)) if size == -1 else size for size in sizes]
    view = layout.reshape(x, sizes)
    if x.in_order and len(sizes) <= 4:
        return View.of(call.builder.add(layers.Reshape(shape=sizes), x.step))
    return view


@RULES.reads("ops.ExpandDims")
def _expand_dims(call: Call) -> View:
    if isinstance(axis := call.config["axis"], list):
        raise UnsupportedError("it adds several axes at once")
    return _expanded(call.x, axis)


@RULES.reads("ops.Stack")
def _stack(call: Call) -> View:
    """The `preprocess_input` of ResNet and VGG turns RGB into BGR with it."""
    views = [_expanded(view, call.config["axis"]) for view in call.views]
    return operations.concatenate(call.builder, views, inner_axis(call.config["axis"], views[0]))


def _expanded(view: View, axis: int) -> View:
    sizes = list(view.shape)
    sizes.insert(inner_axis(axis, layout.reshape(view, [*sizes, 1])), 1)
    return layout.reshape(view, sizes)


@RULES.reads("ops.Squeeze")
def _squeeze(call: Call) -> View:
    axes = {inner_axis(axis, call.x) for axis in np.ravel(call.config.get("axis")).tolist()}
    return layout.reshape(call.x, [n for axis, n in enumerate(call.x.shape) if axis not in axes])


@RULES.reads("Permute", "ops.Transpose")
def _transpose(call: Call) -> View:
    reverse = range(len(call.x.shape), -1, -1)
    axes = call.config.get("dims") or (call.config.get("axes") or reverse)[1:]
    return layout.transpose(call.builder, call.x, [inner_axis(axis, call.x) for axis in axes])


@RULES.reads("Concatenate", "ops.Concatenate")
def _concatenate(call: Call) -> View:
    axis = inner_axis(call.config["axis"], call.x)
    return operations.concatenate(call.builder, [call.along(x, axis) for x in call.views], axis)


@RULES.reads("Add", "Subtract", "Multiply", "Average")
def _merge(call: Call) -> View:
    views = call.views
    rank = max(len(view.shape) for view in views)
    views = [layout.reshape(view, (1,) * (rank - len(view.shape)) + view.shape) for view in views]
    layer = {"Multiply": layers.Mul(), "Subtract": layers.Sub()}.get(call.saved.kind, layers.Add())
    count = len(views) if call.saved.kind == "Average" else 1
    merged = arithmetic.merge(call.builder, layer, views)
    return arithmetic.binary(call.builder, "/", merged, Constant.of(count))


@RULES.reads("CustomScaleLayer")
def _scaled_sum(call: Call) -> View:
    """Inception-ResNet's shortcut."""
    shortcut, path = call.views
    scaled = arithmetic.binary(call.builder, "*", path, Constant.of(call.config["scale"]))
    return arithmetic.binary(call.builder, "+", scaled, shortcut)


@RULES.reads(*_SIGNS)
def _binary(call: Call) -> View:
    left, right = _operand(call.arguments[0]), _operand(call.second)
    return arithmetic.binary(call.builder, _SIGNS[call.saved.kind], left, right)


@RULES.reads("ops.Square", "ops.Power")
def _square(call: Call) -> View:
    if call.saved.kind == "ops.Power" and call.second != 2:
        raise UnsupportedError("netspec's only power is the square")
    return arithmetic.binary(call.builder, "*", call.x, call.x)


@RULES.reads("ops.Maximum")
def _maximum(call: Call) -> View:
    if call.second != 0:
        raise UnsupportedError("netspec's only maximum is relu")
    return operations.each_value(call.builder, call.x, layers.Relu())


@RULES.reads("ops.Negative")
def _negative(call: Call) -> View:
    return arithmetic.binary(call.builder, "*", call.x, Constant.of(-1))


def _operand(value: Any) -> Operand:
    return value if isinstance(value, View) else Constant.of(np.asarray(value, float))
