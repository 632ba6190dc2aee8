"""Nodes whose inputs are all constants. They are computed, and make no layer."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from onnx import helper

from netspec.importers.common.ends import Inferred
from netspec.importers.common.steps import Array, Constant, UnsupportedError
from netspec.importers.onnx.calls import Call, new_shape, slices

_LARGEST = 2**28
_BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}
_RANDOM = ("Random", "Bernoulli", "Multinomial", "Dropout")

Infer = Callable[[], Sequence[Inferred]]
"""Gives the shapes of the node's results without computing them."""


def fold(call: Call, infer: Infer) -> list[Constant]:
    operator, get = call.node.op_type, call.attributes.get
    if operator == "Constant":
        (value,) = map(get, list(call.attributes.unread))
        return [value._replace(name="") if isinstance(value, Constant) else Constant.of(value)]
    source = call.optional(0) or Constant.of(0)
    if operator == "Shape":
        return [Constant.of(np.array(source.shape[get("start") : get("end")], np.int64))]
    if operator == "Size":
        return [Constant.of(np.int64(prod(source.shape)))]
    if operator.startswith(_RANDOM):
        raise UnsupportedError("it draws random numbers")
    if operator == "Identity":
        return [source]
    if operator == "Cast":
        get("saturate")
        dtype = helper.tensor_dtype_to_np_dtype(get("to"))
        return [source._replace(load=lambda: source.load().astype(dtype))]
    if move := rearrangement(call, source.shape):
        # Weights pass through these, so the shape is found on a stand-in that takes no memory.
        shape = move(np.broadcast_to(False, source.shape)).shape
        return [Constant(shape, lambda: move(source.load()))]
    with np.errstate(all="ignore"):
        return [Constant.of(value) for value in _evaluate(call, infer)]


def rearrangement(call: Call, shape: Sequence[int]) -> Callable[[Array], Array] | None:
    match call.node.op_type:
        case "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze":
            sizes = new_shape(call, shape)
            return lambda array: array.reshape(sizes)
        case "Transpose":
            order = call.attributes.get("perm")
            return lambda array: array.transpose(order)
        case "Slice":
            parts = slices(call, len(shape))
            return lambda array: array[tuple(parts.get(n, slice(None)) for n in range(array.ndim))]
    return None


def _evaluate(call: Call, infer: Infer) -> list[Array]:
    operator, get = call.node.op_type, call.attributes.get
    given = [call.constant(index) for index, name in enumerate(call.node.input) if name]
    if sum(prod(each.shape) for each in given) > _LARGEST:
        raise UnsupportedError("its constants are too large to compute with")
    arrays = [each.load() for each in given]
    match operator:
        case "ConstantOfShape":
            value = get("value", Constant.of(np.float32(0))).load().reshape(())
            return [np.broadcast_to(value, arrays[0].tolist())]
        case "Expand":
            return [np.broadcast_to(arrays[0], np.broadcast_shapes(arrays[0].shape, arrays[1]))]
        case "Gather":
            return [np.take(arrays[0], arrays[1], axis=get("axis", 0))]
        case "Concat":
            return [np.concatenate(arrays, axis=get("axis", 1))]
        case "Div":
            return [np.asarray(arrays[0] / arrays[1]).astype(arrays[0].dtype)]
    if operator in _BINARY:
        return [_BINARY[operator](*arrays)]
    if any(prod(each.shape or ()) > _LARGEST for each in infer()):
        raise UnsupportedError("its result is too large to compute")
    from onnx.reference import ReferenceEvaluator

    call.attributes.unread.clear()
    feeds = dict(zip(filter(None, call.node.input), arrays, strict=True))
    try:
        evaluator = ReferenceEvaluator(call.node, opsets={"": call.opset})
        return [np.asarray(each) for each in evaluator.run(None, feeds)]
    except RuntimeError as error:
        raise UnsupportedError("ONNX's reference cannot compute it") from error
