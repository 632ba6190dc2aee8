"""Forms of layers that suit TensorFlow's CPU kernels. Each takes the stock layer and its input."""

from math import prod
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers, ops

from netspec.ir.graph import Node
from netspec.ir.layers import Lrn, Subsample
from netspec.ir.shapes import Shape
from netspec.training.engines import Tensor
from netspec.training.fast_layers.batch_norm import fused_batch_norm
from netspec.training.fast_layers.variant import Variant

# The kernels work on this many channels at once, and waste the lanes that are left over.
_LANES = 16
# A band matrix grows with the square of the channels.
_WIDEST_BAND = 512


def variant_of(layer: Any, node: Node, shape: Shape) -> Variant | None:
    """For a layer of `node`, whose input has `shape`."""
    is_bfloat16 = layer.compute_dtype == "bfloat16"
    match layer:
        case layers.BatchNormalization(synchronized=False):
            return Variant(layer, fused_batch_norm)
        case layers.Conv1D(padding="causal"):
            return None
        case layers.Conv1D() | layers.Conv2D() | layers.Conv3D() if layer.groups > 1:
            return Variant(layer, split_groups)
        case layers.Conv2D() if _covers(layer, shape):
            return Variant(layer, covering_as_dense)
        case layers.DepthwiseConv2D(kernel_size=(3, 3), strides=(1, 1), depth_multiplier=1):
            return None
        case layers.DepthwiseConv1D() | layers.DepthwiseConv2D() if is_bfloat16:
            return Variant(layer, depthwise_in_float32)
    if isinstance(node.layer, Lrn) and shape[-1] <= _WIDEST_BAND:
        return Variant(layer, response_norm_as_product)
    is_narrow = isinstance(node.layer, Subsample) and len(shape) == 3 and shape[-1] < _LANES
    return Variant(layer, subsample_as_product) if is_narrow else None


def split_groups(layer: Any, x: Tensor, training: bool) -> Tensor:
    """Plain convolutions side by side, where Keras would call XLA's slow grouped one.

    Narrow groups are bundled: they share a convolution whose kernel is zero between them.
    """
    *size, reads, filters = layer.kernel.shape
    groups, writes = layer.groups, filters // layer.groups
    fitting = range(1, max(1, _LANES // min(reads, writes)) + 1)
    bundle = max(count for count in fitting if groups % count == 0)
    parts, kernel = groups // bundle, ops.convert_to_tensor(layer.kernel)
    if bundle > 1:
        blocks = np.tile(np.kron(np.eye(bundle), np.ones((reads, writes))), parts)
        kernel = tf.concat([kernel] * bundle, len(size)) * tf.constant(blocks, kernel.dtype)
    pairs = zip(tf.split(x, parts, -1), tf.split(kernel, parts, -1), strict=True)
    return _finish(layer, tf.concat([layer.convolution_op(*pair) for pair in pairs], -1))


def covering_as_dense(layer: Any, x: Tensor, training: bool) -> Tensor:
    """A kernel as large as its input has one position, so it is a matrix product."""
    if not _covers(layer, x.shape[1:]):  # a shared layer may meet other sizes too
        return layer.call(x)
    cells = prod(x.shape[1:])
    y = tf.reshape(x, (-1, cells)) @ ops.reshape(layer.kernel, (cells, -1))
    return tf.reshape(_finish(layer, y), (-1, 1, 1, layer.filters))


def depthwise_in_float32(layer: Any, x: Tensor, training: bool) -> Tensor:
    """Only the plain 3x3 has fast gradients in bfloat16."""
    wide = (ops.cast(each, "float32") for each in (x, layer.kernel))
    y = ops.depthwise_conv(*wide, layer.strides, layer.padding, dilation_rate=layer.dilation_rate)
    return _finish(layer, ops.cast(y, x.dtype))


def subsample_as_product(layer: Any, x: Tensor, training: bool) -> Tensor:
    """Adds whole rows, and leaves the columns and the coefficients to a matrix product."""
    high, wide = np.broadcast_to(layer.pool_size, 2).tolist()
    rows, columns, channels = x.shape[1] // high, x.shape[2] // wide, x.shape[3]
    if x.shape[1:3] != (rows * high, columns * wide):
        x = x[:, : rows * high, : columns * wide]
    bands = tf.reshape(x, (-1, high, columns * wide * channels))
    windows = tf.reshape(tf.add_n(tf.unstack(bands, axis=1)), (-1, wide * channels))
    weights = tf.concat([tf.linalg.diag(layer.coefficient / (high * wide))] * wide, 0)
    y = tf.nn.bias_add(windows @ weights, layer.bias)
    return layer.activation(tf.reshape(y, (-1, rows, columns, channels)))


def response_norm_as_product(layer: Any, x: Tensor, training: bool) -> Tensor:
    """A band matrix sums the neighbours. Slices of the last axis are slow, and so is `pow`."""
    channels = x.shape[-1]
    offsets = np.subtract.outer(np.arange(channels), np.arange(channels))
    band = (-((layer.size - 1) // 2) <= offsets) & (offsets <= layer.size // 2)
    means = tf.reshape(tf.square(x), (-1, channels)) @ tf.constant(band / layer.size, x.dtype)
    factors = tf.exp(-layer.beta * tf.math.log(layer.k + layer.alpha * means))
    return x * tf.reshape(factors, tf.shape(x))


def _covers(layer: Any, shape: Shape) -> bool:
    return (layer.padding, layer.kernel_size) == ("valid", tuple(shape[:-1]))


def _finish(layer: Any, y: Tensor) -> Tensor:
    return layer.activation(ops.add(y, layer.bias) if layer.use_bias else y)
