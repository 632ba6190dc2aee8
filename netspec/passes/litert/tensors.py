"""Rules for stored tensors, and for arithmetic on whole tensors."""

from math import prod

from netspec.ir import layers
from netspec.ir.shapes import Shape
from netspec.passes.litert.steps import Addend, Writer, held


def table(out: Writer, layer: layers.Table, shape: Shape, x: int) -> int:
    """An operator needs an input that varies, so the table is added to a zero."""
    output = held(layer.shape)
    cell = out.reshape(out.cut(x, (), (1,) * len(held(shape))), (1,) * len(output))
    addend = Addend("table", output)
    return out.add("ADD", out.affine(cell, 0), shape=output, option=addend, owner=out.owner)


def lookup(out: Writer, layer: layers.Lookup, shape: Shape, x: int) -> int:
    x = out.reshape(x, (1, prod(shape[:-1]), shape[-1]))
    x = out.add("GATHER", x, shape=(1, prod(layer.shape), shape[-1]), owner=out.owner)
    return out.reshape(x, held(layer.output_shape(shape)))


def matmul(out: Writer, layer: layers.MatMul, shape: Shape, x: int, y: int) -> int:
    output, count = layer.output_shape(*out.input_shapes), prod(shape[:-2])
    x = out.reshape(x, (1, count, *shape[-2:]))
    y = out.transpose(out.reshape(y, (1, count, shape[-1], output[-1])), (0, 1, 3, 2))
    return out.reshape(out.product(x, y), held(output))


def power(out: Writer, layer: layers.Power, shape: Shape, x: int) -> int:
    """Only these have an int8 form, and the converter would rewrite them anyway."""
    match layer.exponent:
        case 1:
            return x
        case 2:
            return out.add("MUL", x, x)
        case -0.5:
            return out.add("RSQRT", x)
    return out.add("POW", x, option=layer.exponent)


def l2_norm(out: Writer, layer: layers.L2Norm, shape: Shape, x: int) -> int:
    """LiteRT's own operator has a fixed epsilon."""
    floor = layer.epsilon**2
    mean = out.reduce("MEAN", out.add("MUL", x, x), (len(held(shape)) - 1,))
    squares = out.affine(out.add("RELU", out.affine(mean, shape[-1], -floor)), offset=floor)
    return out.add("MUL", x, out.add("RSQRT", squares))
