"""The operators that each layer comes to: one table, by exact class."""

from collections.abc import Callable
from functools import lru_cache, reduce
from math import prod
from typing import Any

from netspec.diagnostics import SpecError
from netspec.ir import layers
from netspec.ir.graph import Graph
from netspec.ir.layers import Layer, Trait
from netspec.ir.shapes import Shape
from netspec.passes.litert import attention, moving, tensors, windows
from netspec.passes.litert.steps import Program, Writer, held
from netspec.passes.lowering import Abilities, Stage, lower

Rule = Callable[..., int]
"""Takes the writer, the layer, the shape of its first input, and the places of its inputs."""

_LITERT = Abilities(
    pads=lambda layer, shape: vars(layer)["pad"] == "same", fuses=lambda layer, activation: False
)
_ABOVE_ZERO = 1e-20
_SELU_SLOPE, _SELU_FLOOR = 1.0507009873554805, 1.7580993408473766


def lowered(graph: Graph) -> Program:
    out = Writer()
    places = {}
    for node in graph.inputs:
        out.node = node.name
        places[node.name] = out.add("INPUT", shape=(1, *node.shape), option=node.name)
    for node in graph.nodes:
        out.node, out.owner = node.name, node.shares or node.name
        out.input_shapes = graph.input_shapes(node)
        inputs = [places[name] for name in node.inputs]
        if not inputs:
            inputs = [out.reshape(places[node.name], held(node.shape))]
        elif not node.layer.has(Trait.TRAINING_ONLY):
            for layer, shapes, _ in _stages(node.layer, out.input_shapes):
                if type(layer) not in RULES:
                    message = f"LiteRT has no operators for `{layer.kind}`, in `{node.name}`"
                    raise SpecError(message, node.span)
                inputs = [RULES[type(layer)](out, layer, shapes[0], *inputs)]
        places[node.name] = inputs[0]
    outputs = []
    for output in graph.outputs:
        out.node = output.node
        outputs.append(out.reshape(places[output.node], (1, *graph.by_name[output.node].shape)))
    return Program(tuple(out.steps), tuple(outputs))


@lru_cache(maxsize=4096)
def _stages(layer: Layer, shapes: tuple[Shape, ...]) -> list[Stage]:
    return lower(layer, shapes, _LITERT)


def _just(operator: str, option: object = None) -> Rule:
    return lambda out, layer, shape, x: out.add(operator, x, option=option)


def _leaky_relu(out: Writer, layer: layers.LeakyRelu, shape: Shape, x: int) -> int:
    if layer.slope in (0, 1):
        return x if layer.slope else out.add("RELU", x)
    if 0 < layer.slope < 1:
        return out.add("LEAKY_RELU", x, option=layer.slope)
    return _beside_relu(out, x, 1 - layer.slope, out.affine(x, layer.slope))


def _prelu(out: Writer, layer: Layer, shape: Shape, x: int) -> int:
    """The operator takes at most four axes."""
    x = out.reshape(x, held(shape)[-4:])
    return out.reshape(out.add("PRELU", x, owner=out.owner), held(shape))


def _beside_relu(out: Writer, x: int, factor: float, rest: int) -> int:
    """factor·relu(x) + rest."""
    return out.add("ADD", out.affine(out.add("RELU", x), factor), rest)


def _selu(out: Writer, layer: Layer, shape: Shape, x: int) -> int:
    rest = out.affine(out.add("ELU", x), _SELU_FLOOR)
    return _beside_relu(out, x, _SELU_SLOPE - _SELU_FLOOR, rest)


def _mish(out: Writer, layer: Layer, shape: Shape, x: int) -> int:
    """tanh(softplus(x)) is 2/(1 + sigmoid(−x)²) − 1, whose parts are bounded, as int8 needs."""
    low = out.add("LOGISTIC", out.affine(x, -1))
    root = out.add("RSQRT", out.affine(out.add("MUL", low, low), offset=1))
    return out.add("MUL", x, out.affine(out.add("MUL", root, root), 2, -1))


def _hard_sigmoid(out: Writer, layer: Layer, shape: Shape, x: int) -> int:
    return out.affine(out.add("RELU6", out.affine(x, offset=3)), 1 / 6)


def _scaled_tanh(out: Writer, layer: Layer, shape: Shape, x: int) -> int:
    return out.affine(out.add("TANH", out.affine(x, 2 / 3)), layer.bounds[1])


def _normalized(out: Writer, x: int, axes: Shape, epsilon: float) -> int:
    if all(out.shape(x)[axis] == 1 for axis in axes):
        return out.affine(x, 0)
    centred = out.add("SUB", x, out.reduce("MEAN", x, axes))
    variance = out.reduce("MEAN", out.add("MUL", centred, centred), axes)
    return out.add("MUL", centred, out.add("RSQRT", out.affine(variance, offset=epsilon)))


def _layer_norm(out: Writer, layer: layers.LayerNorm, shape: Shape, x: int) -> int:
    x = _normalized(out, x, (len(held(shape)) - 1,), layer.epsilon)
    return out.learned_affine(x) if layer.scale or layer.center else x


def _group_norm(out: Writer, layer: layers.GroupNorm, shape: Shape, x: int) -> int:
    x = out.reshape(x, (1, prod(shape[:-1]), layer.groups, shape[-1] // layer.groups))
    x = out.reshape(_normalized(out, x, (1, 3), layer.epsilon), held(shape))
    return out.learned_affine(x) if layer.scale or layer.center else x


def _grn(out: Writer, layer: layers.Grn, shape: Shape, x: int) -> int:
    """With means for sums, and with RSQRT for the root and the quotient, which int8 lacks."""
    *positions, channels = range(1, len(held(shape)))
    squares = out.reduce("MEAN", out.add("MUL", x, x), tuple(positions))
    epsilon = layer.epsilon / prod(shape[:-1]) ** 0.5
    norms = out.add("MUL", squares, out.add("RSQRT", out.affine(squares, offset=_ABOVE_ZERO)))
    root = out.add("RSQRT", out.affine(out.reduce("MEAN", norms, (channels,)), offset=epsilon))
    shares = out.add("MUL", out.add("MUL", norms, root), root)
    return out.add("ADD", out.learned_affine(out.add("MUL", x, shares)), x)


def _lrn(out: Writer, layer: layers.Lrn, shape: Shape, x: int) -> int:
    """LiteRT's own operator takes only odd sizes, and has no integer form."""
    rows = (1, prod(shape[:-1]), shape[-1], 1)
    sides = (((layer.size - 1) // 2, layer.size // 2), (0, 0))
    squares = out.pad(out.reshape(out.add("MUL", x, x), rows), sides)
    means = windows.pooled(out, "AVERAGE_POOL_2D", squares, (1, layer.size), (1, 1), rows)
    factors = out.add("POW", out.affine(means, layer.alpha, layer.k), option=-layer.beta)
    return out.add("MUL", x, out.reshape(factors, held(shape)))


def _rbf(out: Writer, layer: layers.Rbf, shape: Shape, x: int) -> int:
    """|x|² + (|c|² − 2·x·c), so that no tensor holds every difference."""
    own = windows.last_axis(out, out.add("MUL", x, x), 1, "")
    return out.add("ADD", windows.last_axis(out, x, layer.units, out.owner), own)


def _in_pairs(operator: str) -> Rule:
    def rule(out: Writer, layer: Layer, shape: Shape, *inputs: int) -> int:
        def pair(x: int, y: int) -> int:
            first, second = out.shape(x), out.shape(y)
            rank = max(len(first), len(second))
            axes = zip(*((1,) * (rank - len(each)) + each for each in (first, second)), strict=True)
            return out.add(operator, x, y, shape=tuple(map(max, axes)))

        return reduce(pair, inputs)

    return rule


def _learned_affine(out: Writer, layer: Layer, shape: Shape, x: int) -> int:
    return out.learned_affine(x)


def _over_channels(operator: str) -> Rule:
    return lambda out, layer, shape, x: out.reduce(operator, x, (len(held(shape)) - 1,))


RULES: dict[type[Any], Rule] = {
    layers.Conv: windows.conv,
    layers.Depthwise: windows.conv,
    layers.Filter: windows.conv,
    layers.Deconv: windows.deconv,
    layers.Dense: lambda out, layer, shape, x: windows.last_axis(out, x, layer.units, out.owner),
    layers.Rbf: _rbf,
    layers.Attention: attention.attention,
    layers.Positions: attention.positions,
    layers.ClassToken: attention.class_token,
    layers.LearnedTable: tensors.table,
    layers.ConstantTable: tensors.table,
    layers.Lookup: tensors.lookup,
    layers.MatMul: tensors.matmul,
    layers.Power: tensors.power,
    layers.L2Norm: tensors.l2_norm,
    layers.Exp: _just("EXP"),
    layers.MaxPool: windows.max_pool,
    layers.AvgPool: windows.average_pool,
    layers.Subsample: windows.subsample,
    layers.GlobalAvgPool: windows.over_positions("MEAN"),
    layers.GlobalMaxPool: windows.over_positions("REDUCE_MAX"),
    layers.ChannelMean: _over_channels("MEAN"),
    layers.ChannelMax: _over_channels("REDUCE_MAX"),
    layers.BatchNorm: _learned_affine,
    layers.Scale: _learned_affine,
    layers.Standardize: _learned_affine,
    layers.Rescale: lambda out, layer, shape, x: out.affine(x, layer.factor, layer.offset),
    layers.LayerNorm: _layer_norm,
    layers.GroupNorm: _group_norm,
    layers.Grn: _grn,
    layers.Lrn: _lrn,
    layers.Linear: lambda out, layer, shape, x: x,
    layers.Relu: _just("RELU"),
    layers.Relu6: _just("RELU6"),
    layers.LeakyRelu: _leaky_relu,
    layers.Prelu: _prelu,
    layers.Elu: _just("ELU"),
    layers.Selu: _selu,
    layers.Gelu: _just("GELU", False),
    layers.GeluTanh: _just("GELU", True),
    layers.Silu: lambda out, layer, shape, x: out.add("MUL", x, out.add("LOGISTIC", x)),
    layers.HardSilu: _just("HARD_SWISH"),
    layers.HardSigmoid: _hard_sigmoid,
    layers.Mish: _mish,
    layers.Sigmoid: _just("LOGISTIC"),
    layers.Tanh: _just("TANH"),
    layers.ScaledTanh: _scaled_tanh,
    layers.Softmax: _just("SOFTMAX"),
    layers.LogSoftmax: _just("LOG_SOFTMAX"),
    layers.Add: _in_pairs("ADD"),
    layers.Sub: _in_pairs("SUB"),
    layers.Mul: _in_pairs("MUL"),
    layers.Concat: moving.concat,
    layers.Flatten: moving.reshape,
    layers.Reshape: moving.reshape,
    layers.Transpose: moving.transpose,
    layers.Pad: moving.pad,
    layers.Crop: moving.crop,
    layers.Upsample: moving.upsample,
    layers.SpaceToDepth: moving.tiles,
    layers.DepthToSpace: moving.tiles,
    layers.Slice: moving.channel_slice,
    layers.Shuffle: moving.shuffle,
}
