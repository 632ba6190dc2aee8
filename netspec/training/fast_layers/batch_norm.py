"""Batch norm for TensorFlow's CPU kernels, in a few passes where the stock layer makes thirty."""

from math import prod
from typing import Any

import tensorflow as tf

from netspec.training.engines import Tensor

# oneDNN's kernel is several times slower unless the channels are a multiple of these.
_LANES = {"float32": 8, "bfloat16": 16}
_MOST_POSITIONS_A_ROW = 64

Normalised = tuple[Tensor, Tensor, Tensor]
"""The result, and the mean and variance that it is from."""


def fused_batch_norm(layer: Any, x: Tensor, training: bool) -> Tensor:
    channels, updates = x.shape[-1], bool(training and layer.trainable)
    if channels % _LANES["bfloat16"]:
        x = tf.cast(x, "float32")
    normalise = _in_wide_rows if channels % _LANES["float32"] else _in_one_kernel
    scale = tf.convert_to_tensor(layer.gamma) if layer.scale else tf.ones(channels)
    offset = tf.convert_to_tensor(layer.beta) if layer.center else tf.zeros(channels)
    y, mean, variance = normalise(layer, x, scale, offset, updates)
    if updates:
        for moving, new in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(moving * layer.momentum + new * (1 - layer.momentum))
    return tf.cast(tf.reshape(y, tf.shape(x)), layer.compute_dtype)


def _in_one_kernel(
    layer: Any, x: Tensor, scale: Tensor, offset: Tensor, updates: bool
) -> Normalised:
    y, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x if len(x.shape) == 4 else tf.reshape(x, (-1, 1, 1, x.shape[-1])),
        scale=scale,
        offset=offset,
        mean=[] if updates else layer.moving_mean,
        variance=[] if updates else layer.moving_variance,
        epsilon=layer.epsilon,
        is_training=updates,
    )
    # The kernel reports the sample's variance, and Keras keeps the population's.
    return y, mean, variance * (1 - 1 / _cells(x))


def _in_wide_rows(
    layer: Any, x: Tensor, scale: Tensor, offset: Tensor, updates: bool
) -> Normalised:
    """Many positions side by side fill the lanes that a few channels would leave empty."""
    positions, channels, cells = prod(x.shape[1:-1]), x.shape[-1], _cells(x)
    width = max(n for n in range(1, _MOST_POSITIONS_A_ROW + 1) if positions % n == 0)
    rows = tf.reshape(x, (-1, width * channels))

    def total(values: Tensor) -> Tensor:
        return tf.reduce_sum(tf.reshape(tf.reduce_sum(values, 0), (width, channels)), 0)

    def plus(values: Tensor, by_channel: Tensor) -> Tensor:
        return tf.nn.bias_add(values, tf.tile(by_channel, [width]))

    def times(values: Tensor, by_channel: Tensor) -> Tensor:
        return values * tf.tile(by_channel, [width])

    mean = total(rows) / cells if updates else tf.convert_to_tensor(layer.moving_mean)
    centred = plus(rows, -mean)
    variance = total(tf.square(centred)) / cells if updates else layer.moving_variance
    inverse = tf.math.rsqrt(variance + layer.epsilon)
    y = plus(times(centred, inverse * scale), offset)
    if not updates:
        return y, mean, variance

    def gradients(above: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The chain rule with its terms gathered, which takes fewer passes."""
        of_offset, of_scale = total(above), total(above * centred) * inverse
        rest = plus(above - times(centred, of_scale * inverse / cells), -of_offset / cells)
        return times(rest, inverse * scale), of_scale, of_offset

    return tf.custom_gradient(lambda *_: (y, gradients))(rows, scale, offset), mean, variance


def _cells(x: Tensor) -> Tensor:
    """For each channel."""
    return tf.cast(tf.size(x, tf.int64) // x.shape[-1], "float32")
