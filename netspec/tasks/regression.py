"""Numbers, in the user's own units."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from netspec.data.examples import Array, check_finite
from netspec.data.spread import A_SAMPLE, Spread
from netspec.diagnostics import DataError
from netspec.ir.graph import Graph
from netspec.tasks.base import Details, Labels, Task, Tensor, distances
from netspec.tasks.details import Errors
from netspec.tasks.scores import Prediction
from netspec.tasks.units import Units, units_for

# More values than this are a picture or a signal, in one unit.
_MOST_TARGETS = 64
# Training moves a weight too little to change its values by such a factor.
_OTHER_SIZE = 5


class Regression(Task):
    kind = "regression"
    has_accuracy = False

    is_scalable: bool = False
    """Whether the net's last weights can bring its values to any size."""
    spread: Spread | None = None
    spreads: tuple[Spread, ...] = ()
    """Of each target alone, if there are several."""
    pixels: bool | None = None
    """Whether the targets are 8-bit images, and so scaled to 0..1. None: if they are uint8."""
    units: Units | None = None
    """How the net's values stand to the user's while it trains. The saved model needs none."""

    def as_saved(self) -> Self:
        return self.changed(units=None)

    def named(self, parts: Sequence[Labels], given: Sequence[str], trained: Sequence[str]) -> Self:
        array = parts[0].array
        if not isinstance(array, np.ndarray):
            raise DataError(f"{parts[0].where} has masks, but `{self.name}` is a regression")
        are_pixels = array.dtype == np.uint8 and len(self.positions) > 1 and array.max() > 1
        # A trained unit keeps its name, whatever the order of the columns.
        given = (
            trained
            if sorted(map(str.casefold, given)) == sorted(map(str.casefold, trained))
            else given
        )
        names = (*given,) if len(given) == self.shape[-1] else ()
        return self.changed(pixels=bool(are_pixels) and not self.is_scalable, class_names=names)

    def calibrated(self, labels: Labels, graph: Graph, largest_input: float) -> Self:
        units = units_for(labels, graph, self.name, largest_input)
        whole, *each = (Spread.of(some)._replace(core=None) for some in _extremes(labels))
        return self.changed(units=units, spread=whole, spreads=(*each,))

    def follows(self, trained: Task) -> bool:
        if not isinstance(trained, Regression):
            return False
        pairs = zip((self.spread, *self.spreads), (trained.spread, *trained.spreads), strict=False)
        return not any(own and other and _lie_apart(own, other) for own, other in pairs)

    def check(self, labels: Labels) -> None:
        whole, *each = _extremes(labels)
        if self.spread and len(whole) > 1 and self.spread.excludes(whole):
            raise _other_scale(labels, whole, self.spread)
        for index, (spread, extremes) in enumerate(zip(self.spreads, each, strict=False)):
            # A target that is constant, or mostly 0, shows no units.
            shows = spread.usual and spread.least < spread.greatest and len(whole) >= A_SAMPLE
            if shows and spread.excludes(extremes):
                name = f"`{self.class_names[index]}`" if self.class_names else index + 1
                raise _other_scale(labels, extremes, spread, f" as target {name}")

    def encode(self, labels: Labels) -> Array:
        if labels.array.dtype.kind in "SU":
            raise DataError(
                f"{labels.where} has class names for labels,"
                f" but the output `{self.name}` is a regression"
            )
        array = self.one_for_each_value(labels)
        are_bytes = array.dtype == np.uint8 and bool(self.positions)
        divides = (
            are_bytes if self.pixels is None else self.pixels and (are_bytes or array.max() > 1)
        )
        with np.errstate(over="ignore"):
            targets = array.astype(np.float32)
        check_finite(targets, "labels", labels.where)
        return targets / np.float32(255) if divides else targets

    def scores(self, output: Tensor) -> Tensor:
        values = super().scores(output)
        if not self.units:
            return values
        return values * _tensor(self.units.scale) + _tensor(self.units.offset)

    def losses(self, scores: Tensor, labels: Tensor, smoothing: float = 0) -> Tensor:
        return distances(self.loss, scores - labels)

    def objective(self, scores: Tensor, labels: Tensor, losses: Tensor) -> Tensor:
        if not self.units:
            return losses
        return distances(self.loss, (scores - labels) / _tensor(self.units.scale))

    def hits(self, scores: Tensor, labels: Tensor) -> Tensor:
        from keras import ops

        return ops.zeros_like(scores[..., 0])

    def figures(self, scores: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": self.losses(scores, labels)}

    def sheet(self) -> Details:
        return Errors(self.class_names or [*map(str, range(self.shape[-1]))])

    def predictions(self, scores: Tensor, top: int) -> list[Prediction]:
        from keras import ops

        values = ops.convert_to_numpy(scores).tolist()
        return [Prediction(None, None, None, values=each) for each in values]


def _extremes(labels: Labels) -> list[Array]:
    """Each example's least and greatest value: of all targets, and then of each among several."""
    cells = labels.array.reshape(len(labels.array), -1, labels.array.shape[-1])
    lows, highs = cells.min(axis=1), cells.max(axis=1)
    each = [*np.stack([lows.T, highs.T], axis=-1)] if 1 < cells.shape[-1] <= _MOST_TARGETS else []
    return [np.stack([lows.min(axis=1), highs.max(axis=1)], axis=1), *each]


def _lie_apart(one: Spread, other: Spread) -> bool:
    small, large = sorted((one.usual, other.usual))
    is_disjoint = max(one.least, other.least) > min(one.greatest, other.greatest)
    return is_disjoint or 0 < _OTHER_SIZE * small < large


def _other_scale(labels: Labels, extremes: Array, spread: Spread, which: str = "") -> DataError:
    return DataError(
        f"{labels.where} has {'values' if which else 'targets'} from {extremes.min():g}"
        f" to {extremes.max():g}{which}, which is another scale than the training part's"
        f" {spread.least:g} to {spread.greatest:g}"
    )


def _tensor(numbers: tuple[float, ...]) -> Tensor:
    from keras import ops

    return ops.convert_to_tensor(numbers, "float32")
