"""How an output did, and what it says of a new example, as plain data."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

Kind = Literal["classes", "binary", "regression"]

_EVEN = 1.5


class Stored(BaseModel):
    """A value that a run folder keeps as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class ClassFigures(NamedTuple):
    """A share is `None` where nothing was counted. `f1` is also Dice's coefficient."""

    name: str
    examples: int
    precision: float | None
    recall: float | None
    f1: float | None
    iou: float | None


class Counted(NamedTuple):
    """One class of which each example may or may not be."""

    both: int
    true: int
    predicted: int


class TargetFigures(Stored):
    """One value of a regression. The baseline always guesses the mean, so its R² is 0."""

    name: str
    mae: float
    rmse: float
    r2: float | None
    baseline_mae: float
    points: tuple[tuple[float, float], ...] = ()
    """Some true values, each with its prediction."""


class MaskSample(Stored):
    """Three small PNGs, as `data:` URLs."""

    index: int
    image: str | None
    truth: str
    predicted: str
    wrong: float
    """The share of its positions."""


class Mistake(Stored):
    index: int
    """Its place in the part that was scored."""
    actual: str
    predicted: str
    score: float
    """The probability that the net gave to the wrong class."""
    thumbnail: str | None = None
    """Where the input is an image: a small PNG, as a `data:` URL."""
    heatmap: str | None = None
    """The same, with Grad-CAM for the wrong class over it."""


class Score(Stored):
    """How one output did. With a label for each position, positions are what is counted."""

    output: str
    kind: Kind
    loss: float
    accuracy: float | None = None
    mae: float | None = None
    rmse: float | None = None
    class_names: tuple[str, ...] = ()
    confusion: tuple[tuple[int, ...], ...] = ()
    """A row for each true class, a column for each predicted one."""
    mistakes: tuple[Mistake, ...] = ()
    """The most confident first."""
    by_position: bool = False
    counts: tuple[Counted, ...] = ()
    """In the place of `confusion`, where several classes can hold at once."""
    labels: int = 0
    """How many examples or positions those count."""
    targets: tuple[TargetFigures, ...] = ()
    masks: tuple[MaskSample, ...] = ()
    """The worst first."""

    @property
    def classes(self) -> list[ClassFigures]:
        predicted = map(sum, zip(*self.confusion, strict=True))
        rows = enumerate(zip(self.confusion, predicted, strict=True))
        counts = self.counts or [Counted(row[n], sum(row), chosen) for n, (row, chosen) in rows]
        return [
            ClassFigures(
                name,
                true,
                precision=_share(both, chosen),
                recall=_share(both, true),
                f1=_share(2 * both, chosen + true),
                iou=_share(both, chosen + true - both),
            )
            for name, (both, true, chosen) in zip(self.class_names, counts, strict=True)
        ]

    @property
    def mean_iou(self) -> float | None:
        return _mean(each.iou for each in self.classes) if self.by_position else None

    @property
    def mean_f1(self) -> float | None:
        return _mean(each.f1 for each in self.classes)

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean recall of the classes that occur."""
        return _mean(each.recall for each in self.classes) if self.confusion else None

    @property
    def baseline_accuracy(self) -> float | None:
        """Of always guessing the commonest class; or for each class, the commoner of yes and no."""
        if self.counts:
            return _mean(
                max(each.true, self.labels - each.true) / self.labels for each in self.counts
            )
        sizes = [*map(sum, self.confusion)]
        return _share(max(sizes, default=0), sum(sizes))

    @property
    def is_uneven(self) -> bool:
        """Whether the classes differ so in size that the accuracy alone could mislead."""
        sizes = [each.examples for each in self.classes]
        return bool(sizes) and max(sizes) > _EVEN * min(sizes) + 1

    @property
    def r2(self) -> float | None:
        return _mean(each.r2 for each in self.targets)

    @property
    def baseline_mae(self) -> float | None:
        return _mean(each.baseline_mae for each in self.targets)


class Prediction(NamedTuple):
    file: str | None
    label: str | None
    """The most likely class; with a label for each position, the one that covers the most."""
    score: float | None
    top: tuple[tuple[str, float], ...] = ()
    values: object = None
    """For regression: the output, as nested lists. For an array: its mask, as training has them."""
    row: int | None = None
    """In a table or an array: the example's place, or its window's first row, counted from 0."""
    labels: tuple[str, ...] | None = None
    """Where several classes can hold at once: those that do."""
    mask: str | None = None
    heatmap: str | None = None
    """The files that were written for it."""


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
