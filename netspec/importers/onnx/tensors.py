"""Operators without weights: activations, arithmetic, and moving or cutting values."""

from collections.abc import Sequence
from math import inf, prod

import numpy as np
from onnx import TensorProto

from netspec.importers.common import arithmetic, layout, operations
from netspec.importers.common.builder import ROUNDED
from netspec.importers.common.layout import View, inner_axis
from netspec.importers.common.operations import each_value, on_maps
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import Constant, UnsupportedError, decimal
from netspec.importers.onnx.calls import TRAINING_MODE, Call, new_shape, slices
from netspec.ir import layers

RULES = Rules[Call]()

_FUNCTIONS: dict[str, layers.Layer] = {
    "Relu": layers.Relu(),
    "Sigmoid": layers.Sigmoid(),
    "Tanh": layers.Tanh(),
    "HardSwish": layers.HardSilu(),
    "Mish": layers.Mish(),
    "Elu": layers.Elu(),
    "Swish": layers.Silu(),
    "Exp": layers.Exp(),
    "Erf": arithmetic.ERF,
    "Softplus": arithmetic.SOFTPLUS,
}
SIGNS = {"Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
EACH_VALUE = {*_FUNCTIONS, "Cast", "Clip", "Dropout", "Gelu", "HardSigmoid", "Identity", "Neg"}
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.BFLOAT16)


@RULES.reads(*_FUNCTIONS)
def _function(call: Call) -> View:
    call.attributes.require("alpha", 1)
    return each_value(call.builder, call.x, _FUNCTIONS[call.node.op_type])


@RULES.reads("Gelu")
def _gelu(call: Call) -> View:
    call.attributes.require("approximate", "none", "tanh")
    tanh = call.attributes.get("approximate") == "tanh"
    return each_value(call.builder, call.x, layers.GeluTanh() if tanh else layers.Gelu())


@RULES.reads("Selu")
def _selu(call: Call) -> View:
    call.attributes.require("alpha", 1.6732632)
    call.attributes.require("gamma", 1.050701)
    return each_value(call.builder, call.x, layers.Selu())


@RULES.reads("LeakyRelu")
def _leaky_relu(call: Call) -> View:
    slope = call.attributes.get("alpha", 0.01)
    return each_value(call.builder, call.x, layers.LeakyRelu(slope=slope))


@RULES.reads("HardSigmoid")
def _hard_sigmoid(call: Call) -> View:
    slope, offset = call.attributes.get("alpha", 0.2), call.attributes.get("beta", 0.5)
    return call.x._replace(step=arithmetic.hard_sigmoid(call.builder, call.x.step, slope, offset))


@RULES.reads("Clip")
def _clip(call: Call) -> View:
    (low,), (high,) = call.numbers("min", 1, -inf), call.numbers("max", 2, inf)
    return operations.clip(call.builder, call.x, low, high)


@RULES.reads("Softmax", "LogSoftmax")
def _softmax(call: Call) -> View:
    x, old = call.x, call.opset < 13
    axis = inner_axis(call.attributes.get("axis", 1 if old else -1), x)
    if old and prod(x.shape[axis + 1 :]) > 1:  # it then runs over all axes from there on
        axis = max(range(axis, len(x.shape)), key=x.shape.__getitem__)
        if prod(x.shape[inner_axis(call.attributes.get("axis", 1), x) :]) != x.shape[axis]:
            raise UnsupportedError("it runs over several axes, and netspec over the channels")
    layer = layers.Softmax() if call.node.op_type == "Softmax" else layers.LogSoftmax()
    return operations.along_channels(call.builder, x, layer, axis)


@RULES.reads("LRN")
def _lrn(call: Call) -> View:
    get, size = call.attributes.get, call.attributes["size"]
    layer = layers.Lrn(
        size=size, alpha=get("alpha", 1e-4), beta=get("beta", 0.75), k=get("bias", 1)
    )
    return on_maps(call.builder, call.x, layer, 0)


@RULES.reads("Dropout")
def _dropout(call: Call) -> View:
    call.attributes.get("is_test"), call.attributes.get("seed")
    (rate,) = call.numbers("ratio", 1, 0.5)
    if any(call.numbers("", 2, 0)):
        call.builder.warn(TRAINING_MODE)
    return each_value(call.builder, call.x, layers.Dropout(rate=decimal(rate)))


@RULES.reads("Identity", "Cast")
def _identity(call: Call) -> View:
    if (to := call.attributes.get("to", TensorProto.FLOAT)) not in _FLOATS:
        name = TensorProto.DataType.Name(to).lower()
        raise UnsupportedError(f"it converts to {name}, and netspec has only floating point")
    if to in (TensorProto.FLOAT16, TensorProto.BFLOAT16):
        call.builder.warn(ROUNDED)
    call.attributes.get("saturate")
    return call.x


@RULES.reads(*SIGNS)
def _binary(call: Call) -> View:
    left, right = call.inputs
    assert left
    assert right
    call.attributes.get("broadcast")
    if isinstance(right, Constant):
        # Before operator set 7, `axis` said where the constant's shape begins.
        if (axis := call.attributes.get("axis")) is not None:
            ones = len(left.shape) + 1 - axis - len(right.shape)
            right = right._replace(shape=right.shape + (1,) * ones)
        right = right._replace(name=call.node.input[1])
    elif isinstance(left, Constant):
        left = left._replace(name=call.node.input[0])
    return arithmetic.binary(call.builder, SIGNS[call.node.op_type], left, right)


@RULES.reads("Max")
def _max(call: Call) -> View:
    if len(call.inputs) != 2 or any(call.numbers("", 1)):
        raise UnsupportedError("netspec's only maximum is relu")
    shape = (call.batch, *call.x.shape)
    if np.broadcast_shapes(shape, call.constant(1).shape) != shape:
        raise UnsupportedError("its constant enlarges the tensor")
    return each_value(call.builder, call.x, layers.Relu())


@RULES.reads("Neg")
def _negate(call: Call) -> View:
    return arithmetic.binary(call.builder, "*", call.x, Constant.of(-1))


@RULES.reads("Sum", "Mean")
def _sum(call: Call) -> View:
    total = arithmetic.merge(call.builder, layers.Add(), call.views())
    count = len(call.inputs) if call.node.op_type == "Mean" else 1
    return arithmetic.binary(call.builder, "/", total, Constant.of(count))


@RULES.reads("Concat")
def _concat(call: Call) -> View:
    axis = inner_axis(call.attributes.get("axis", 1), call.x)
    return operations.concatenate(call.builder, call.views(), axis)


@RULES.reads("ReduceMean", "ReduceMax", "ReduceSum", "ReduceL2")
def _reduce(call: Call) -> View:
    axes, keepdims = call.numbers("axes", 1), bool(call.attributes.get("keepdims", 1))
    if call.attributes.get("noop_with_empty_axes") and not axes:
        return call.x
    inner = {inner_axis(axis, call.x) for axis in axes or [0]}
    function = call.node.op_type.removeprefix("Reduce")
    return arithmetic.reduce(call.builder, function, call.x, inner, keepdims)


@RULES.reads("Reshape", "Flatten", "Squeeze", "Unsqueeze")
def _reshape(call: Call) -> View:
    x, shape = call.x, [call.batch, *call.x.shape]
    sizes = new_shape(call, shape)
    rest = prod(shape) // abs(prod(sizes))
    return operations.reshaped(
        call.builder, x, [rest if size == -1 else size for size in sizes[1:]]
    )


@RULES.reads("Transpose")
def _transpose(call: Call) -> View:
    order = call.attributes.get("perm", range(len(call.x.shape), -1, -1))
    return layout.transpose(call.builder, call.x, [axis - 1 for axis in order[1:]])


@RULES.reads("Expand")
def _expand(call: Call) -> View:
    batch, *shape = np.broadcast_shapes((call.batch, *call.x.shape), call.numbers("", 1))
    if batch != call.batch:
        raise UnsupportedError("it changes the batch axis")
    return operations.expand(call.builder, call.x, tuple(shape))


@RULES.reads("Pad")
def _pad(call: Call) -> View:
    call.attributes.require("mode", "constant", "reflect", "edge")
    pads = call.attributes.get("paddings") or call.numbers("pads", 1)
    if any(call.numbers("value", 2, 0)):
        raise UnsupportedError("it pads with a value other than 0")
    axes = call.numbers("", 3, range(len(pads) // 2))
    sides = [(0, 0)] * len(call.x.shape)
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if before or after:
            sides[inner_axis(axis, call.x)] = (before, after)
    return operations.pad(call.builder, call.x, sides, call.attributes.get("mode", "constant"))


@RULES.reads("Slice")
def _slice(call: Call) -> View:
    parts = slices(call, len(call.x.shape) + 1)
    batch = parts.pop(0, slice(None))
    if batch.indices(call.batch) != (0, call.batch, 1):
        raise UnsupportedError("it slices the batch axis")
    return operations.cut(call.builder, call.x, {axis - 1: part for axis, part in parts.items()})


@RULES.reads("Gather")
def _gather(call: Call) -> View:
    """x[:, n], which PyTorch's GoogLeNet and Inception begin with."""
    x, index = call.x, call.constant(1)
    axis = inner_axis(call.attributes.get("axis", 0), x)
    if index.shape:
        raise UnsupportedError("it picks several places, and netspec one or a range")
    return operations.cut(call.builder, x, {axis: index.load().item()})


@RULES.reads("Split")
def _split(call: Call) -> Sequence[View]:
    axis = inner_axis(call.attributes.get("axis", 0), call.x)
    count = len(call.node.output)
    call.attributes.require("num_outputs", count)
    sizes = call.numbers("split", 1, [-(-call.x.shape[axis] // count)] * count)
    return operations.split(call.builder, call.x, axis, sizes)


@RULES.reads("SpaceToDepth")
def _space_to_depth(call: Call) -> View:
    call.attributes.require("mode", "DCR", "CRD")
    factor = call.attributes["blocksize"]
    view = on_maps(call.builder, call.x, layers.SpaceToDepth(factor=factor), 0)
    if call.attributes.get("mode") == "CRD" and call.x.shape[0] > 1:
        return on_maps(call.builder, view, layers.Shuffle(groups=factor**2), 0)
    return view


@RULES.reads("DepthToSpace")
def _depth_to_space(call: Call) -> View:
    call.attributes.require("mode", "DCR", "CRD")
    view, factor = call.x, call.attributes["blocksize"]
    # PyTorch's pixel shuffle has the cells of a tile together; TensorFlow's order has them apart.
    if call.attributes.get("mode") == "CRD" and (maps := view.shape[0] // factor**2) > 1:
        view = on_maps(call.builder, view, layers.Shuffle(groups=maps), 0)
    return on_maps(call.builder, view, layers.DepthToSpace(factor=factor), 0)
