"""The shapes and the cost of any ONNX node, from ONNX's own inference and its stored tensors."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

from onnx import TensorProto, defs, helper, numpy_helper, shape_inference

from netspec.importers.common.arranging import Indexed
from netspec.importers.common.ends import Inferred
from netspec.importers.common.foreign import Cost, Opaque, Stored, einsum_macs
from netspec.importers.common.layout import View
from netspec.importers.common.steps import Constant
from netspec.ir.shapes import Shape

Value = View | Indexed | Opaque | Constant

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.BFLOAT16)
_MOST_SETTINGS = 64
"""A constant of up to this many numbers may decide a shape."""

_WEIGHT_INPUTS = {
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "PRelu"), (0, 1, 2)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (0, 1)),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), (1, 2, 3, 7)),
    **dict.fromkeys(("Resize", "Upsample", "QuantizeLinear", "DequantizeLinear"), ()),
    "QLinearConv": (3, 8),
    "QLinearMatMul": (0, 3),
}


def subgraphs(node: Any) -> list[Any]:
    return [each.g for each in node.attribute if each.type == each.GRAPH]


def read_by(node: Any) -> Iterator[str]:
    """Its inputs, and what its branches and loops take from outside."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        yield from (name for inner in graph.node for name in read_by(inner) if name not in own)


def sizes_of(value: Any) -> list[int | None]:
    return [
        each.dim_value if each.dim_value > 0 else None for each in value.type.tensor_type.shape.dim
    ]


class Inference:
    """Works on one node at a time, so that it knows every constant that has been computed."""

    def __init__(self, model: Any, values: Mapping[str, Value], types: dict[str, int]) -> None:
        self._model, self._values, self._types = model, values, types
        self.batch = 1
        self.makers: dict[str, Any] = {}
        """By computed constant, its node. Its type is worked out only if it is asked for."""
        self.stated: dict[str, Any] = {}
        """What the file says of its tensors, if its inputs have the sizes that it says too."""

    def shape(self, name: str) -> Shape | None:
        value = self._values.get(name)
        return (self.batch, *value.shape) if isinstance(value, View) else value and value.shape

    def results(self, node: Any) -> list[Inferred]:
        inferred, results = self._inferred(node), []
        for name in node.output:
            found = (each.get(name) for each in (inferred, self.stated))
            infos = [each for each in found if each and each.type.tensor_type.elem_type]
            if infos:
                self._types[name] = infos[0].type.tensor_type.elem_type
            shapes = (self._full_shape(each, each is self.stated.get(name)) for each in infos)
            shape = next((each for each in shapes if each is not None), None)
            results.append(Inferred(shape, len(shape or ()) > 3, self._type(name) in FLOATS))
        return results

    def _full_shape(self, info: Any, stated: bool) -> Shape | None:
        sizes = sizes_of(info)
        if stated and sizes[1:] and info.type.tensor_type.shape.dim[0].dim_param:
            batches = (each.type.tensor_type.shape.dim[:1] for each in self._model.graph.input)
            sizes[0] = self.batch if info.type.tensor_type.shape.dim[:1] in batches else None
        known = info.type.tensor_type.HasField("shape") and None not in sizes
        return tuple(filter(None, sizes)) if known else None

    def _inferred(self, node: Any) -> dict[str, Any]:
        inputs, settings = [], []
        for name in dict.fromkeys(read_by(node)):
            value = self._values.get(name)
            if isinstance(value, Constant) and prod(value.shape) <= _MOST_SETTINGS:
                settings.append(numpy_helper.from_array(value.load(), name))
            else:
                kind, shape = self._type(name), self.shape(name)
                inputs.append(helper.make_tensor_value_info(name, kind, shape))
        alone = helper.make_model(
            helper.make_graph([node], "alone", inputs, [], settings),
            ir_version=max(4, self._model.ir_version),
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        try:
            return {
                each.name: each for each in shape_inference.infer_shapes(alone).graph.value_info
            }
        except (shape_inference.InferenceError, RuntimeError, ValueError):
            return {}

    def _type(self, name: str) -> int:
        value = self._values.get(name)
        if isinstance(value, View):
            return TensorProto.INT64 if value.integer else TensorProto.FLOAT
        if name not in self._types and (maker := self.makers.pop(name, None)):
            self.results(maker)
        return self._types.get(name, TensorProto.FLOAT)

    def cost(self, node: Any, results: Sequence[Inferred]) -> Cost:
        if subgraphs(node):
            return Cost(None, None)
        stored = [*self._stored(node)]
        if node.domain not in ("", "ai.onnx") or not defs.has(node.op_type):
            return Cost(stored, None)
        try:
            macs = _macs(node, [*map(self.shape, node.input)], results[0].shape)
        except (LookupError, TypeError, ValueError):  # which a missing shape raises
            return Cost(stored, None)
        return Cost(stored, macs // self.batch)

    def _stored(self, node: Any) -> Iterator[Stored]:
        """ONNX does not say what is trained, so a table such as a detector's anchors is frozen."""
        kernels = _WEIGHT_INPUTS.get(node.op_type)
        for index, name in enumerate(node.input):
            value = self._values.get(name)
            if not isinstance(value, Constant):
                continue
            key, size = value.name or name, prod(value.shape)
            if kernels is not None:
                yield from [Stored(key, value.shape)] * (index in kernels)
            elif size > 1 and self._type(name) in FLOATS:
                statistics = node.op_type == "BatchNormalization" and index > 2
                learned = node.domain or "Norm" in node.op_type or node.op_type == "Gather"
                trained = bool(learned or size in value.shape) and not statistics
                yield Stored(key, value.shape, trained)


def _macs(node: Any, inputs: list[Any], output: Any) -> int:
    """For the whole batch."""
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    match node.op_type:
        case "Conv" | "ConvInteger" | "DeformConv":
            return int(prod(output) * prod(inputs[1][1:]))
        case "QLinearConv":
            return int(prod(output) * prod(inputs[3][1:]))
        case "ConvTranspose":
            return int(prod(inputs[0]) * prod(inputs[1][1:]))
        case "MatMul" | "MatMulInteger" | "QLinearMatMul":
            return int(prod(output) * inputs[0][-1])
        case "Gemm":
            return int(prod(inputs[0]) * output[-1])
        case "LSTM" | "GRU" | "RNN":
            return int(prod(inputs[0][:2]) * (prod(inputs[1]) + prod(inputs[2])))
        case "Attention":
            cached = inputs[4][-2] if len(node.input) > 4 and node.input[4] else 0
            return int((prod(inputs[0]) + prod(output)) * (inputs[1][-2] + cached))
        case "Einsum":
            return einsum_macs(settings["equation"].decode(), inputs, output)
    return 0
