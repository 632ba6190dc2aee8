"""For each layer of the language, the call that makes its PyTorch module.

An emitter receives a stage of `passes.lowering`, and the shapes of its inputs, channels last.
The module takes and gives tensors with the channels first. A name without a dot is a definition
in `custom/`.
"""

from netspec.codegen.python import Call, call
from netspec.codegen.torch.emitters import (  # noqa: F401
    attention,
    pointwise,
    reshaping,
    tensors,
    training,
    windows,
)
from netspec.codegen.torch.emitters.table import EMITTERS, Formula
from netspec.diagnostics import NetspecError
from netspec.passes.lowering import Abilities, Stage

TORCH = Abilities(windows.pads, lambda layer, activation: False)


def emit(stage: Stage) -> Call | Formula:
    if type(stage.layer) not in EMITTERS:
        raise NetspecError(f"`{stage.layer.kind}` has no PyTorch emitter")
    made = EMITTERS[type(stage.layer)](stage.layer, *stage.shapes)
    return call("frozen", made) if stage.layer.is_frozen else made
