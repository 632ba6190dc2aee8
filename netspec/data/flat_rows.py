"""How a flat row holds an example of several channels."""

import re
from collections.abc import Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from netspec.ir.shapes import Shape

RowOrder = Literal["positions", "channels"]
"""One position after another, as in `x0, y0, x1, y1`; or one channel, as in `x0, x1, y0, y1`."""


def row_order_of(names: Sequence[str], shape: Shape) -> RowOrder:
    """By the columns' names, which within a channel differ in just one number."""
    if len(shape) < 2 or shape[-1] < 2 or len(names) != prod(shape):
        return "positions"
    for number in (r"\d+(?=\D*$)", r"\d+"):
        stems = np.array([re.sub(number, "", name, count=1) for name in names])
        channels = stems.reshape(shape[-1], -1)
        # With as many positions as channels, `t0_1` could be either.
        is_clear = len({*stems}) == shape[-1] != channels.shape[1]
        if is_clear and (channels == channels[:, :1]).all():
            return "channels"
    return "positions"


def unflattened(batch: NDArray[Any], shape: Shape, order: RowOrder | None) -> NDArray[Any]:
    """Flat rows in the order of channels get that shape. Any other batch stays as it is."""
    if order != "channels" or batch.shape[1:] != (prod(shape),):
        return batch
    return np.ascontiguousarray(np.moveaxis(batch.reshape(-1, shape[-1], *shape[:-1]), 1, -1))
