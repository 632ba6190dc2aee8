"""The learning rate of every step."""

import numpy as np
from numpy.typing import NDArray

from netspec.ir.recipe import Recipe


def learning_rates(recipe: Recipe, peak: float, epoch: int, steps: int) -> NDArray[np.float32]:
    """For the `steps` steps of an epoch, which is counted from 0."""
    done = epoch * steps + np.arange(steps)
    warming = round(recipe.warmup * steps)
    factor = np.ones(steps)
    progress = ((done - warming) / max(1, recipe.epochs * steps - warming)).clip(0)
    if recipe.schedule.name == "cosine":
        factor = (1 + np.cos(np.pi * progress)) / 2
    elif recipe.schedule.name == "linear":
        factor -= progress
    elif recipe.schedule.name == "step":
        every, by = recipe.schedule.args
        factor *= by ** (epoch // every)
    if warming:
        factor *= np.minimum(1, (done + 1) / warming)
    return (peak * factor).astype(np.float32)
