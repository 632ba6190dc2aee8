"""Stored tensors, and arithmetic on whole tensors."""

from netspec.codegen.keras.emitters.table import emits
from netspec.codegen.python import Call, call, unless
from netspec.ir import layers
from netspec.ir.shapes import Shape


@emits(layers.LearnedTable, layers.ConstantTable)
def _table(layer: layers.Table, shape: Shape) -> Call:
    learned = unless(True, isinstance(layer, layers.Trainable))
    return call("Table", layer.shape, start=unless(0, layer.init), learned=learned)


@emits(layers.Lookup)
def _lookup(layer: layers.Lookup, shape: Shape) -> Call:
    return call("Lookup", layer.shape)


@emits(layers.MatMul)
def _matmul(layer: layers.MatMul, *shapes: Shape) -> Call:
    return call("MatrixProduct")


@emits(layers.Power)
def _power(layer: layers.Power, shape: Shape) -> Call:
    return call("Power", layer.exponent)


@emits(layers.L2Norm)
def _l2_norm(layer: layers.L2Norm, shape: Shape) -> Call:
    return call("L2Norm", epsilon=layer.epsilon)
