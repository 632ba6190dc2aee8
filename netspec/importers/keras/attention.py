"""The layers that netspec adds for attention, and for spelling it out."""

from netspec.importers.common.layout import View
from netspec.importers.common.rules import Rules
from netspec.importers.keras.calls import Call
from netspec.importers.keras.training import kernel_arguments
from netspec.ir import layers
from netspec.ir.layers.base import GLOROT

RULES = Rules[Call]()


@RULES.reads("netspec>WindowAttention")
def _attention(call: Call) -> View:
    config = call.config
    names = ("heads", "key_size", "value_size", "units", "window", "shift", "dilation")
    given = {name: config[name] for name in (*names, "relative", "scale", "qkv_bias", "dropout")}
    layer = layers.Attention(
        **{name: value for name, value in given.items() if value is not None},
        project=bool(given["units"]),
        bias=config["use_bias"],
        init=kernel_arguments(call, "kernel", (), False).get("init", GLOROT),
    )
    return call.weighted(layer.canonical(call.x.shape), others=call.views[1:])


@RULES.reads("netspec>Positions")
def _positions(call: Call) -> View:
    return call.weighted(layers.Positions())


@RULES.reads("netspec>ClassToken")
def _class_token(call: Call) -> View:
    return call.weighted(layers.ClassToken(count=call.config.get("count", 1)), axis=-1)


@RULES.reads("netspec>Table")
def _table(call: Call) -> View:
    kind = layers.LearnedTable if call.config.get("learned", True) else layers.ConstantTable
    return call.weighted(kind(shape=call.config["size"], init=call.config.get("start", 0)), axis=-1)


@RULES.reads("netspec>Lookup")
def _lookup(call: Call) -> View:
    return call.weighted(layers.Lookup(shape=call.config["size"]), axis=-1)


@RULES.reads("netspec>MatrixProduct")
def _matmul(call: Call) -> View:
    return call.weighted(layers.MatMul(), axis=-1, others=call.views[1:])
