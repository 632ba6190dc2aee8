"""Arithmetic, reductions and products, along any axes."""

from math import inf, prod
from string import ascii_letters
from typing import Any

import numpy as np
import torch

from netspec.importers.common.algebra import matmul_letters
from netspec.importers.common.arranging import Indexed
from netspec.importers.common.steps import Constant, UnsupportedError
from netspec.importers.torch.nodes import operator_of
from netspec.importers.torch.operations import Operation, Spellings, shape_of
from netspec.importers.torch.tokens import EACH_VALUE
from netspec.ir import layers

RULES = Spellings()

_SIGNS = {"add": "+", "sub": "-", "rsub": "-", "mul": "*", "div": "/"}
_REDUCTIONS = {"mean": "Mean", "sum": "Sum", "amax": "Max", "max": "Max"}
_NORMS = ("linalg_vector_norm", "norm")
_SQUARE, _ROOT = layers.Power(exponent=2), layers.Power(exponent=0.5)


@RULES.spells(*EACH_VALUE, "clamp", "clamp_max", "clamp_min", "detach", "erf", "exp", "hardtanh")
@RULES.spells("neg", "pow", "reciprocal", "rsqrt", "softplus", "sqrt", "square")
def _each_value(operation: Operation) -> Indexed:
    x = operation.algebra.compact(operation.x)
    return x._replace(step=operation.on_step(x.step))


@RULES.spells(*_SIGNS)
def _binary(operation: Operation) -> Indexed:
    algebra, arguments = operation.algebra, operation.arguments
    arguments.require("rounding_mode", None)
    if operation.operator == "div" and (found := _normalization(*operation.node.args[:2])):
        arguments.get("other")
        axis, epsilon = found
        return algebra.along(operation.x, [operation.axis(axis)], layers.L2Norm(epsilon=epsilon))
    left, right = operation.operand("input"), operation.operand("other")
    if operation.operator == "rsub":
        left, right = right, left
    if (alpha := arguments.get("alpha", 1)) != 1:
        right = algebra.rescaled(right, alpha)
    return algebra.binary(_SIGNS[operation.operator], left, right)


def _normalization(x: Any, divisor: Any) -> tuple[int, float] | None:
    """The axis and the epsilon, if the quotient is that of `normalize`."""

    def made_by(node: Any, *operators: str) -> bool:
        return isinstance(node, torch.fx.Node) and operator_of(node) in operators

    if not (made_by(divisor, "expand_as") and made_by(floor := divisor.args[0], "clamp_min")):
        return None
    norm, epsilon = floor.args
    match norm.args if made_by(norm, *_NORMS) and isinstance(epsilon, float) else ():
        case (source, 2, [int(axis)], True) if source is x and epsilon > 0:
            return axis, epsilon
    return None


@RULES.spells("addcmul")
def _sum_with_product(operation: Operation) -> Indexed:
    algebra = operation.algebra
    x, first, second = map(operation.operand, ("input", "tensor1", "tensor2"))
    product = algebra.rescaled(algebra.binary("*", first, second), operation.arguments["value"])
    return algebra.binary("+", product, x)


@RULES.spells("abs")
def _absolute(operation: Operation) -> Indexed:
    return operation.algebra.each_value(operation.x, layers.LeakyRelu(slope=-1))


@RULES.spells("maximum", "minimum")
def _extreme(operation: Operation) -> Indexed:
    algebra, left, right = operation.algebra, operation.operand("input"), operation.operand("other")
    excess = algebra.each_value(algebra.binary("-", left, right), layers.Relu())
    if operation.operator == "maximum":
        return algebra.binary("+", right, excess)
    return algebra.binary("-", left, excess)


@RULES.spells("copy", "fill", "zero")
def _overwrite(operation: Operation) -> Indexed:
    operation.arguments.unread.clear()
    if not operation.node.meta["val"].is_floating_point():
        raise UnsupportedError("it writes into a tensor of integers")
    name, (first, *rest) = (
        {"copy": "src", "fill": "value"}.get(operation.operator),
        shape_of(operation.node),
    )
    x = operation.operand(name) if name else operation.algebra.fixed(0)
    return x._replace(index=np.broadcast_to(x.index, (first // operation.batch, *rest)))


@RULES.spells("masked_fill")
def _masked(operation: Operation) -> Indexed:
    algebra, value = operation.algebra, operation.arguments["value"]
    if isinstance(value, torch.fx.Node):
        raise UnsupportedError("it fills with a tensor")
    x = operation.operand("input")
    if abs(value) < inf:
        x = algebra.binary("*", x, _choice(operation, "mask", 0, 1))
    return algebra.binary("+", x, _choice(operation, "mask", value, 0))


def _choice(operation: Operation, name: str, yes: float, no: float) -> Indexed:
    """By a fixed mask that is broadcast to the result."""
    source = operation.arguments[name]
    if type(mask := operation.read[source]) is not Constant:
        raise UnsupportedError("its mask is not fixed")
    shape = operation.operand(name).shape
    return operation.algebra.fixed(np.where(mask.load()[(*map(slice, shape),)], yes, no))


def _axes(operation: Operation) -> list[int]:
    """Those of a reduction. Whether they stay shows in the shape of its result."""
    operation.arguments.require("dtype", None, torch.float32)
    operation.arguments.get("keepdim")
    axes = operation.arguments.get("dim")
    every = range(len(shape_of(operation.arguments["input"])))
    return [*map(operation.axis, [axes] if isinstance(axes, int) else axes or every)]


@RULES.spells(*_REDUCTIONS)
def _reduce(operation: Operation) -> Indexed:
    if "other" in operation.arguments.unread:
        operation.operator = "maximum"
        return _extreme(operation)
    is_pair = isinstance(operation.node.meta["val"], list | tuple)
    if is_pair and any(user.args[1] and user.users for user in operation.node.users):
        raise UnsupportedError("netspec cannot give the places of the largest values")
    return operation.algebra.reduce(_REDUCTIONS[operation.operator], operation.x, _axes(operation))


@RULES.spells(*_NORMS)
def _norm(operation: Operation) -> Indexed:
    algebra = operation.algebra
    operation.arguments.require("ord", 2)
    operation.arguments.require("p", 2)
    squares = algebra.each_value(operation.x, _SQUARE)
    return algebra.each_value(algebra.reduce("Sum", squares, _axes(operation)), _ROOT)


@RULES.spells("var", "std")
def _spread(operation: Operation) -> Indexed:
    algebra, axes = operation.algebra, _axes(operation)
    x = algebra.compact(operation.x)
    correction = operation.arguments.get("correction", operation.arguments.get("unbiased"))
    count = prod(x.shape[axis] for axis in axes)
    squares = algebra.each_value(algebra.binary("-", x, algebra.reduce("Mean", x, axes)), _SQUARE)
    factor = count / (count - (1 if correction is None else correction))
    variance = algebra.rescaled(algebra.reduce("Mean", squares, axes), factor)
    return variance if operation.operator == "var" else algebra.each_value(variance, _ROOT)


@RULES.spells("rms_norm")
def _rms_norm(operation: Operation) -> Indexed:
    algebra, arguments = operation.algebra, operation.arguments
    x = algebra.compact(operation.x)
    axes = [operation.axis(-1 - n) for n in range(len(arguments["normalized_shape"]))]
    epsilon = float(np.finfo("f4").eps) if arguments["eps"] is None else arguments["eps"]
    mean = algebra.rescaled(
        algebra.reduce("Mean", algebra.each_value(x, _SQUARE), axes), 1, epsilon
    )
    x = algebra.binary("*", x, algebra.each_value(mean, layers.Power(exponent=-0.5)))
    return algebra.binary("*", x, operation.operand("weight")) if arguments["weight"] else x


@RULES.spells("softmax", "log_softmax")
def _softmax(operation: Operation) -> Indexed:
    layer = layers.LAYERS[operation.operator]()
    return operation.algebra.along(operation.x, _axes(operation), layer)


def product(operation: Operation, left: Any, right: Any, transposed: bool = False) -> Indexed:
    """That of two nodes."""
    letters = matmul_letters(len(shape_of(left)), len(shape_of(right)), transposed)
    return _by_letters(operation, (left, right), letters)


def _by_letters(operation: Operation, sources: Any, letters: tuple[str, str, str]) -> Indexed:
    batch = letters[2][operation.batch_axis :][:1] or "?"
    left, right = (
        operation.tensor(source, own.index(batch) if batch in own else None)
        for source, own in zip(sources, letters, strict=False)
    )
    return operation.algebra.product(left, right, letters)


@RULES.spells("matmul", "bmm", "mm")
def _matmul(operation: Operation) -> Indexed:
    operation.arguments.unread.clear()
    return product(operation, *operation.node.args)


@RULES.spells("einsum")
def _einsum(operation: Operation) -> Indexed:
    operation.arguments.get("path")
    sources, equation = operation.arguments["tensors"], operation.arguments["equation"]
    terms = equation.replace(" ", "").replace("->", ",").split(",")
    if len(sources) != 2 or len(terms) != 3:
        raise UnsupportedError("it is no product of two tensors, with an arrow to its result")
    spare = "".join(letter for letter in ascii_letters if letter not in equation)
    left, right, result = (
        term.replace("...", spare[len(spare) - len(shape_of(node)) + len(term) - 3 :])
        for term, node in zip(terms, (*sources, operation.node), strict=True)
    )
    if not {*left} & {*right} - {*result}:  # PyTorch then counts no MACs
        raise UnsupportedError("it sums over no axis of both tensors")
    return _by_letters(operation, sources, (left, right, result))


@RULES.spells("scaled_dot_product_attention")
def _attention(operation: Operation) -> Indexed:
    algebra, arguments = operation.algebra, operation.arguments
    arguments.require("dropout_p", 0)
    if operation.node.meta["val"].ndim == 2:
        operation.axis(0, 2)
    query, key, value = map(operation.operand, ("query", "key", "value"))
    if arguments["enable_gqa"]:
        key, value = (
            each._replace(index=each.index.repeat(query.shape[-3] // each.shape[-3], -3))
            for each in (key, value)
        )
    scores = algebra.product(query, key, matmul_letters(len(query.shape), len(key.shape), True))
    scale = query.shape[-1] ** -0.5 if arguments["scale"] is None else arguments["scale"]
    scores = algebra.rescaled(scores, scale)
    if arguments["is_causal"]:
        later = np.triu(np.full(scores.shape[-2:], -inf), 1)
        scores = algebra.binary("+", scores, algebra.fixed(later))
    if mask := arguments["attn_mask"]:
        is_flags = mask.meta["val"].dtype == torch.bool
        term = (
            _choice(operation, "attn_mask", 0, -inf) if is_flags else operation.operand("attn_mask")
        )
        scores = algebra.binary("+", scores, term)
    shares = algebra.along(scores, [len(scores.shape) - 1], layers.Softmax())
    return algebra.product(shares, value, matmul_letters(len(shares.shape), len(value.shape)))
