"""Spells out attention in plain layers, with the batch taken as 1 so that any axis may move."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from netspec.importers.common.algebra import Algebra, matmul_letters
from netspec.importers.common.arithmetic import Operand
from netspec.importers.common.arranging import Indexed
from netspec.importers.common.builder import Builder
from netspec.importers.common.layout import View, settle
from netspec.importers.common.steps import Array, Constant, Step, UnsupportedError
from netspec.importers.onnx.calls import Call
from netspec.importers.onnx.constants import rearrangement
from netspec.importers.onnx.tensors import EACH_VALUE, SIGNS
from netspec.ir.layers import LogSoftmax, Softmax
from netspec.ir.partition import MASKED

Given = Operand | Indexed | None
"""An Indexed has the whole shape of the tensor, wherever its batch axis is."""


class Speller:
    def __init__(self, builder: Builder, usual: Callable[[Call], Sequence[View]]) -> None:
        self._algebra, self._usual = Algebra(builder), usual
        self._tables: dict[str, Indexed] = {}

    def read(self, call: Call, inputs: Sequence[Given]) -> list[View | Indexed]:
        """`call` has the constants among its inputs, and None for each tensor."""
        self._algebra.anchor = next(x.step for x in inputs if isinstance(x, View | Indexed))
        made = self._spell(call, inputs)
        return [
            (x.shape[:1] == (1,) and x.shape[1:] and View.at(x.step, x.index[0])) or x for x in made
        ]

    def view(self, x: Indexed) -> View:
        if x.shape[:1] != (1,) or not x.shape[1:]:
            raise UnsupportedError("it reads a tensor that is cut up across the batch axis")
        return self._algebra.view(x._replace(index=x.index[0]))

    def _spell(self, call: Call, inputs: Sequence[Given]) -> list[Indexed]:
        algebra, operator = self._algebra, call.node.op_type

        def tensor(number: int) -> Indexed:
            return self._tensor(inputs[number], call.node.input[number])

        def usual(step: Step) -> Step:
            (view,) = self._usual(replace(call, inputs=[View.of(step), *call.inputs[1:]]))
            return settle(algebra.builder, view)

        if operator in SIGNS and call.opset >= 7:
            return [self._binary(call, inputs, tensor)]
        if operator == "Concat":
            parts = [*map(tensor, range(len(inputs)))]
            return [algebra.concatenate(parts, call.attributes["axis"] % len(parts[0].shape))]
        if operator != "MatMul" and any(isinstance(each, View | Indexed) for each in inputs[1:]):
            return self._as_usual(call, inputs)
        x = tensor(0)
        last, matrix = len(x.shape) - 1, call.inputs[1] if inputs[1:] else None
        if moves := _moves(call, x):
            return [x._replace(index=index) for index in moves]
        if operator in EACH_VALUE:
            x = algebra.compact(x)
            return [x._replace(step=usual(x.step))]
        if operator == "MatMul" and not (matrix and len(matrix.shape) == 2):
            y = tensor(1)
            return [algebra.product(x, y, matmul_letters(len(x.shape), len(y.shape)))]
        if operator in ("Softmax", "LogSoftmax"):
            axis = call.attributes.get("axis", -1 if call.opset >= 13 else 1) % len(x.shape)
            axes = [axis] if call.opset >= 13 else range(axis, last + 1)
            return [algebra.along(x, axes, Softmax() if operator == "Softmax" else LogSoftmax())]
        is_norm = operator == "LayerNormalization" and call.attributes.get("axis", -1) == -1
        if is_norm or operator in ("MatMul", "Gemm"):
            return [algebra.on_rows(x, [last], usual)]
        return self._as_usual(call, inputs)

    def _as_usual(self, call: Call, inputs: Sequence[Given]) -> list[Indexed]:
        views = [self.view(each) if isinstance(each, Indexed) else each for each in inputs]
        return [*map(_indexed, self._usual(replace(call, inputs=views)))]

    def _binary(
        self, call: Call, inputs: Sequence[Given], tensor: Callable[[int], Indexed]
    ) -> Indexed:
        """The operator's own rule knows biases and activations, so it comes first where it fits."""
        algebra, constant = self._algebra, call.inputs[0] or call.inputs[1]
        x = tensor(1 if call.inputs[0] else 0)

        def usual(*steps: Step) -> Step:
            views = iter(map(View.of, steps))
            row = [
                each._replace(shape=each.shape[-1:]) if each else next(views)
                for each in call.inputs
            ]
            return settle(algebra.builder, *self._usual(replace(call, inputs=[*row])))

        if constant and len(constant.shape) <= len(x.shape):
            if 1 < prod(constant.shape) == constant.shape[-1] == x.shape[-1]:
                return algebra.on_rows(x, [len(x.shape) - 1], usual)
        elif not constant and call.node.op_type == "Mul" and x.is_whole:
            y = tensor(1)
            if y.step.shape == x.step.shape and np.array_equal(x.index, y.index):
                return x._replace(step=usual(x.step, y.step))
        return algebra.binary(SIGNS[call.node.op_type], tensor(0), tensor(1))

    def _tensor(self, value: Given, name: str) -> Indexed:
        """ONNX does not say what is trained. All but single numbers and masks are taken to be."""
        if not isinstance(value, Constant):
            assert value
            return _indexed(value) if isinstance(value, View) else value
        if prod(value.shape) == 1 or value.load().min() <= MASKED:
            return self._algebra.fixed(value.load())
        if name not in self._tables:
            self._tables[name] = self._algebra.learned(value._replace(name=name), frozen=False)
        return self._tables[name]


def _indexed(view: View) -> Indexed:
    if view.integer:
        raise UnsupportedError("it moves integers across the batch axis")
    return Indexed(view.step, view.positions().reshape(1, *view.shape))


def _moves(call: Call, x: Indexed) -> list[Array]:
    """The index of each result, if the node only moves cells."""
    match call.node.op_type:
        case "Gather":
            return [x.index.take(call.constant(1).load(), call.attributes.get("axis", 0))]
        case "Expand":
            return [np.broadcast_to(x.index, np.broadcast_shapes(x.shape, call.numbers("", 1)))]
        case "Split":
            axis, count = call.attributes.get("axis", 0), len(call.node.output)
            call.attributes.require("num_outputs", count)
            sizes = call.numbers("split", 1, [-(-x.shape[axis] // count)] * count)
            return np.split(x.index, np.cumsum(sizes[:-1]), axis)
    move = rearrangement(call, x.shape)
    return [move(x.index)] if move else []
