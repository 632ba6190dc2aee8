"""Layers on tensors that are cut into windows or heads, and joining, padding and resampling."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch

from netspec.importers.common.arranging import Indexed
from netspec.importers.common.builder import NO_LAYER
from netspec.importers.common.layout import MOST_AXES, View
from netspec.importers.common.steps import Array, Constant, Step, UnsupportedError
from netspec.importers.torch.constants import Derived
from netspec.importers.torch.operations import ACROSS_THE_BATCH, Operation, Spellings, shape_of
from netspec.importers.torch.spelled_arithmetic import product
from netspec.ir import layers
from netspec.ir.shapes import Shape, shortest

RULES = Spellings()


@RULES.spells("linear")
def _dense(operation: Operation) -> Indexed:
    """A kernel or a bias that is computed stands beside the layer, as a tensor."""
    algebra, axis = operation.algebra, operation.axis(-1)
    source, kernel, bias = (operation.arguments[name] for name in ("input", "weight", "bias"))
    weights = operation.read[kernel]
    inside = bool(bias) and type(operation.read[bias]) is type(weights)
    if isinstance(weights, Constant) and not isinstance(weights, Derived) and weights.shape[1:]:
        given = {bias: None} if bias and not inside else {}
        x = algebra.on_rows(operation.x, [axis], lambda step: operation.on_step(step, given))
    else:
        x, inside = product(operation, source, kernel, transposed=True), False
    return algebra.binary("+", x, operation.operand("bias")) if bias and not inside else x


@RULES.spells("layer_norm")
def _layernorm(operation: Operation) -> Indexed:
    axes = [operation.axis(n) for n in range(-len(operation.arguments["normalized_shape"]), 0)]
    return operation.algebra.on_rows(operation.x, axes, operation.on_step)


@RULES.spells("prelu")
def _prelu(operation: Operation) -> Indexed:
    if shape_of(slope := operation.arguments["weight"]) != (1,):
        return _on_maps(operation)
    algebra, x = operation.algebra, operation.x
    above = algebra.each_value(x, layers.Relu())
    below = algebra.binary("*", algebra.binary("-", x, above), operation.tensor(slope, None))
    return algebra.binary("+", above, below)


@RULES.spells("conv#d", "conv_transpose#d")
def _conv(operation: Operation) -> Indexed:
    bias = operation.arguments["bias"]
    if not isinstance(operation.read.get(bias), Derived):
        return _on_maps(operation)
    offsets = operation.tensor(bias, None)
    operation.read = {**operation.read, bias: None}
    x = _on_maps(operation)
    return operation.algebra.binary("+", x, offsets.reshaped(-1, *[1] * len(x.shape[2:])))


@RULES.spells("max_pool#d", "avg_pool#d", "adaptive_max_pool#d")
@RULES.spells("batch_norm", "group_norm", "instance_norm", "feature_dropout")
@RULES.spells("channel_shuffle", "pixel_shuffle", "pixel_unshuffle")
def _on_maps(operation: Operation) -> Indexed:
    """The operator's own layer. Several maps of one example lie along one more axis."""
    algebra, x = operation.algebra, operation.x
    if x.shape[0] == 1:
        maps = algebra.step(x.grouped([[axis] for axis in (*range(2, len(x.shape)), 1)]))
        made = operation.as_usual(View.of(maps, 0))
        return Indexed(made.step, made.positions().reshape(1, *made.shape))
    one = Step("", layers.Linear(), [], (*x.shape[2:], x.shape[1]))
    step = operation.as_usual(View.of(one, 0)).step
    if step is one:
        return x
    if step.inputs != [one]:
        raise UnsupportedError(ACROSS_THE_BATCH)

    def again(layer: layers.Layer, source: Step) -> Step:
        read, declared = step.weights, layer.weights(source.shape)

        def weights() -> dict[str, Array]:
            arrays = read() if read else {}
            return {each.name: arrays[each.name].reshape(each.shape) for each in declared}

        return algebra.builder.add(layer, source, weights=read and weights, key=step.key)

    if pointwise := _pointwise(step.layer, one.shape):
        return algebra.on_rows(x, [1], lambda source: again(pointwise, source))
    if len(x.shape) > MOST_AXES:
        raise UnsupportedError(ACROSS_THE_BATCH)
    groups = [[axis] for axis in (0, *range(2, len(x.shape)), 1)]
    result = again(_with_one_more_axis(step.layer, one.shape), algebra.step(x.grouped(groups)))
    return Indexed.ungrouped(result, groups, (x.shape[0], result.shape[-1], *result.shape[1:-1]))


def _pointwise(layer: layers.Layer, shape: Shape) -> layers.Layer | None:
    """The layer for any number of axes, if it treats each position by itself."""
    if isinstance(layer, layers.Conv | layers.Depthwise) and all(
        (axis.size, axis.stride, axis.before, axis.after) == (1, 1, 0, 0)
        for axis in layer.window(shape)
    ):
        return layer.model_copy(update={"size": 1, "stride": 1, "dilation": 1, "pad": "valid"})
    return layer if isinstance(layer, layers.BatchNorm | layers.Prelu | layers.Shuffle) else None


def _with_one_more_axis(layer: layers.Layer, shape: Shape) -> layers.Layer:
    if isinstance(layer, layers.GlobalPool):
        pool = layers.AvgPool if isinstance(layer, layers.GlobalAvgPool) else layers.MaxPool
        return pool(size=(1, *shape[:-1]))
    if not isinstance(layer, layers.Conv | layers.Depthwise | layers.Pool):
        raise UnsupportedError(ACROSS_THE_BATCH)
    axes = layer.window(shape)
    names = {"size", "stride", "dilation"} & vars(layer).keys()
    update: dict[str, Any] = {name: (1, *(getattr(axis, name) for axis in axes)) for name in names}
    update["pad"] = shortest([(0, 0), *((axis.before, axis.after) for axis in axes)])
    return layer.model_copy(update=update)


@RULES.spells("upsample_nearest#d", "_upsample_nearest_exact#d", "adaptive_avg_pool#d")
@RULES.spells("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d")
@RULES.spells("upsample_bicubic2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")
def _resampled(operation: Operation) -> Indexed:
    """Each of these averages along one axis after another. The operator itself shows how."""
    try:
        return _on_maps(operation)
    except NO_LAYER:
        x, node = operation.x, operation.node
    lengths = x.shape[2:]
    for axis, length in enumerate(lengths):
        sizes = [length if other == axis else 1 for other in range(len(lengths))]
        probes = torch.eye(length).view(1, length, *sizes).expand(1, length, *lengths)
        answers = node.target(probes.contiguous(), *node.args[1:], **node.kwargs)[0]
        matrix = answers.movedim(axis + 1, 0)[..., None].flatten(2)[..., 0].numpy()
        if matrix.shape != (length, length) or not np.allclose(matrix, np.eye(length), 0, 1e-7):
            x = operation.algebra.resampled(x, axis + 2, matrix)
    return x


def _window(operation: Operation) -> dict[str, Sequence[int]]:
    return {
        name: operation.arguments[name] for name in ("kernel_size", "dilation", "padding", "stride")
    }


@RULES.spells("im2col")
def _unfold(operation: Operation) -> Indexed:
    window, _ = _window(operation), operation.axis(-3)
    sides = [(cells, cells) for cells in window.pop("padding")]
    x = operation.algebra.pad(operation.x, [(0, 0), (0, 0), *sides])
    index = torch.nn.functional.unfold(torch.tensor(x.index, dtype=torch.float64), **window)
    return x._replace(index=index.int().numpy())


@RULES.spells("col2im")
def _fold(operation: Operation) -> Indexed:
    sizes, x, _ = operation.arguments["output_size"], operation.x, operation.axis(-2)
    numbers = torch.arange(1, prod(sizes) + 1, dtype=torch.float64).view(1, 1, *sizes)
    targets = torch.nn.functional.unfold(numbers, **_window(operation)).numpy().ravel()
    matrix = numbers.numpy().reshape(-1, 1) == targets
    return operation.algebra.resampled(x.reshaped(x.shape[0], -1, len(targets)), 2, matrix)


@RULES.spells("cat", "concat", "concatenate", "stack")
def _concatenate(operation: Operation) -> Indexed:
    axis, rank = operation.arguments["dim"], len(shape_of(operation.node))
    sources = [each for each in operation.arguments["tensors"] if prod(shape_of(each))]
    parts = [operation.tensor(each, operation.batch_axis) for each in sources]
    if operation.operator == "stack":
        parts = [each._replace(index=np.expand_dims(each.index, axis)) for each in parts]
        operation.batch_axis += axis % rank <= operation.batch_axis
    axis = operation.axis(axis, rank)
    return operation.algebra.concatenate(parts, axis) if parts[1:] else parts[0]


@RULES.spells("pad", "constant_pad_nd")
def _pad(operation: Operation) -> Indexed:
    algebra, x, cells = operation.algebra, operation.x, operation.arguments["pad"]
    mode, value = operation.arguments.get("mode", "constant"), operation.arguments["value"] or 0
    sides = [*zip(cells[::2], cells[1::2], strict=True), *[(0, 0)] * len(x.shape)]
    sides = sides[: len(x.shape)][::-1]
    if any(sides[0]):
        operation.axis(0)
    if mode != "constant":
        index = torch.nn.functional.pad(torch.tensor(x.index, dtype=torch.float64), cells, mode)
        return x._replace(index=index.int().numpy())
    if not value:
        return algebra.pad(x, sides)
    if min(cells) < 0:
        raise UnsupportedError(f"it cuts cells off with value={value}")
    border = np.pad(np.zeros(x.shape), sides, constant_values=value)
    return algebra.binary("+", algebra.pad(x, sides), algebra.fixed(border))
