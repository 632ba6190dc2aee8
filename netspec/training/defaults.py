"""What a recipe leaves open, chosen to suit the job. `python -m benchmarks recipe` checks it."""

from math import ceil, log2

from netspec.ir.recipe import Recipe
from netspec.ir.values import Choice

# A mask has many labels, and batches of 128 would leave too few steps to find a foreground.
_MASK_BATCHES, _BATCHES = (4, 8), (16, 128)
_STEPS_AN_EPOCH = 48
_RATE = 0.0025
# A shorter run must hurry, and a longer one would wander.
_USUAL_STEPS = (400, 4000)
# Loaded weights would be washed out at the full rate.
_LOADED_RATE = 0.2
_WARMUP = 0.05
_DECAY = 0.8
# An epoch of fewer steps is sooner learned by heart, so the decay grows over this range.
_DECAYED_STEPS = (100, 400)


def settled(recipe: Recipe, examples: int, gives_masks: bool, is_loaded: bool) -> Recipe:
    """`is_loaded` says that the rate applies in full to weights that are trained already."""
    batches = _MASK_BATCHES if gives_masks else _BATCHES
    if recipe.optimizer != "muon":
        return _filled(recipe, batch=max(batches))
    recipe = _filled(recipe, batch=_within(batches, 2 ** round(log2(examples / _STEPS_AN_EPOCH))))
    an_epoch = ceil(examples / recipe.batch)
    steps = recipe.epochs * an_epoch
    rate = _RATE * min(2, (_within(_USUAL_STEPS, steps) / steps) ** 0.5)
    decay = _DECAY * max(_DECAYED_STEPS) / _within(_DECAYED_STEPS, an_epoch)
    # A step takes rate × decay away, which a high rate from the spec must not multiply.
    decay *= rate / max(rate, recipe.lr or 0)
    return _filled(
        recipe,
        lr=float(f"{rate * (_LOADED_RATE if is_loaded else 1):.2g}"),
        momentum=0.9,
        weight_decay=float(f"{decay:.2g}"),
        schedule=Choice("linear"),
        warmup=round(_WARMUP * recipe.epochs, 6),
    )


def _within(bounds: tuple[int, int], value: int) -> int:
    return sorted([*bounds, value])[1]


def _filled(recipe: Recipe, **defaults: object) -> Recipe:
    given = recipe.model_fields_set
    return recipe.model_copy(update={k: v for k, v in defaults.items() if k not in given})
