"""Stored tensors, and arithmetic on whole tensors."""

from math import prod

from onnx import TensorProto

from netspec.codegen.onnx.emitters.table import emits
from netspec.codegen.onnx.layout import Needs
from netspec.codegen.onnx.program import floats, integers
from netspec.codegen.onnx.site import Site
from netspec.ir import layers


@emits(layers.LearnedTable, layers.ConstantTable, needs=Needs.LAST)
def _table(layer: layers.Table, site: Site) -> str:
    site.marked = True
    sizes = site.op("Concat", site.op("Shape", site.x, end=1), integers(layer.shape), axis=0)
    return site.op("Expand", site.weight("table", ("positions", "outputs")), sizes)


@emits(layers.Lookup, needs=Needs.LAST)
def _lookup(layer: layers.Lookup, site: Site) -> str:
    site.marked, count = True, prod(site.shape[:-1])
    row = site.reshape(site.x, (count, site.shape[-1]))
    indices = site.op("Cast", site.op("Round", site.weight("indices")), to=TensorProto.INT64)
    return site.op("Gather", row, site.op("Mod", indices, integers([count])), axis=1)


@emits(layers.MatMul, needs=Needs.LAST)
def _matmul(layer: layers.MatMul, site: Site) -> str:
    site.marked = True
    return site.op("MatMul", *(each.name for each in site.inputs))


@emits(layers.Power, needs=Needs.NOTHING)
def _power(layer: layers.Power, site: Site) -> str:
    site.marked = True
    return site.op("Pow", site.x, floats(layer.exponent))


@emits(layers.Exp, needs=Needs.NOTHING)
def _exp(layer: layers.Exp, site: Site) -> str:
    site.marked = True
    return site.op("Exp", site.x)


@emits(layers.L2Norm, needs=Needs.CHANNELS)
def _l2_norm(layer: layers.L2Norm, site: Site) -> str:
    site.marked = True
    norms = site.op("ReduceL2", site.x, integers([site.axis]))
    return site.op("Div", site.x, site.op("Max", norms, floats(layer.epsilon)))
