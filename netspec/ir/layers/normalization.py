"""Layers that normalise, scale or drop values and keep the shape."""

from collections.abc import Sequence
from itertools import compress

from netspec.diagnostics import counted
from netspec.ir.layers.arguments import (
    LINEAR,
    Act,
    Count,
    Flag,
    NonNegative,
    Number,
    Numbers,
    Positive,
    Share,
)
from netspec.ir.layers.base import Field, Layer, Trainable
from netspec.ir.layers.formula import Figure, times
from netspec.ir.layers.meanings import (
    LOGITS,
    Meaning,
)
from netspec.ir.layers.traits import Trait
from netspec.ir.layers.weights import Weight, bias, by_channel
from netspec.ir.shapes import Shape, ShapeError, check_groups, spatial
from netspec.ir.values import spell


class ChannelAffine(Trainable):
    """A layer that ends with a learned scale and offset for each channel."""

    family = "normalization"

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        both = by_channel("gamma", shape[-1], "scales"), by_channel("beta", shape[-1], "shifts")
        return tuple(compress(both, (vars(self)["scale"], vars(self)["center"])))

    def weight_arithmetic(self, trained: Sequence[Weight]) -> Figure:
        return times(len(trained), trained[0].size)


def _statistics(shape: Shape) -> tuple[Weight, ...]:
    return tuple(by_channel(name, shape[-1], trained=False) for name in ("mean", "variance"))


class BatchNorm(ChannelAffine):
    """Normalises each channel over the batch, then applies a learned scale and offset.

    The running mean and variance are `frozen`. `momentum` is the share of them that a step keeps.
    """

    kind = "batchnorm"
    traits = Trait.FAST_BFLOAT16
    keras = "`BatchNormalization` defaults to epsilon 1e-3 and momentum 0.99."

    act: Act = LINEAR
    epsilon: Positive = 1e-5
    momentum: Share = 0.9
    scale: Flag = True
    center: Flag = True

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return (*super().weights(shape), *_statistics(shape))

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return LOGITS if self.learns(shape) else inputs[0].transformed()


class LayerNorm(ChannelAffine):
    """Normalises over the last axis, then applies a learned scale and offset for each channel.

    `scale=false` and `center=false` leave out the one and the other.
    """

    kind = "layernorm"
    keras = "`LayerNormalization` defaults to epsilon 1e-3."

    act: Act = LINEAR
    epsilon: Positive = 1e-5
    scale: Flag = True
    center: Flag = True


class GroupNorm(ChannelAffine):
    """Normalises each of `groups` groups of channels over all positions of one example.

    It then applies a learned scale and offset for each channel, as `layernorm` does.
    """

    kind = "groupnorm"
    keras = "`GroupNormalization` defaults to 32 groups and epsilon 1e-3."

    groups: Count
    act: Act = LINEAR
    epsilon: Positive = 1e-5
    scale: Flag = True
    center: Flag = True

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        check_groups(shape[-1], "channels", self.groups)
        return shape

    def field(self, field: Field, shape: Shape, output: Shape) -> Field | None:
        return None


class Lrn(Layer):
    """Local response normalisation: x / (k + alpha/size · Σx²)^beta, over `size` channels.

    The window runs from (size − 1) // 2 channels before to size // 2 after, as in ONNX.
    """

    kind = "lrn"
    family = "normalization"
    traits = Trait.FAST_BFLOAT16
    keras = "Keras has none; `tf.nn.lrn` does not divide alpha by the size."

    size: Count = 5
    alpha: NonNegative = 1e-4
    beta: Number = 0.75
    k: Positive = 1


class Grn(Trainable):
    """ConvNeXt V2's global response normalisation: x + gamma·x·n + beta.

    n is the Euclidean norm of a map, divided by `epsilon` plus the mean of the norms of all maps.
    gamma and beta are learned for each channel, and start at 0.
    """

    kind = "grn"
    family = "normalization"

    epsilon: Positive = 1e-6

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        spatial(shape, self.kind)
        return shape

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return by_channel("gamma", shape[-1]), by_channel("beta", shape[-1], "shifts")

    def field(self, field: Field, shape: Shape, output: Shape) -> Field | None:
        return None


class L2Norm(Layer):
    """Divides the channels of each position by their Euclidean norm, or by `epsilon` if larger."""

    kind = "l2norm"
    family = "normalization"

    epsilon: Positive = 1e-12


class Rescale(Layer):
    """x·factor + offset, both fixed. Each is a number, or a list with one for each channel."""

    kind = "rescale"
    family = "normalization"

    factor: Numbers
    offset: Numbers = 0

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        for name, value in (("factor", self.factor), ("offset", self.offset)):
            if isinstance(value, tuple) and len(value) != shape[-1]:
                raise ShapeError(
                    f"`{name}` has {counted(len(value), 'number')}"
                    f" for {counted(shape[-1], 'channel')}"
                )
        return shape

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        factors, offsets = (
            set(each) if isinstance(each, tuple) else {each} for each in (self.factor, self.offset)
        )
        if len(factors) == 1 and offsets == {0}:
            return inputs[0].scaled(*factors)
        return inputs[0].transformed()

    def spell_argument(self, name: str) -> str:
        value = getattr(self, name)
        return spell(list(value) if isinstance(value, tuple) else value)


class Scale(ChannelAffine):
    """One learned factor for each channel, starting at `init`; `bias=true` adds an offset.

    With `per_channel=false`, one factor and one offset serve all channels.
    """

    kind = "scale"

    init: Number = 1
    bias: Flag = False
    per_channel: Flag = True

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        own = (by_channel("factor", shape[-1], "scales"), *bias(shape[-1], self.bias))
        return own if self.per_channel else tuple(each._replace(shape=(), axes=()) for each in own)


class Standardize(Layer):
    """(x − mean)/√variance for each channel, with stored statistics that training leaves alone.

    They start at 0 and 1, and a weights file sets them: Keras's EfficientNet begins this way.
    For numbers that the spec itself states, use `rescale`.
    """

    kind = "standardize"
    family = "normalization"
    keras = "It is `Normalization`, whose count of examples is one more `frozen` number."

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return (*_statistics(shape), Weight("count", (), (), trained=False))

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return inputs[0].transformed()


class Dropout(Layer):
    """In training, zeroes each value with probability `rate` and scales up the rest."""

    kind = "dropout"
    family = "dropout"
    traits = Trait.TRAINING_ONLY | Trait.FAST_BFLOAT16

    rate: Share


class SpatialDropout(Layer):
    """Like `dropout`, but it drops whole maps."""

    kind = "spatial_dropout"
    family = "dropout"
    traits = Trait.TRAINING_ONLY

    rate: Share

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        spatial(shape, self.kind)
        return shape


class DropPath(Layer):
    """Stochastic depth: like `dropout`, but it drops the whole tensor of an example."""

    kind = "droppath"
    family = "dropout"
    traits = Trait.TRAINING_ONLY

    rate: Share
