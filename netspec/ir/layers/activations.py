"""Activations. Each `Activation` is both a layer and a value of `act=`."""

from collections.abc import Sequence
from math import inf

from netspec.ir.layers.arguments import Number
from netspec.ir.layers.base import Activation, Layer, Trainable
from netspec.ir.layers.meanings import (
    FLAGS,
    LOG_PROBABILITIES,
    PROBABILITIES,
    VALUES,
    Meaning,
)
from netspec.ir.layers.traits import PASSES_CHANNELS, Trait
from netspec.ir.layers.weights import Weight, by_channel
from netspec.ir.shapes import Shape


class Relu(Activation):
    """max(x, 0)."""

    kind = "relu"
    bounds = (0, inf)
    traits = Trait.PASSES_FACTORS | Trait.FAST_BFLOAT16


class Relu6(Activation):
    """min(max(x, 0), 6)."""

    kind = "relu6"
    bounds = (0, 6)
    traits = Trait.FAST_BFLOAT16


class LeakyRelu(Activation):
    """x above 0, and slope·x below."""

    kind = "leaky_relu"
    traits = Trait.PASSES_FACTORS
    keras = "`LeakyReLU` defaults to a slope of 0.3, and its activation function to 0.2."

    slope: Number = 0.01


class Elu(Activation):
    """x above 0, and exp(x) − 1 below."""

    kind = "elu"
    bounds = (-1, inf)


class Gelu(Activation):
    """x·Φ(x), with the exact normal distribution function."""

    kind = "gelu"


class Silu(Activation):
    """x·sigmoid(x), also called swish."""

    kind = "silu"


class HardSilu(Activation):
    """x·relu6(x + 3)/6, also called hard swish."""

    kind = "hard_silu"


class HardSigmoid(Activation):
    """relu6(x + 3)/6."""

    kind = "hard_sigmoid"
    bounds = (0, 1)


class Mish(Activation):
    """x·tanh(log(1 + exp(x)))."""

    kind = "mish"


class Sigmoid(Activation):
    """1/(1 + exp(−x))."""

    kind = "sigmoid"
    bounds = (0, 1)

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return FLAGS


class Tanh(Activation):
    """The hyperbolic tangent."""

    kind = "tanh"
    bounds = (-1, 1)


class ScaledTanh(Activation):
    """LeNet-5's squashing function, 1.7159·tanh(2x/3)."""

    kind = "scaled_tanh"
    bounds = (-1.7159, 1.7159)


class Softmax(Activation):
    """Probabilities over the last axis: exp(x)/Σexp(x)."""

    kind = "softmax"
    bounds = (0, 1)
    traits = Trait.FAST_BFLOAT16

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return PROBABILITIES


class Linear(Activation):
    """The identity. A fully connected layer is `dense`."""

    kind = "linear"
    traits = Trait.VIEW | PASSES_CHANNELS


class Selu(Activation):
    """1.0507·x above 0, and 1.7581·(exp(x) − 1) below."""

    kind = "selu"


class GeluTanh(Activation):
    """The tanh form of `gelu`: x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2."""

    kind = "gelu_tanh"


class Prelu(Trainable):
    """x above 0, and below it x times a learned slope for each channel, which starts at 0."""

    kind = "prelu"
    family = "activation"
    keras = "`PReLU` defaults to one slope for each element."

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return (by_channel("slope", shape[-1]),)


class LogSoftmax(Layer):
    """The logarithm of `softmax`. It is a layer only, and no value of `act=`."""

    kind = "log_softmax"
    family = "activation"

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return LOG_PROBABILITIES


class Power(Layer):
    """x to the power of `exponent`. It is a layer only, and no value of `act=`.

    To divide by a tensor, multiply by its `power(-1)`.
    """

    kind = "power"
    family = "activation"

    exponent: Number


class Exp(Layer):
    """e to the power of x. It is a layer only, and no value of `act=`."""

    kind = "exp"
    family = "activation"
    bounds = (0, inf)

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return PROBABILITIES if inputs[0].kind == "log_probabilities" else VALUES
