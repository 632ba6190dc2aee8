"""For each operator of LiteRT, the TensorFlow that the converter turns into just that."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from netspec.inference.export.tflite_constants import Array, Constants, dilated
from netspec.passes.litert.steps import KERNELS, Step, Window

Tensor = Any


def traced(step: Step, inputs: list[Tensor], constants: Constants) -> Tensor:
    x = inputs[0]
    if step.operator in KERNELS:
        kernel, bias = map(_constant, constants.kernel_and_bias(step, x.shape[-1]))
        x = tf.nn.bias_add(_WITH_KERNEL[step.operator](step, x, kernel), bias)
    elif step.operator == "PRELU":
        slope = constants.of(step.owner)["slope"].reshape(*[1] * (len(step.shape) - 2), -1)
        x = tf.nn.relu(x) + tf.nn.relu(-x) * _constant(-slope)
    elif step.operator in _BINARY:
        x = _BINARY[step.operator](
            x, inputs[1] if inputs[1:] else _constant(constants.operand(step))
        )
    elif step.operator == "BATCH_MATMUL":
        x = tf.matmul(x, inputs[1], transpose_b=True)
    elif step.operator == "GATHER" and step.owner:
        indices = np.rint(constants.of(step.owner)["indices"]).astype(np.int32)
        x = tf.gather(x, indices.ravel() % x.shape[1], axis=1)
    elif step.operator == "CONCATENATION":
        x = tf.concat(inputs, axis=-1)
    else:
        x = _UNARY[step.operator](x, step.option, step.shape)
    return _UNARY[step.activation](x, None, step.shape) if step.activation else x


def _constant(array: Array) -> Array:
    return np.asarray(array, np.float32)


def _sliding(window: Window) -> dict[str, object]:
    settings = {"strides": [1, *window.stride, 1], "padding": "SAME" if window.same else "VALID"}
    return settings | ({"dilations": [1, *window.dilation, 1]} if window.dilation else {})


def _depthwise(step: Any, x: Tensor, kernel: Array) -> Tensor:
    kernel = kernel.reshape(*kernel.shape[:2], x.shape[-1], -1)
    return tf.raw_ops.DepthwiseConv2dNative(input=x, filter=kernel, **_sliding(step.option))


def _conv_3d(step: Any, x: Tensor, kernel: Array) -> Tensor:
    """The kernel is dilated here, since TensorFlow mixes up the axes of a dilation in 3D."""
    window = step.option
    spread = dilated(kernel, (*window.dilation, 1, 1))
    return tf.raw_ops.Conv3D(input=x, filter=spread, **_sliding(window._replace(dilation=())))


def _transposed(operation: Callable[..., Tensor]) -> Callable[[Any, Tensor, Array], Tensor]:
    return lambda step, x, kernel: operation(
        input_sizes=step.shape,
        filter=kernel.swapaxes(-1, -2),
        out_backprop=x,
        **_sliding(step.option),
    )


def _pooling(operation: Callable[..., Tensor]) -> Callable[[Tensor, Window, object], Tensor]:
    return lambda x, window, shape: operation(
        x, window.size, window.stride, "SAME" if window.same else "VALID"
    )


def _plain(operation: Callable[..., Tensor]) -> Callable[[Tensor, object, object], Tensor]:
    return lambda x, option, shape: operation(x)


_WITH_KERNEL: dict[str, Callable[[Any, Tensor, Array], Tensor]] = {
    "CONV_2D": lambda step, x, kernel: tf.raw_ops.Conv2D(
        input=x, filter=kernel, **_sliding(step.option)
    ),
    "CONV_3D": _conv_3d,
    "DEPTHWISE_CONV_2D": _depthwise,
    "TRANSPOSE_CONV": _transposed(tf.raw_ops.Conv2DBackpropInput),
    "CONV_3D_TRANSPOSE": _transposed(tf.raw_ops.Conv3DBackpropInputV2),
    "FULLY_CONNECTED": lambda step, x, kernel: tf.matmul(x, kernel),
}
_BINARY = {"ADD": tf.add, "SUB": tf.subtract, "MUL": tf.multiply}
_UNARY: dict[str, Callable[[Tensor, Any, Any], Tensor]] = {
    "RELU": _plain(tf.nn.relu),
    "RELU6": _plain(tf.nn.relu6),
    "ELU": _plain(tf.nn.elu),
    "LOGISTIC": _plain(tf.sigmoid),
    "TANH": _plain(tf.tanh),
    "EXP": _plain(tf.exp),
    "RSQRT": _plain(tf.math.rsqrt),
    "SOFTMAX": _plain(tf.nn.softmax),
    "LOG_SOFTMAX": _plain(tf.nn.log_softmax),
    "HARD_SWISH": _plain(lambda x: x * tf.nn.relu6(x + 3) * (1 / 6)),
    "LEAKY_RELU": lambda x, slope, shape: tf.nn.leaky_relu(x, slope),
    # Nothing converts to QUANTIZE. This is the identity up to rounding, and `tidied` renames it.
    "QUANTIZE": _plain(lambda x: tf.nn.leaky_relu(x, 1 - 2**-23)),
    "GELU": lambda x, approximate, shape: tf.nn.gelu(x, approximate),
    "POW": lambda x, power, shape: tf.pow(x, float(power)),
    "MAX_POOL_2D": _pooling(tf.nn.max_pool2d),
    "AVERAGE_POOL_2D": _pooling(tf.nn.avg_pool2d),
    "MEAN": lambda x, option, shape: tf.reduce_mean(x, *option),
    "REDUCE_MAX": lambda x, option, shape: tf.reduce_max(x, *option),
    "RESHAPE": lambda x, option, shape: tf.reshape(x, shape),
    "TRANSPOSE": lambda x, order, shape: tf.transpose(x, order),
    "PAD": lambda x, sides, shape: tf.pad(x, sides),
    "MIRROR_PAD": lambda x, sides, shape: tf.pad(x, sides, "REFLECT"),
    "SLICE": lambda x, start, shape: tf.slice(x, start, shape),
    "GATHER": lambda x, option, shape: tf.gather(x, option[1], axis=option[0]),
    "SPACE_TO_DEPTH": lambda x, factor, shape: tf.nn.space_to_depth(x, factor),
    "DEPTH_TO_SPACE": lambda x, factor, shape: tf.nn.depth_to_space(x, factor),
    "RESIZE_NEAREST_NEIGHBOR": lambda x, option, shape: tf.image.resize(x, shape[1:3], "nearest"),
    "RESIZE_BILINEAR": lambda x, sampling, shape: tf.raw_ops.ResizeBilinear(
        images=x, size=shape[1:3], align_corners=sampling[0], half_pixel_centers=sampling[1]
    ),
}
