"""Activations, dropout, sums and products."""

from math import inf, prod
from typing import Any

import torch

from netspec.importers.common import arithmetic, layout, operations
from netspec.importers.common.arithmetic import Operand
from netspec.importers.common.builder import ROUNDED
from netspec.importers.common.layout import View, channels_last, inner_axis
from netspec.importers.common.operations import each_value, on_maps
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import Constant, UnsupportedError
from netspec.importers.torch.calls import Call
from netspec.importers.torch.cells import only_moves
from netspec.importers.torch.constants import Derived, Frozen, Learned, Trained, holding
from netspec.importers.torch.nodes import operator_of
from netspec.ir import layers

RULES = Rules[Call]()

_FUNCTIONS: dict[str, layers.Layer] = {
    **{
        name: layers.LAYERS[name]()
        for name in ("relu", "relu6", "elu", "selu", "silu", "mish", "sigmoid", "tanh")
    },
    "hardswish": layers.HardSilu(),
    "hardsigmoid": layers.HardSigmoid(),
    "exp": layers.Exp(),
    "square": layers.Power(exponent=2),
    "sqrt": layers.Power(exponent=0.5),
    "rsqrt": layers.Power(exponent=-0.5),
    "reciprocal": layers.Power(exponent=-1),
    "erf": arithmetic.ERF,
    "softplus": arithmetic.SOFTPLUS,
}
_USUAL = {"alpha": 1, "scale": 1, "input_scale": 1, "beta": 1, "threshold": 20}
_SIGNS = {"add": "+", "sub": "-", "rsub": "-", "mul": "*", "div": "/"}
_REDUCTIONS = {
    "mean": "Mean",
    "sum": "Sum",
    "amax": "Max",
    "linalg_vector_norm": "L2",
    "norm": "L2",
}
_LARGEST_BOUND = 100
"""A relu clips only after the bound is taken off, which for a large one would cost digits."""
_IN_INFERENCE = "dropout that acts in inference too acts only while the net trains"


@RULES.reads(*_FUNCTIONS)
def _function(call: Call) -> View:
    for name, value in _USUAL.items():
        call.arguments.require(name, value)
    return each_value(call.builder, call.x, _FUNCTIONS[call.operator])


@RULES.reads("gelu")
def _gelu(call: Call) -> View:
    tanh = call.arguments["approximate"] == "tanh"
    return each_value(call.builder, call.x, layers.GeluTanh() if tanh else layers.Gelu())


@RULES.reads("leaky_relu")
def _leaky_relu(call: Call) -> View:
    layer = layers.LeakyRelu(slope=call.arguments["negative_slope"])
    return each_value(call.builder, call.x, layer)


@RULES.reads("hardtanh", "clamp", "clamp_min", "clamp_max")
def _clip(call: Call) -> View:
    get = call.arguments.get
    low, high = get("min", get("min_val")), get("max", get("max_val"))
    if isinstance(low, Operand) or isinstance(high, Operand):
        raise UnsupportedError("its bounds are tensors")
    low, high = -inf if low is None else low, inf if high is None else high
    if (low, high) == (0, 6) or any(_LARGEST_BOUND < abs(each) < inf for each in (low, high)):
        return operations.clip(call.builder, call.x, low, high)
    step = call.x.step
    for sign, bound in ((1, low), (-1, high)):
        if abs(bound) < inf:
            excess = arithmetic.rescale(call.builder, step, sign, -sign * bound)
            step = arithmetic.rescale(
                call.builder, call.builder.add(layers.Relu(), excess), sign, bound
            )
    return call.x._replace(step=step)


@RULES.reads("softmax", "log_softmax")
def _softmax(call: Call) -> View:
    call.arguments.require("dtype", None, torch.float32)
    return on_maps(call.builder, call.x, layers.LAYERS[call.operator](), call.axis())


@RULES.reads("dropout", "feature_dropout")
def _dropout(call: Call) -> View:
    rate, x = call.arguments["p"], call.x
    if call.arguments["train"] and rate:
        call.builder.warn(_IN_INFERENCE)
    if not rate:
        return x
    if call.operator == "dropout" or len(x.shape) == 1:
        return each_value(call.builder, x, layers.Dropout(rate=rate))
    return on_maps(call.builder, x, layers.SpatialDropout(rate=rate), 0)


@RULES.reads("alias", "clone", "contiguous", "detach", "to", "type_as")
def _identity(call: Call) -> View:
    dtype = call.node.meta["val"].dtype
    if not dtype.is_floating_point:
        raise UnsupportedError(f"it converts to {dtype}, and netspec has only floating point")
    if dtype.itemsize < min(4, call.node.args[0].meta["val"].dtype.itemsize):
        call.builder.warn(ROUNDED)
    if call.operator == "detach":
        call.builder.warn("gradients also flow where the model detaches a tensor")
    for name in ("dtype", "other", "device", "layout", "memory_format", "non_blocking", "copy"):
        call.arguments.get(name)
    call.arguments.get("pin_memory")
    return call.x


@RULES.reads(*_SIGNS)
def _binary(call: Call) -> View:
    call.arguments.require("rounding_mode", None)
    left, right = (_operand(call.arguments[name]) for name in ("input", "other"))
    if call.operator == "rsub":
        left, right = right, left
    sign, alpha = _SIGNS[call.operator], call.arguments.get("alpha", 1)
    if alpha != 1 and isinstance(right, View):
        right = arithmetic.binary(call.builder, "*", right, Constant.of(alpha))
    else:
        call.arguments.require("alpha", 1)
    if isinstance(left, Trained) or isinstance(right, Trained):
        return _with_parameter(call, sign, left, right)
    if isinstance(left, View) and isinstance(right, View) and _in_parts(left):
        joined = arithmetic.binary(call.builder, sign, *_joined(left, right))
        return layout.reshape(joined, call.result_shape())
    if (
        sign == "+"
        and isinstance(left, View)
        and isinstance(right, View)
        and _is_a_running_sum(call, left)
    ):
        axis = left.channel_axis
        terms = [View.of(step, axis) for step in left.step.inputs]
        return arithmetic.merge(call.builder, layers.Add(), [*terms, right])
    return arithmetic.binary(call.builder, sign, left, right)


def _is_a_running_sum(call: Call, left: View) -> bool:
    """a + b + c within one module is one `add`."""
    earlier = call.node.args[0]
    return (
        call.operator == "add"
        and type(left.step.layer) is layers.Add
        and left == View.of(left.step, left.channel_axis)
        and earlier.target == call.node.target
        and len(earlier.users) == 1
        and earlier.meta.get("nn_module_stack") == call.node.meta.get("nn_module_stack")
    )


def _operand(value: Any) -> Operand:
    """A buffer loses its name, which would make a learned weight of it."""
    if type(value) is Constant:
        return value._replace(name="")
    return value if isinstance(value, Operand) else Constant.of(float(value))


def _with_parameter(call: Call, sign: str, left: Operand, right: Operand) -> View:
    """No parameter may be folded into another, since the count would then differ."""
    swapped = isinstance(right, View)
    view, weight = (right, left) if swapped else (left, right)
    assert isinstance(view, View)
    assert isinstance(weight, Constant)
    if isinstance(weight, Derived):
        raise UnsupportedError("its constant is computed from other weights")
    if sign == "*":
        return _scaled(call, view, factor=weight)
    axis, layer = arithmetic.channel_axis_of(weight, view), view.step.layer
    if axis is not None:
        layer = channels_last(call.builder, view, axis).layer
    fits = vars(layer).get("bias") is False and layer.is_frozen == isinstance(weight, Frozen)
    fits &= vars(layer).get("per_channel", True) == (axis is not None)
    source = call.node.args[swapped]
    while len(source.users) == 1 and only_moves(source, operator_of(source)):
        source = source.all_input_nodes[0]
    fits &= len(source.users) == 1 and (axis is not None or operator_of(source) == "mul")
    if sign != "+" or not fits:
        raise UnsupportedError("netspec learns an offset only as the bias of a layer")
    if axis is not None:
        return arithmetic.binary(call.builder, sign, view, weight)
    scaled, read = view.step, view.step.weights  # one factor and one offset, as in StarReLU
    assert read
    step = call.builder.add(
        layer.model_copy(update={"bias": True}),
        *scaled.inputs,
        weights=lambda: read() | {"bias": weight.load().reshape(())},
        key=(scaled.key, weight.name),
    )
    return view._replace(step=step)


def _axis_of(weight: Constant, view: View) -> int | None:
    """On the last axis of a sequence, a weight makes that the channels, as a dense layer does."""
    if len(view.shape) == 2 and 1 < prod(weight.shape) == weight.shape[-1] == view.shape[-1]:
        return 1
    return arithmetic.channel_axis_of(weight, view)


def _scaled(call: Call, view: View, **given: Constant) -> View:
    """A `scale` with this `factor`, and any `bias`."""
    axis, *others = {_axis_of(each, view) for each in given.values()}
    if others:
        raise UnsupportedError("its factor and its offset differ in shape")
    layer = layers.Scale(bias="bias" in given, per_channel=axis is not None)
    layer = holding(call.builder, layer, given.values())

    def weights() -> dict[str, Any]:
        shape = -1 if layer.per_channel else ()
        return {name: each.load().reshape(shape) for name, each in given.items()}

    source = view.step if axis is None else channels_last(call.builder, view, axis)
    key = tuple(each.name for each in given.values())
    step = call.builder.add(layer, source, weights=weights, key=key)
    return view._replace(step=step) if axis is None else View.of(step, axis)


@RULES.reads("addcmul")
def _scaled_and_shifted(call: Call) -> View:
    call.arguments.require("value", 1)
    bias, *factors = (call.arguments[name] for name in ("input", "tensor1", "tensor2"))
    factor, view = sorted(factors, key=lambda each: isinstance(each, View))
    if not (isinstance(bias, Learned) and isinstance(factor, Learned)):
        raise UnsupportedError("netspec reads it only with a learned factor and offset")
    return _scaled(call, view, factor=factor, bias=bias)


def _in_parts(view: View) -> bool:
    """Whether its first two axes are the channels cut into parts, as in selective kernels."""
    if len(view.shape) != len(view.step.shape) + 1 or min(view.shape[:2]) == 1:
        return False
    whole = View.of(view.step, 0)
    return view.runs == whole.runs and view.shape[2:] == whole.shape[1:]


def _joined(left: View, right: View) -> tuple[View, View]:
    if left.shape[:2] != right.shape[:2] or len(left.shape) != len(right.shape):
        return left, right
    channels = left.step.shape[-1]
    return View.of(left.step, 0), layout.reshape(right, (channels, *right.shape[2:]))


@RULES.reads("neg")
def _negate(call: Call) -> View:
    return arithmetic.binary(call.builder, "*", call.x, Constant.of(-1))


@RULES.reads("pow")
def _power(call: Call) -> View:
    if isinstance(exponent := call.arguments["exponent"], Operand):
        raise UnsupportedError("its exponent is a tensor")
    return each_value(call.builder, call.x, layers.Power(exponent=exponent))


@RULES.reads(*_REDUCTIONS)
def _reduce(call: Call) -> View:
    call.arguments.require("dtype", None, torch.float32)
    call.arguments.require("ord", 2)
    call.arguments.require("p", 2)
    x, keepdims = call.x, call.arguments.get("keepdim", False)
    axes = {inner_axis(axis, x) for axis in call.arguments.get("dim") or [None]}
    if "norm" in call.operator and "mean" not in map(operator_of, call.node.users):
        raise UnsupportedError("it is no part of a grn")
    if call.operator == "sum" and axes == {0} and _in_parts(x):
        count, size = x.shape[:2]
        parts = operations.split(call.builder, View.of(x.step, 0), 0, [size] * count)
        total = arithmetic.merge(call.builder, layers.Add(), parts)
        return layout.reshape(total, call.result_shape())
    return arithmetic.reduce(call.builder, _REDUCTIONS[call.operator], x, axes, keepdims)
