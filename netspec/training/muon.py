"""Muon (Jordan et al., 2024) for every kind of kernel, and Adam for all other weights.

Keras's own `Muon` leaves whatever is not 2D to Adam, and so does nothing for convolutions.
"""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import Any, NamedTuple

import keras
from keras import ops

from netspec.ir.layers.weights import Weight
from netspec.training.engines.base import Tensor

# Each round applies a·s + b·s³ + c·s⁵ to the singular values, which lifts them to about 1.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ROUNDS = 4
# Larger matrices go in blocks of so many rows, which bounds the work for each weight.
_BLOCK = 128
_BETA_1, _BETA_2 = 0.9, 0.99
_TINY = 1e-30


class Role(NamedTuple):
    """What a variable is to its net."""

    weight: Weight
    is_in_head: bool

    @property
    def step_size(self) -> float:
        """In units of the rate. An output sums its inputs' changes, so wide kernels take less.

        These put the rate on Adam's scale: one that was chosen for Adam does at least as well here.
        """
        if not self.weight.is_kernel:
            return 8
        return min(8, (12 if self.is_in_head else 24) / sqrt(self.weight.fan_in))

    @property
    def decay_share(self) -> float:
        """Decay bounds a kernel's size, and no later layer can make up for a small last one."""
        return 0.25 if self.is_in_head else 1


class Muon(keras.optimizers.Optimizer):  # type: ignore[misc]
    """`roles` are those of the variables, in their order."""

    def __init__(
        self, roles: Sequence[Role], learning_rate: float, momentum: float, weight_decay: float
    ) -> None:
        super().__init__(learning_rate=learning_rate)
        self._role = roles.__getitem__  # Keras would track a list
        self._momentum, self._decay = momentum, weight_decay

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self._means = [self.add_variable_from_reference(each, "mean") for each in variables]
        self._squares: list[Any] = [
            None
            if self._role(index).weight.is_kernel
            else self.add_variable_from_reference(each, "square")
            for index, each in enumerate(variables)
        ]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "momentum": self._momentum, "weight_decay": self._decay}

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        if (role := self._role(index)).weight.is_kernel:
            step, decay = self._kernel_step(gradient, index), self._decay * role.decay_share
            step = step + decay * ops.convert_to_tensor(variable) if decay else step
        else:
            step = self._adam_step(gradient, index)
        self.assign_sub(variable, learning_rate * step)

    def _kernel_step(self, gradient: Tensor, index: int) -> Tensor:
        mean = self._momentum * self._means[index] + gradient
        self.assign(self._means[index], mean)
        weight, size = self._role(index).weight, self._role(index).step_size
        shape = (-1, gradient.shape[-1]) if "inputs" in weight.axes else (weight.fan_in, -1)
        ahead = ops.reshape(gradient + self._momentum * mean, shape)
        return ops.reshape(orthogonalised(ahead, size), gradient.shape)

    def _adam_step(self, gradient: Tensor, index: int) -> Tensor:
        mean = _BETA_1 * self._means[index] + (1 - _BETA_1) * gradient
        square = _BETA_2 * self._squares[index] + (1 - _BETA_2) * gradient * gradient
        self.assign(self._means[index], mean)
        self.assign(self._squares[index], square)
        steps = ops.cast(self.iterations + 1, "float32")
        unbiasing = ops.sqrt(1 - _BETA_2**steps) / (1 - _BETA_1**steps)
        return self._role(index).step_size * unbiasing * mean / (ops.sqrt(square) + 1e-7)


def orthogonalised(matrix: Tensor, size: float) -> Tensor:
    """The matrix with its singular values made alike. At full rank, its entries are near `size`.

    The rounds work on the Gram matrix, which is far smaller than the kernel of a convolution.
    """
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = ops.transpose(matrix) if is_tall else matrix
    rows, columns = x.shape
    blocks = ceil(rows / _BLOCK)
    height = ceil(rows / blocks)
    if blocks > 1:
        x = ops.reshape(ops.pad(x, ((0, blocks * height - rows), (0, 0))), (blocks, height, -1))
    x = x * _inverse_norm(x)
    gram = x @ ops.swapaxes(x, -1, -2)
    # This norm bounds the greatest singular value more closely than the matrix's own.
    shrinking = _inverse_norm(gram)
    gram, identity = gram * shrinking, ops.eye(height)
    product = size * sqrt(columns) * ops.sqrt(shrinking) * identity
    for remaining in reversed(range(_ROUNDS)):
        factor = _A * identity + _B * gram + _C * (gram @ gram)
        product = factor @ product
        gram = factor @ gram @ factor if remaining else gram
    x = product @ x
    x = ops.reshape(x, (-1, columns))[:rows] if blocks > 1 else x
    return ops.transpose(x) if is_tall else x


def _inverse_norm(matrices: Tensor) -> Tensor:
    return ops.rsqrt(ops.sum(matrices * matrices, axis=(-2, -1), keepdims=True) + _TINY)
