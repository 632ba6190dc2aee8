"""For each layer of the language, the operators that compute it.

An emitter receives a stage of `passes.lowering` and its `Site`, and gives the name of the result.
It states what it `Needs` of its inputs' layout, and never moves their channels itself.
"""

from netspec.codegen.onnx.emitters import (  # noqa: F401
    activations,
    attention,
    pointwise,
    reshaping,
    tensors,
    windows,
)
from netspec.codegen.onnx.emitters.table import EMITTERS, Emitter
from netspec.diagnostics import NetspecError
from netspec.ir.layers import Layer
from netspec.passes.lowering import Abilities

ONNX = Abilities(pads=lambda layer, shape: True, fuses=lambda layer, activation: False)


def emitter_of(layer: Layer) -> Emitter:
    if type(layer) not in EMITTERS:
        raise NetspecError(f"`{layer.kind}` has no ONNX emitter")
    return EMITTERS[type(layer)]
