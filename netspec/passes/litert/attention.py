"""Rules for attention, learned positions and the class token."""

from math import prod

from netspec.ir import layers
from netspec.ir.partition import Plan
from netspec.ir.shapes import Shape
from netspec.passes.litert.steps import Addend, Writer, held


def attention(out: Writer, layer: layers.Attention, shape: Shape, *inputs: int) -> int:
    """Projections take rows of channels, and the products (windows, heads, cells, size)."""
    plan, heads = layer.plan(*out.input_shapes), layer.heads
    rows = [_split(out, x, plan) for x in inputs]
    width, values = heads * plan.key_size, heads * plan.value_size
    if layer.project:
        q = _projected(out, rows[0], width, "query_")
        k, v = _projected(out, rows[-1], width, "key_"), _projected(out, rows[-1], values, "value_")
    else:
        cells, end = out.shape(rows[-1])
        q = out.cut(rows[0], (0,), (plan.queries, width))
        k = out.cut(rows[-1], (end - values - width,), (cells, width))
        v = out.cut(rows[-1], (end - values,), (cells, values))

    def by_head(x: int, order: Shape) -> int:
        cells, channels = out.shape(x)
        sizes = (plan.windows, cells // plan.windows, heads, channels // heads)
        return out.transpose(out.reshape(x, sizes), order)

    q = out.affine(q, layer.scale or plan.key_size**-0.5)
    scores = out.product(by_head(q, (0, 2, 1, 3)), by_head(k, (0, 2, 1, 3)))
    pairs = out.shape(scores)[2:]
    if layer.relative != "none":
        scores = _plus(out, scores, Addend("relative", (1, heads, *pairs)))
    if plan.is_shifted:
        scores = _plus(out, scores, Addend("mask", (plan.windows, 1, *pairs)))
    y = out.product(out.add("SOFTMAX", scores), by_head(v, (0, 2, 3, 1)))
    y = out.reshape(out.transpose(y, (0, 2, 1, 3)), (plan.queries, values))
    output = layer.output_shape(*out.input_shapes)
    if layer.project:
        y = _projected(out, y, output[-1], "")
    if not plan.is_whole:
        y = out.gather(out.reshape(y, (1, *out.shape(y))), -2, tuple(plan.places()))
    return out.reshape(y, held(output))


def _split(out: Writer, x: int, plan: Plan) -> int:
    """A row for each cell, window after window."""
    channels = out.shape(x)[-1]
    if not plan.is_whole:
        x = out.pad(x, (*((0, axis.padded - axis.length) for axis in plan.axes), (0, 0)))
        order = tuple(cell for window in plan.cells() for cell in window)
        x = out.gather(out.reshape(x, (1, plan.queries, channels)), -2, order)
    return out.reshape(x, (prod(out.shape(x)[:-1]), channels))


def _projected(out: Writer, x: int, units: int, part: str) -> int:
    return out.add(
        "FULLY_CONNECTED", x, shape=(out.shape(x)[0], units), option=part, owner=out.owner
    )


def _plus(out: Writer, x: int, addend: Addend) -> int:
    return out.add("ADD", x, option=addend, owner=out.owner)


def positions(out: Writer, layer: layers.Positions, shape: Shape, x: int) -> int:
    return _plus(out, x, Addend("table", held(shape)))


def class_token(out: Writer, layer: layers.ClassToken, shape: Shape, x: int) -> int:
    """In int8, a concatenation would force one scale on the tokens and on the input."""
    x = out.pad(out.reshape(x, held((prod(shape[:-1]), shape[-1]))), ((layer.count, 0), (0, 0)))
    return _plus(out, x, Addend("tokens", out.shape(x)))
