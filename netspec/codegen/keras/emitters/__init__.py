"""For each layer of the language, the call that makes its Keras layer.

An emitter receives a stage of `passes.lowering`, and the shapes of its inputs. A name without a
dot is a definition in `custom/`.
"""

from netspec.codegen.keras.emitters import attention, pointwise, reshaping, tensors, windows  # noqa: F401
from netspec.codegen.keras.emitters.activations import FUNCTIONS
from netspec.codegen.keras.emitters.table import EMITTERS
from netspec.codegen.python import Call, unless
from netspec.diagnostics import NetspecError
from netspec.ir.layers import Activation, Deconv, Layer, Trainable
from netspec.ir.shapes import Shape
from netspec.passes.lowering import Abilities, Stage


def emit(stage: Stage) -> Call:
    layer = stage.layer
    if type(layer) not in EMITTERS:
        raise NetspecError(f"`{layer.kind}` has no Keras emitter")
    emitter, ending = EMITTERS[type(layer)], layer.ending
    made = emitter.function(layer, *stage.shapes)
    if isinstance(layer, Trainable):
        made = made.given(trainable=unless(True, not layer.frozen))
    if not emitter.takes_activation:
        return made
    return made.given(activation=unless(None, ending and FUNCTIONS[type(ending)]))


def _pads(layer: Layer, shape: Shape) -> bool:
    if isinstance(layer, Deconv) and not windows.is_stock_deconv(layer, shape):
        return False
    pad = vars(layer)["pad"]
    return pad == "same" or (pad == "causal" and windows.is_stock_conv(layer, shape))


def _fuses(layer: Layer, activation: Activation) -> bool:
    emitter = EMITTERS.get(type(layer))
    return bool(emitter and emitter.takes_activation and type(activation) in FUNCTIONS)


KERAS = Abilities(_pads, _fuses)
