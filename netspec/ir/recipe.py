"""The arguments of `train(...)` and `output(...)`."""

from typing import Annotated, Literal

from netspec.ir.layers.arguments import (
    ArgumentError,
    Arguments,
    Checked,
    Count,
    Flag,
    NonNegative,
    OptionalPositive,
    Parameters,
    Share,
    choose,
    integer,
    items,
    natural,
    non_negative,
    positive,
    refuse,
    share,
    word,
)
from netspec.ir.values import Choice, spell

OPTIMIZERS = ("muon", "adam", "adamw", "sgd", "rmsprop")
SCHEDULES: dict[str, Parameters] = {
    "constant": {},
    "cosine": {},
    "linear": {},
    "step": {"every": (integer, None), "factor": (positive, None)},
}
LOSSES: dict[str, Parameters] = {
    "cross_entropy": {"temperature": (positive, 1)},
    "mse": {},
    "mae": {},
    "dice": {"cross_entropy": (non_negative, 0)},
}
MIXINGS: dict[str, Parameters] = {
    "erase": {"share": (share, 0.33)},
    "mixup": {"alpha": (positive, 0.2)},
    "cutmix": {"alpha": (positive, 1)},
}
"""The augmentations that suit inputs of any rank. The others are for images."""

AUGMENTATIONS: dict[str, Parameters] = {
    "flip": {},
    "shift": {"pixels": (positive, None)},
    "rotate": {"degrees": (positive, None)},
    "zoom": {"share": (share, None)},
    "crop": {"from_size": (integer, None)},
    "brightness": {"share": (share, None)},
    "contrast": {"share": (share, None)},
    **MIXINGS,
}


def _data(value: object) -> str:
    if isinstance(value, str) and value:
        return value
    raise ArgumentError("must be a name or a path in double quotes", 'write data="mnist", say')


def _augmentations(value: object) -> tuple[Choice, ...]:
    steps = value if type(value) in (list, tuple) else [value]
    assert isinstance(steps, list | tuple)
    return tuple(choose(step, AUGMENTATIONS) for step in steps)


def _class_weight(value: object) -> str | tuple[float, ...]:
    if isinstance(value, list | tuple):
        return items(value, non_negative, "a list with a number for each class")
    return word(value, "auto", "balanced", "none")


def _seed(value: object) -> int:
    seed = natural(value)
    return seed if seed < 2**31 else refuse(value, "below 2 ** 31")


Loss = Annotated[Choice | None, Checked(lambda value: choose(value, LOSSES))]


class Recipe(Arguments):
    """How to train the net. `None` stands for a default that the optimizer or the net decides."""

    kind = "train"

    data: Annotated[str | None, Checked(_data)] = None
    fit: Annotated[
        Literal["resize", "pad"], Checked(lambda value: word(value, "resize", "pad"))
    ] = "resize"
    optimizer: Annotated[str, Checked(lambda value: word(value, *OPTIMIZERS))] = "muon"
    lr: OptionalPositive = None
    momentum: Annotated[float | None, Checked(share)] = None
    nesterov: Flag = False
    weight_decay: Annotated[float | None, Checked(non_negative)] = None
    schedule: Annotated[Choice, Checked(lambda value: choose(value, SCHEDULES))] = Choice(
        "constant"
    )
    warmup: NonNegative = 0
    batch: Count = 128
    epochs: Count = 10
    seed: Annotated[int, Checked(_seed)] = 0
    patience: Annotated[int | None, Checked(integer)] = None
    loss: Loss = None
    label_smoothing: Share = 0
    validation: Share = 0.1
    augment: Annotated[tuple[Choice, ...], Checked(_augmentations)] = ()
    class_weight: Annotated[str | tuple[float, ...], Checked(_class_weight)] = "auto"
    body_rate: OptionalPositive = None

    def spell_argument(self, name: str) -> str:
        if name == "data":
            return spell(self.data)
        value = getattr(self, name)
        return spell(list(value)) if type(value) is tuple else super().spell_argument(name)


class Objective(Arguments):
    """Marks an output. In training, its `loss` counts `weight` times."""

    kind = "output"

    weight: NonNegative = 1
    loss: Loss = None
