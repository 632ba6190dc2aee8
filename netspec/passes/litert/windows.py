"""Rules for convolutions, dense layers and pooling."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod

from netspec.ir import layers
from netspec.ir.shapes import Axis, Shape
from netspec.passes.litert.moving import repeat_edges
from netspec.passes.litert.steps import Step, Window, Writer, held

POINT = Window((1, 1), (1, 1), (1, 1))


def _planar(numbers: Sequence[int]) -> Shape:
    return (1, *numbers) if len(numbers) == 1 else tuple(numbers)


def _window(axes: Sequence[Axis], groups: int = 1) -> Window:
    _, size, stride, dilation, before, after, _ = zip(*axes, strict=True)
    return Window(_planar(size), _planar(stride), _planar(dilation), any(before + after), groups)


def conv(out: Writer, layer: layers.Windowed, shape: Shape, x: int) -> int:
    operator, output, window = _convolution(layer, shape)
    return out.add(operator, x, shape=output, option=window, owner=out.owner)


@lru_cache(maxsize=4096)
def _convolution(layer: layers.Windowed, shape: Shape) -> tuple[str, Shape, Window]:
    axes, channels = layer.window(shape), shape[-1]
    output = held((*(axis.outputs for axis in axes), layer.maps(channels)))
    groups = vars(layer).get("groups", channels)
    if len(axes) == 3:
        # It has no groups, so its kernel holds zeros between them.
        operator, groups = "CONV_3D", 1
    else:
        operator = "DEPTHWISE_CONV_2D" if 1 < groups == channels else "CONV_2D"
    return operator, output, _window(axes, groups)


def deconv(out: Writer, layer: layers.Deconv, shape: Shape, x: int) -> int:
    """The operator has no groups and no dilation, so its kernel holds zeros for both."""
    size, stride = zip(*((axis.span, axis.stride) for axis in layer.spread(shape)), strict=True)
    window = Window(_planar(size), _planar(stride), (), layer.pad == "same")
    operator = "CONV_3D_TRANSPOSE" if len(size) == 3 else "TRANSPOSE_CONV"
    output = held(layer.output_shape(shape))
    return out.add(operator, x, shape=output, option=window, owner=out.owner)


def last_axis(out: Writer, x: int, units: int, owner: str) -> int:
    """A matrix times the last axis."""
    *positions, channels = out.shape(x)
    if len(positions) == 3:
        return out.add("CONV_2D", x, shape=(*positions, units), option=POINT, owner=owner)
    x = out.reshape(x, (prod(positions), channels))
    x = out.add("FULLY_CONNECTED", x, shape=(prod(positions), units), owner=owner)
    return out.reshape(x, (*positions, units))


def pooled(
    out: Writer, operator: str, x: int, size: Shape, stride: Shape, shape: Shape, same: bool = False
) -> int:
    if size == (1, 1) and shape == out.shape(x):
        return x
    return out.add(operator, x, shape=shape, option=Window(size, stride, (1, 1), same))


def _pool(out: Writer, operator: str, x: int, axes: Sequence[Axis], same: bool = False) -> int:
    """Without `same`, any padding is in `x` already."""
    window, channels = _window(axes), out.shape(x)[-1]
    output = held((*(axis.outputs for axis in axes), channels))
    if len(axes) < 3:
        return pooled(out, operator, x, window.size, window.stride, output, same)
    # LiteRT pools in 2D only: first each slice, then across the slices.
    depth, area = out.shape(x)[1], prod(output[2:4])
    x = out.reshape(x, out.shape(x)[1:])
    x = pooled(out, operator, x, window.size[1:], window.stride[1:], (depth, *output[2:]), same)
    x = out.reshape(x, (1, depth, area, channels))
    size, stride = (window.size[0], 1), (window.stride[0], 1)
    x = pooled(out, operator, x, size, stride, (1, output[1], area, channels), same)
    return out.reshape(x, output)


def _never_negative(step: Step) -> bool:
    return step.operator in ("RELU", "RELU6")


def max_pool(out: Writer, layer: layers.MaxPool, shape: Shape, x: int) -> int:
    axes = layer.window(shape)
    if layer.pad not in ("valid", "same"):
        sides = [(axis.before, axis.after) for axis in axes]
        zeros_lose = _never_negative(out.steps[x])
        x = out.pad(x, (*sides, (0, 0))) if zeros_lose else repeat_edges(out, x, sides)
    return _pool(out, "MAX_POOL_2D", x, axes, layer.pad == "same")


def average_pool(out: Writer, layer: layers.AvgPool, shape: Shape, x: int) -> int:
    axes = layer.window(shape)
    if layer.pad in ("valid", "same"):
        return _pool(out, "AVERAGE_POOL_2D", x, axes, layer.pad == "same")
    x = out.pad(x, (*((axis.before, axis.after) for axis in axes), (0, 0)))
    x = _pool(out, "AVERAGE_POOL_2D", x, axes)
    # The means have counted the zeros, so a factor for each position takes them out.
    return out.add("MUL", x, option=tuple(map(_corrections, axes)))


def _corrections(axis: Axis) -> tuple[float, ...]:
    starts = (place * axis.stride - axis.before for place in range(axis.outputs))
    return tuple(axis.size / (min(at + axis.size, axis.length) - max(at, 0)) for at in starts)


def subsample(out: Writer, layer: layers.Subsample, shape: Shape, x: int) -> int:
    return out.learned_affine(_pool(out, "AVERAGE_POOL_2D", x, layer.window(shape)))


def over_positions(operator: str) -> Callable[..., int]:
    def rule(out: Writer, layer: layers.GlobalAvgPool, shape: Shape, x: int) -> int:
        return out.reduce(operator, x, tuple(range(1, len(held(shape)) - 1)), layer.keepdims)

    return rule
