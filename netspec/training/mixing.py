"""`erase`, `mixup` and `cutmix`: the augmentations that hide part of an example or blend two.

An example's partner is the next one in the shuffled order. NumPy makes the draws, so every back
end mixes alike.
"""

from collections.abc import Sequence
from functools import reduce
from operator import mul

import numpy as np
from keras import ops

from netspec.ir.recipe import MIXINGS
from netspec.ir.shapes import Shape
from netspec.ir.values import Choice
from netspec.training.engines.base import Batch, Tensor

_MOST_AXES = 3


class Mixing:
    def __init__(self, steps: Sequence[Choice]) -> None:
        self._amounts = {step.name: step.args[0] for step in steps if step.name in MIXINGS}

    def draws(self, random: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        """For each example: the share to `blend` in, and the boxes to `cut` and to `erase`.

        A box is its share of the whole, then its place along each axis.
        """
        amounts, shares = self._amounts, {}
        if "erase" in amounts:
            shares["erase"] = random.uniform(-amounts["erase"], amounts["erase"], count).clip(0)
        for name, key in (("mixup", "blend"), ("cutmix", "cut")):
            if name in amounts:
                shares[key] = random.beta(amounts[name], amounts[name], count)
        if {"blend", "cut"} <= shares.keys():
            is_cut = random.random(count) < 0.5
            shares |= {"blend": shares["blend"] * ~is_cut, "cut": shares["cut"] * is_cut}
        return {
            key: np.column_stack([share, random.random((count, _MOST_AXES))]).astype(np.float32)
            for key, share in shares.items()
        }


def mixed_input(levels: Tensor, draws: Batch) -> Tensor:
    sizes = tuple(levels.shape[1:-1])
    if "erase" in draws and sizes:
        levels = levels * (1 - _inside(draws["erase"], sizes)[..., None])
    if not draws.keys() - {"erase"}:
        return levels
    taken = _taken(draws, sizes)[..., None]
    return levels + taken * (_partners(levels) - levels)


def mixed_labels(
    own: Batch, draws: Batch, sizes: Shape, positions: Shape, covered: Sequence[float]
) -> Batch:
    """One output's `labels` and `known`, with the partners' as `other_...`, and their `mix`.

    `sizes` are the input's. The output's `positions` stand for the middle `covered` of it.
    """
    others = {f"other_{key}": _partners(each) for key, each in own.items()}
    if "cut" in draws and len(positions) == len(sizes) > 0:
        is_pasted = _inside(draws["cut"], positions, np.divide(covered, sizes).tolist()) > 0
        draws = {key: each for key, each in draws.items() if key != "cut"}
        own = {
            key: ops.where(_widened(is_pasted, len(each.shape)), others[f"other_{key}"], each)
            for key, each in own.items()
        }
    if not draws.keys() - {"erase"}:
        return own
    taken = _taken(draws, sizes)
    return own | others | {"mix": ops.mean(ops.reshape(taken, (taken.shape[0], -1)), axis=1)}


def _taken(draws: Batch, sizes: Shape) -> Tensor:
    """How much of each position comes from the partner."""
    blend = _widened(draws["blend"][:, 0], 1 + len(sizes)) if "blend" in draws else 0
    if "cut" not in draws:
        return blend
    return blend + (_inside(draws["cut"], sizes) if sizes else draws["cut"][:, 0])


def _inside(boxes: Tensor, sizes: Shape, spans: Sequence[float] = ()) -> Tensor:
    """1 for each cell whose middle is in the example's box. The cells fill the middle `spans`."""
    side, along = ops.power(boxes[:, :1], 1 / len(sizes)), []
    for axis, (size, span) in enumerate(zip(sizes, spans or [1] * len(sizes), strict=True)):
        middles = 0.5 + span * ((np.arange(size, dtype=np.float32) + 0.5) / size - 0.5)
        offsets = ops.convert_to_tensor(middles) - boxes[:, axis + 1, None] * (1 - side)
        within = ops.cast(ops.logical_and(offsets >= 0, offsets < side), "float32")
        shape = [size if other == axis else 1 for other in range(len(sizes))]
        along.append(ops.reshape(within, (-1, *shape)))
    return reduce(mul, along)


def _partners(tensor: Tensor) -> Tensor:
    return ops.roll(tensor, -1, axis=0)


def _widened(tensor: Tensor, rank: int) -> Tensor:
    return ops.reshape(tensor, (*tensor.shape, *[1] * (rank - len(tensor.shape))))
