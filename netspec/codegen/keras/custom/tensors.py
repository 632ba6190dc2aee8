"""Stored tensors, and arithmetic on whole tensors."""

# mypy: allow-subclassing-any, allow-untyped-decorators
from math import prod
from typing import Any

import keras
from keras import layers, ops


@keras.saving.register_keras_serializable("netspec")
class Table(layers.Layer):
    """A stored tensor, the same for every example. Weights: table (*size)."""

    def __init__(
        self,
        size: tuple[int, ...],
        start: float = 0.0,
        learned: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.start = start
        self.learned = learned

    def build(self, shape: Any) -> None:
        start = keras.initializers.Constant(self.start)
        size = tuple(self.size)
        self.table = self.add_weight(size, start, trainable=self.learned, name="table")

    def call(self, x: Any) -> Any:
        # These zeros give it the batch, and the layers before it a gradient.
        zeros = 0 * ops.sign(x[(slice(None), *[0] * (len(x.shape) - 1))])
        return ops.reshape(zeros, (-1, *[1] * len(self.size))) + self.table

    def compute_output_shape(self, shape: Any) -> Any:
        return (shape[0], *self.size)


@keras.saving.register_keras_serializable("netspec")
class Lookup(layers.Layer):
    """Picks positions by stored indices. Weights: frozen indices (*size)."""

    def __init__(self, size: tuple[int, ...], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def build(self, shape: Any) -> None:
        def in_order(size: Any, dtype: Any) -> Any:
            return ops.reshape(ops.arange(prod(size), dtype=dtype), size)

        # TensorFlow keeps integer variables off the GPU, and half precision rounds.
        self.indices = self.add_weight(
            tuple(self.size),
            in_order,
            "float32",
            trainable=False,
            autocast=False,
            name="indices",
        )

    def call(self, x: Any) -> Any:
        count = prod(x.shape[1:-1])
        indices = ops.cast(ops.round(self.indices), "int32") % count
        return ops.take(ops.reshape(x, (-1, count, x.shape[-1])), indices, axis=1)

    def compute_output_shape(self, shape: Any) -> Any:
        return (shape[0], *self.size, shape[-1])


@keras.saving.register_keras_serializable("netspec")
class MatrixProduct(layers.Layer):
    """The product of two stacks of matrices."""

    def call(self, inputs: Any) -> Any:
        return ops.matmul(*inputs)

    def compute_output_shape(self, shapes: Any) -> Any:
        return (*shapes[0][:-1], shapes[1][-1])


@keras.saving.register_keras_serializable("netspec")
class Power(layers.Layer):
    """x ** exponent."""

    def __init__(self, exponent: float, **kwargs: Any) -> None:
        # In half precision, powers soon overflow.
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.exponent = exponent

    def call(self, x: Any) -> Any:
        return ops.power(x, self.exponent)

    def compute_output_shape(self, shape: Any) -> Any:
        return shape


@keras.saving.register_keras_serializable("netspec")
class L2Norm(layers.Layer):
    """x / max(norm, epsilon), with the Euclidean norm of the last axis."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        # In half precision, the sum of the squares overflows.
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.epsilon = epsilon

    def call(self, x: Any) -> Any:
        squares = ops.sum(ops.square(x), -1, keepdims=True)
        return x / ops.sqrt(ops.maximum(squares, self.epsilon**2))

    def compute_output_shape(self, shape: Any) -> Any:
        return shape
