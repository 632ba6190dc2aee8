"""Walks an ONNX graph, node by node."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper

from netspec.codegen.onnx.marks import Mark
from netspec.diagnostics import ModelError
from netspec.importers.common.arithmetic import Operand
from netspec.importers.common.arranging import Indexed
from netspec.importers.common.builder import MALFORMED, NO_LAYER, NO_SUCH_LAYER, Builder, Imported
from netspec.importers.common.ends import Cuts, Declared, foreign_results, open_inputs
from netspec.importers.common.foreign import Opaque
from netspec.importers.common.layout import View
from netspec.importers.common.rules import Rules
from netspec.importers.common.steps import ON_INTEGERS, Constant, UnsupportedError
from netspec.importers.onnx import tensors, weighted, windows
from netspec.importers.onnx.calls import Call, attributes_of
from netspec.importers.onnx.constants import fold
from netspec.importers.onnx.files import read_model
from netspec.importers.onnx.foreign import Inference, Value, read_by, sizes_of, subgraphs
from netspec.importers.onnx.idioms import contracted
from netspec.importers.onnx.marked import find_marks, mark_on, read_marked
from netspec.importers.onnx.modules import modules_of
from netspec.importers.onnx.spelling import Given, Speller
from netspec.ir.layers import Input

RULES = Rules(tensors.RULES | weighted.RULES | windows.RULES)

_UNUSED = "nodes that reach no output are left out"
_DOMAINS = ("", "ai.onnx")
_ONLY_MOVE = {
    *("Concat", "DepthToSpace", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice"),
    *("SpaceToDepth", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}
_CHANNELS_FIRST = ("Conv", "Pool", "Normalization", "LRN", "Depth")


def read_onnx(path: Path, input_shape: str | None = None, until: Sequence[str] = ()) -> Imported:
    try:
        return _Reader(path, until).read(input_shape)
    except MALFORMED as error:
        raise ModelError(f"{path} is not a well-formed ONNX model", notes=[repr(error)]) from error


class _Reader:
    def __init__(self, path: Path, until: Sequence[str]) -> None:
        self._path = path
        self._model, self._constants, types = read_model(path)
        self._values: dict[str, Value] = dict(self._constants)
        self._builder = Builder(str(path), cut=bool(until))
        self._cuts = Cuts(self._builder, until)
        self._inference = Inference(self._model, self._values, types)
        versions = [each.version for each in self._model.opset_import if each.domain in _DOMAINS]
        self._opset = max(versions, default=0)
        self._kernels: dict[str, object] = {}
        nodes = [*self._model.graph.node]
        self._needed = self._needed_by(nodes)
        self._speller: Speller | None = None
        computed = {each.name for each in self._model.graph.input} - self._constants.keys()
        for node in nodes:
            if node.op_type != "Shape" and not computed.isdisjoint(node.input):
                computed.update(node.output)
                if self._needed.isdisjoint(node.output):
                    self._builder.warn(_UNUSED, _name(node))
        self._multiplies_tensors = any(
            node.op_type == "MatMul" and computed.issuperset(node.input) for node in nodes
        )
        nodes = [node for node in nodes if not self._needed.isdisjoint(node.output)]
        self._marks, inner = find_marks(nodes)
        self._needed = self._needed_by(
            nodes := contracted(nodes, self._constants, path, {*inner, *self._marks})
        )
        wanted = self._needed - inner
        self._nodes = [n for n in nodes if inner.isdisjoint(n.output) and wanted & {*n.output}]

    def _needed_by(self, nodes: Sequence[Any]) -> set[str]:
        needed = {output.name for output in self._model.graph.output}
        for node in reversed(nodes):
            if not needed.isdisjoint(node.output):
                needed.update(read_by(node))
        return needed

    def read(self, input_shape: str | None) -> Imported:
        self._read_inputs(input_shape)
        if self._multiplies_tensors and self._inference.batch == 1:
            self._speller = Speller(
                self._builder, lambda call: RULES.apply(call.node.op_type, call, False)
            )
        for node in self._nodes:
            mark = self._marks.get(node.output[0])
            name = mark.name if mark else _name(node)
            self._builder.modules = () if mark else modules_of(node)
            with self._builder.node(name, node.op_type):
                if mark:
                    self._values[node.output[0]] = self._read_marked(mark)
                else:
                    self._read_node(node)
            if any(each in self._needed and each not in self._values for each in node.output):
                self._read_foreign(node)
            self._cuts.note(name, map(self._values.get, node.output))
            for each in node.output:
                self._cuts.alias(each, [self._values.get(each)])
        self._builder.modules = ()
        ends = self._cuts.ends([*self._results()], channels_first=True)
        imported = self._builder.finish(self._path.stem, ends)
        files = {each.file for each in self._constants.values() if each.file}
        return imported._replace(files=tuple(files))

    def _read_inputs(self, given: str | None) -> None:
        # Old files list their weights among the inputs.
        inputs = [each for each in self._model.graph.input if each.name not in self._constants]
        for each in inputs:
            if each.name not in self._needed:
                self._builder.warn(_UNUSED, each.name)
        inputs = [each for each in inputs if each.name in self._needed]
        if not inputs:
            raise ModelError(f"{self._path} has no input")
        declared = []
        for each in inputs:
            batch, *sizes = sizes_of(each) or [None]
            if sizes_of(each) and not sizes:
                raise ModelError(
                    f"the input `{each.name}` of {self._path} has no batch axis",
                    help="if it is a weight, export the model with its parameters",
                )
            first = len(sizes) != 1 and (
                bool(mark_on(each)) or self._has_channels_first(each.name, len(sizes) + 1)
            )
            declared.append(Declared(each.name, sizes, first, self._dtype(each)))
            self._inference.batch = batch or self._inference.batch
        for each, view in zip(inputs, open_inputs(self._builder, declared, given), strict=True):
            self._values[each.name] = view
            stated = mark.layer() if (mark := mark_on(each)) else None
            if isinstance(stated, Input) and stated.shape[-1] == view.step.shape[-1]:
                view.step.layer = stated.model_copy(update={"shape": view.step.shape})
        if not self._builder.own_sizes:
            graph = self._model.graph
            self._inference.stated = {
                each.name: each for each in (*graph.value_info, *graph.output)
            }

    def _dtype(self, value: Any) -> str:
        try:
            return helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name
        except KeyError:
            raise ModelError(f"the input `{value.name}` of {self._path} is no tensor") from None

    def _has_channels_first(self, name: str, rank: int) -> bool:
        """ONNX does not say, but the first operator that cares about axes tells."""
        reached = {name}
        for node in self._nodes:
            if node.op_type == "Shape" or reached.isdisjoint(node.input):
                continue
            if node.op_type == "Transpose":
                return not any(each.ints[:2] == [0, rank - 1] for each in node.attribute)
            if node.op_type in ("MatMul", "LayerNormalization"):
                return False
            if any(word in node.op_type for word in _CHANNELS_FIRST):
                return True
            if node.op_type in ("Flatten", "Reshape", "Unsqueeze"):
                return rank > 3
            reached.update(node.output)
        return True

    def _read_node(self, node: Any) -> None:
        """It leaves its results out if it reads what no layer can."""
        given = [self._value(name) if name else None for name in node.input]
        constant = all(isinstance(each, Constant | None) for each in given)
        if node.op_type in ("Shape", "Size"):
            if (shape := self._inference.shape(node.input[0])) is None:
                return
            given, constant = [Constant.of(np.broadcast_to(False, shape))], True
        if (
            node.domain not in _DOMAINS
            or subgraphs(node)
            or not (constant or node.op_type in RULES)
        ):
            raise UnsupportedError(NO_SUCH_LAYER)
        inputs = [each for each in given if not isinstance(each, Opaque)]
        if len(inputs) < len(given):
            return
        attributes, batch = attributes_of(node, self._path), self._inference.batch
        operands = [None if isinstance(each, Indexed) else each for each in inputs]
        call = Call(self._builder, node, attributes, operands, self._opset, batch, self._kernels)
        results: list[Operand | Indexed]
        if constant:
            results = [*fold(call, lambda: self._inference.results(node))]
            self._inference.makers |= dict.fromkeys(node.output, node)
        else:
            integer = any(isinstance(each, View) and each.integer for each in inputs)
            moves = node.op_type in _ONLY_MOVE
            if integer and not moves and node.op_type != "Cast":
                raise UnsupportedError(ON_INTEGERS)
            results = [*self._layers(call, inputs, integer and moves)]
        attributes.finish()
        for name in self._needed.intersection(node.output[len(results) :]):
            raise UnsupportedError(f"netspec cannot give its output `{name}`")
        self._values.update(zip(node.output, results, strict=False))
        if not constant:
            stored = zip(node.input, inputs, strict=True)
            self._builder.counted.update(
                each.name or name for name, each in stored if isinstance(each, Constant)
            )

    def _layers(
        self, call: Call, inputs: Sequence[Given], integer: bool
    ) -> Sequence[View | Indexed]:
        if not any(isinstance(each, Indexed) for each in inputs):
            with suppress(*NO_LAYER if self._speller else ()):
                return RULES.apply(call.node.op_type, call, integer)
        assert self._speller
        constants = [each if isinstance(each, Constant) else None for each in inputs]
        return self._speller.read(replace(call, inputs=[*constants]), inputs)

    def _read_foreign(self, node: Any) -> None:
        results = self._inference.results(node)
        cost, given = self._inference.cost(node, results), map(self._values.get, read_by(node))
        reads = [Opaque(x.step, x.shape) if isinstance(x, Indexed) else x for x in given]
        values = foreign_results(
            self._builder, node.op_type, reads, results, cost, self._inference.batch
        )
        self._values.update(zip(node.output, values, strict=False))

    def _read_marked(self, mark: Mark) -> View:
        values = [*map(self._value, mark.inputs)]
        if any(isinstance(each, Opaque | Indexed) for each in values):
            raise UnsupportedError("it reads a foreign result")
        views = [each for each in values if isinstance(each, View)]
        return read_marked(self._builder, mark, views, self._constants)

    def _value(self, name: str) -> Value:
        if name not in self._values:
            raise UnsupportedError(f"no earlier node gives `{name}`")
        return self._values[name]

    def _results(self) -> Iterator[tuple[str, View | Opaque]]:
        for output in self._model.graph.output:
            with self._builder.node(output.name, "output"):
                if isinstance(value := self._value(output.name), Constant):
                    raise UnsupportedError("it does not depend on any input")
                if isinstance(value, Indexed):
                    assert self._speller
                    value = self._speller.view(value)
                yield output.name, value


def _name(node: Any) -> str:
    return str(node.name or next(iter(node.output), node.op_type))
