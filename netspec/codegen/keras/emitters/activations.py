"""Activations."""

from netspec.codegen.keras.emitters.table import emits
from netspec.codegen.python import Call, Name, call
from netspec.ir import layers
from netspec.ir.shapes import Shape

FUNCTIONS: dict[type[layers.Layer], str | Name] = {
    layers.Relu: "relu",
    layers.Relu6: "relu6",
    layers.Elu: "elu",
    layers.Selu: "selu",
    layers.Gelu: "gelu",
    layers.GeluTanh: Name("gelu_tanh"),
    layers.Silu: "silu",
    layers.HardSilu: "hard_silu",
    layers.HardSigmoid: "hard_sigmoid",
    layers.Mish: "mish",
    layers.Sigmoid: "sigmoid",
    layers.Tanh: "tanh",
    layers.ScaledTanh: Name("scaled_tanh"),
    layers.Softmax: "softmax",
    layers.LogSoftmax: "log_softmax",
    layers.Exp: "exponential",
    layers.Linear: "linear",
}
"""Those that take no argument, as values of Keras's `activation`."""


@emits(*FUNCTIONS)
def _function(layer: layers.Layer, shape: Shape) -> Call:
    return call("layers.Activation", FUNCTIONS[type(layer)])


@emits(layers.LeakyRelu)
def _leaky_relu(layer: layers.LeakyRelu, shape: Shape) -> Call:
    return call("layers.LeakyReLU" if 0 <= layer.slope <= 1 else "TwoSlopes", layer.slope)


@emits(layers.Prelu)
def _prelu(layer: layers.Prelu, shape: Shape) -> Call:
    return call("layers.PReLU", shared_axes=[*range(1, len(shape))] or None)
