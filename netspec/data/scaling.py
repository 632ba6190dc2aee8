"""From the numbers that the data holds to those that the net expects.

It takes two steps. The first gives *levels*, in which pixels run from 0 to 1 and other numbers
are unchanged; augmentation works on those. The second does what the spec's `input` states.
Training decides both from its training part, and the run keeps them for all later data.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from netspec.data.examples import Array
from netspec.data.spread import Spread
from netspec.data.survey import Storage, Survey
from netspec.diagnostics import DataError
from netspec.ir.layers import Input
from netspec.ir.pixel_range import DEEP_SPAN

Kind = Literal["8-bit", "unit", "deep", "numbers"]
"""What training met: pixels up to 255, within 0..1 or of a deep image; or other numbers."""

_FILES = (Storage.FILE_8, Storage.FILE_16, Storage.FILE_FLOAT)
_DEEP_FILES = (Storage.FILE_16, Storage.FILE_FLOAT)
_EIGHT_BITS = (Storage.FILE_8, Storage.BYTES)
# Resampling takes pixels a little past their range.
_SLACK = 0.15
# No camera of 14 bits or fewer gives more, so such a file uses all 16.
_FOURTEEN_BITS = 2**14
# Initial weights and learning rates suit numbers of such sizes.
_LEAST, _MOST = 0.02, 4
# Columns are alike if none varies far more than most, or far less than all together do.
_ALIKE, _DROWNED = 2, 10
# More channels than this are taken to share their units.
_MOST_FEATURES = 63
# Pixels that pass a deep range so many times have more bits than it is meant for.
_MORE_BITS = 3
# A channel is in other units if it is so many times larger; or smaller, where its deviation was
# so small a part of its size that chance would not explain it.
_OTHER_UNITS, _NARROW = 30, 3


class Expected(NamedTuple):
    """What a net says of one of its inputs."""

    name: str
    layer: Input
    pixel_range: tuple[float, ...] | None
    """As stated, or as the net's own first step shows."""
    scales_itself: bool = False

    @property
    def is_stated(self) -> bool:
        return self.layer != Input(shape=self.layer.shape)


class Scaling(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind = "numbers"
    black: float = 0
    white: float = 1
    """The values that become the levels 0 and 1."""
    spread: Spread | None = None
    """Of the training examples' levels."""
    full_16_bits: bool = False
    """Whether 16-bit files are known to run up to 65,535, beside 8-bit ones."""
    is_standardised: bool = False
    """Whether the next two come from the training part, and not from the spec."""
    bgr: bool = False
    factor: tuple[float, ...] = (1,)
    offset: tuple[float, ...] = (0,)
    """The net is given level · factor + offset."""

    @classmethod
    def decide(cls, survey: Survey, are_images: bool, expected: Expected, where: str) -> Self:
        """From the training examples."""
        found = cls(**_levels_of(survey, are_images, expected, where)).expecting(expected)
        return found._spread_over(survey, where)

    @classmethod
    def for_one(cls, survey: Survey, are_images: bool, expected: Expected, where: str) -> Self:
        """Without a run. One example says little, so only its type can mark it as pixels,
        or its lying beyond the input's range."""
        if survey.all_are(Storage.FILE_8):
            return cls(kind="8-bit", white=255).expecting(expected)
        is_typed = not survey.all_are(Storage.WHOLE, Storage.FLOATS)
        stated = expected.layer.range
        is_beyond = are_images and stated and not _within(survey, *stated)
        if is_typed or is_beyond or (expected.layer.mean, expected.layer.std) != (0, 1):
            return cls.decide(survey, are_images, expected, where)
        return cls().expecting(expected)

    def continued(self, survey: Survey, are_images: bool, expected: Expected, where: str) -> Self:
        """For training on from the same weights. Images of another depth meet the same levels."""
        found = self
        if are_images and self.kind != "numbers":
            levels = _levels_of(survey, are_images, expected, where)
            if (levels.get("kind") == "deep") != (self.kind == "deep") and levels:
                found = self.model_copy(update={"black": 0, "white": 1, "spread": None} | levels)
        found.check(survey, where)
        found = found.expecting(expected) if expected.is_stated else found
        return found._spread_over(survey, where)

    def standardising(self, sample: Array) -> Self:
        """For numbers that are no pixels: if some are far from 1 in size, each channel gets a
        mean of 0 and a deviation of 1."""
        channels = sample.reshape(-1, sample.shape[-1])
        means, deviations = channels.mean(0, np.float64), channels.std(0, np.float64)
        is_large = max(np.abs(means).max(), deviations.max()) > _MOST
        if not (is_large or deviations.max() < _LEAST or _has_small_channel(channels, deviations)):
            return self
        if sample.ndim == 2 and deviations.max() < _ALIKE * np.median(deviations):
            # A row of like numbers, such as a spectrum, keeps its shape.
            together = channels.std(keepdims=True).ravel()
            if together < _DROWNED * deviations[deviations > 0].min():
                means, deviations = means.mean(keepdims=True), together
        factor = 1 / np.where(deviations > 0, deviations, np.abs(means).clip(1))
        numbers = {"factor": (*factor.tolist(),), "offset": (*(-means * factor).tolist(),)}
        return self.model_copy(update={"is_standardised": True, **numbers})

    @property
    def statistics(self) -> tuple[Array, Array]:
        """The means that the second step takes away, and the deviations that it divides by."""
        factor = np.array(self.factor)
        return -np.array(self.offset) / factor, 1 / factor

    @property
    def is_format_1(self) -> bool:
        return self.kind == "unit" and self.full_16_bits

    def _spread_over(self, survey: Survey, where: str) -> Self:
        return self.model_copy(update={"spread": Spread.of(self._extremes(survey, where))})

    @property
    def largest(self) -> float:
        """The size of the greatest value that the net was given in training."""
        level = max(self.spread.greatest, -self.spread.least) if self.spread else 1
        return level * max(self.factor) + max(map(abs, self.offset))

    def expecting(self, expected: Expected) -> Self:
        """With the second step as this input states it."""
        layer = expected.layer
        low, high = (self.kind != "numbers" and expected.pixel_range) or (0, 1)
        mean, std = np.atleast_1d(layer.mean), np.atleast_1d(layer.std)
        if self.kind != "numbers" and not low <= mean.min() <= mean.max() <= high:
            raise DataError(
                f"the input `{expected.name}` takes the mean {mean.max():g} away,"
                f" but its pixels run from {low:g} to {high:g}",
                help="give it their range too, such as range=(0, 255)",
            )
        factor, offset = ((high - low) / std).tolist(), ((low - mean) / std).tolist()
        return self.model_copy(
            update={
                "bgr": layer.bgr,
                "factor": (*factor,),
                "offset": (*offset,),
                "is_standardised": False,
            }
        )

    def for_net(self, levels: Any, flip: Callable[..., Any], tensor: Callable[..., Any]) -> Any:
        """The second step, on float32, with the `flip` and the `tensor` maker of any framework."""
        values = flip(levels, -1) if self.bgr else levels
        if self.factor != (1,):
            values = values * tensor(self.factor, "float32")
        return values + tensor(self.offset, "float32") if any(self.offset) else values

    def leveller(self, survey: Survey, where: str) -> Callable[[Array, Array], Array]:
        """The first step for these examples. It takes some of their values, and their rows.

        8-bit pixels stay uint8, which stands for 255 times their level. All else becomes float32.
        """
        whites = self.whites(survey, where)
        whole = survey.all_are(*_EIGHT_BITS, Storage.WHOLE) and survey.least >= 0
        as_they_are = whole and survey.greatest <= 255 and (whites == 255).all() and not self.black
        are_files = survey.all_are(*_FILES)
        narrowed = self.is_format_1 and are_files  # it was given all image files with 8 bits

        def levels(values: Array, rows: Array) -> Array:
            if as_they_are:
                return values.astype(np.uint8, copy=False)
            if self.black or (whites != 1).any():
                spans = (whites[rows] - self.black).reshape(-1, *[1] * (values.ndim - 1))
                values = (values - np.float32(self.black)) / spans.astype(np.float32)
            if are_files:
                values = np.nan_to_num(values)  # the padding of a deep image
            return np.rint(values * 255).astype(np.uint8) if narrowed else _floats(values)

        return levels

    def whites(self, survey: Survey, where: str) -> Array:
        """For each example, the value that becomes the level 1."""
        whites = np.full(len(survey.storage), self.white)
        are_8_bit_files = survey.storage == Storage.FILE_8
        if self.kind in ("deep", "numbers"):
            if are_8_bit_files.any() and not self._spans_8_bits():
                raise self._other_scale(survey, where)
            return whites
        are_floats = survey.all_are(Storage.FLOATS)
        if self.kind == "8-bit":
            # Such fractions can only be pixels that were divided already.
            whites[:] = 1 if are_floats and survey.greatest <= 2 else 255
        elif are_floats:
            are_pixels = survey.greatest > 2 and not (survey.extremes % 1).any()
            whites[:] = 255 if are_pixels else 1
        else:
            by_type = self.is_format_1 and not survey.all_are(Storage.WHOLE)
            whites[:] = 255 if by_type or survey.greatest > 1 else 1
        wide = survey.storage == Storage.FILE_16
        if wide.any() and not (self.full_16_bits or _uses_16_bits(survey)):
            raise DataError(
                f"{where} has 16-bit pixels up to {survey.take(wide).greatest:,.0f}, which does not"
                " say what white is, and the net was not trained on such images alone",
                help="save them with 8 bits, as the other images are",
            )
        whites[wide] = 65535
        floating = survey.storage == Storage.FILE_FLOAT
        whites[floating] = 1
        if floating.any() and not _within(survey.take(floating), 0, 1, slack=0):
            raise self._other_scale(survey.take(floating), where)
        return whites

    def check(self, survey: Survey, where: str, same_source: bool = False) -> None:
        """Refuse examples on another scale than the training part. `same_source`: as that part."""
        whites = self.whites(survey, where)
        of_arrays = not survey.all_are(*_FILES)
        differs = same_source and of_arrays and (whites != self.white).any()
        if survey.all_are(*_EIGHT_BITS, Storage.FILE_16) and self.kind in ("8-bit", "unit"):
            # Their type gives their scale, so dark pictures are just dark.
            many_bits = len(whites) > 1 and survey.greatest == 1 and self.kind == "8-bit"
            differs = differs or many_bits
        elif self.spread:
            differs = differs or self.spread.excludes(self._extremes(survey, where))
        if differs:
            raise self._other_scale(survey, where)

    def check_channels(self, sample: Array, where: str) -> None:
        """Refuse standardised numbers of which one channel alone is in other units."""
        means, deviations = self.statistics
        channels = sample.reshape(-1, len(means))
        sizes, usual = np.median(np.abs(channels), axis=0), np.hypot(means, deviations)
        # 0 and 1 may be a flag, however rare either was.
        is_large = sizes > np.maximum(_OTHER_UNITS * usual, 1)
        is_small = (sizes > 0) & (_OTHER_UNITS * sizes < usual) & (usual > _NARROW * deviations)
        for index in np.flatnonzero(is_large | is_small).tolist():
            raise DataError(
                f"{where} has values of about {sizes[index]:.3g} in channel {index + 1}, which is"
                f" another scale than the training part's {usual[index]:.3g}",
                help="store all data in the units of the training part",
            )

    def _extremes(self, survey: Survey, where: str) -> Array:
        spans = self.whites(survey, where) - self.black
        return np.asarray((survey.extremes - self.black) / spans[:, None])

    def _trained_range(self) -> tuple[float, float]:
        low, high = (self.spread.least, self.spread.greatest) if self.spread else (0, 1)
        span = self.white - self.black
        return self.black + low * span, self.black + high * span

    def _spans_8_bits(self) -> bool:
        low, high = self._trained_range()
        return self.spread is None or (low >= 0 and 64 < high < 255.5)

    def _other_scale(self, survey: Survey, where: str) -> DataError:
        low, high = self._trained_range()
        return DataError(
            f"{where} has values from {survey.least:g} to {survey.greatest:g}, which is another"
            f" scale than the training part's {low:g} to {high:g}",
            help="store all data in the units, and images with the depth, of the training part",
        )


def _has_small_channel(channels: Array, deviations: Array) -> bool:
    """One in small units beside the others, unlike a rare flag or the tail of a spectrum."""
    if len(deviations) > _MOST_FEATURES:
        return False
    is_small = (deviations < _LEAST) & (_DROWNED * deviations < deviations.max())
    low, high = np.quantile(channels[:, is_small], (0.25, 0.75), axis=0)
    return bool((low < high).any())


def _levels_of(survey: Survey, are_images: bool, expected: Expected, where: str) -> dict[str, Any]:
    are_files = survey.all_are(*_FILES)
    if not are_files and (not are_images or survey.all_are(Storage.FLOATS)):
        return _levels_of_numbers(survey, are_images, expected, where)
    if are_files and not survey.all_are(*_DEEP_FILES) and not survey.all_are(Storage.FILE_8):
        return {"kind": "8-bit", "white": 255, "full_16_bits": _uses_16_bits(survey)}
    if _within(survey, 0, 1, slack=0):
        return {"kind": "unit"}
    # A few images with a hot pixel must not darken all the others.
    low = float(np.quantile(survey.extremes[:, 0], 0.05, method="lower"))
    high = float(np.quantile(survey.extremes[:, 1], 0.95, method="higher"))
    black, white = expected.pixel_range or (0, 1)
    is_deep = white - black > DEEP_SPAN and not survey.all_are(*_EIGHT_BITS)
    if is_deep and high - black <= _MORE_BITS * (white - black):
        return {"kind": "deep", "black": black, "white": white}  # the net gets them as they are
    if survey.all_are(*_EIGHT_BITS, Storage.WHOLE) and _within(survey, 0, 255, slack=0):
        return {"kind": "8-bit", "white": 255}
    if high <= low:
        low, high = survey.least, max(survey.greatest, survey.least + 1)
    if 0 <= low < high / 4 and not survey.all_are(Storage.FILE_FLOAT):
        low, high = 0, 2 ** int(high).bit_length() - 1
    return {"kind": "deep", "black": low, "white": high}


def _levels_of_numbers(
    survey: Survey, are_images: bool, expected: Expected, where: str
) -> dict[str, Any]:
    """They stay as they are, unless they are pixels that the input wants on another scale."""
    if are_images and _within(survey, 0, 1):
        return {"kind": "unit"}
    layer, wanted = expected.layer, expected.layer.range
    normalises_levels = (layer.mean, layer.std) != (0, 1) and np.max(np.abs(layer.mean)) <= 1
    if are_images and normalises_levels:
        wanted = wanted or (0, 1)
    if not wanted or _within(survey, *wanted):
        return {}
    if are_images and _within(survey, 0, 255):
        return {"kind": "8-bit", "white": 255}
    raise DataError(
        f"{where} has values from {survey.least:g} to {survey.greatest:g},"
        f" but the input `{expected.name}` expects {wanted[0]:g} to {wanted[1]:g}",
        help="give the values as they were before any normalisation, which netspec applies",
    )


def _within(survey: Survey, low: float, high: float, slack: float = _SLACK) -> bool:
    room = slack * (min(high, max(low, survey.greatest)) - low)
    return low - room <= survey.least and survey.greatest <= high + room


def _uses_16_bits(survey: Survey) -> bool:
    wide = survey.extremes[survey.storage == Storage.FILE_16]
    return bool(wide.size and wide.max() >= _FOURTEEN_BITS)


def _floats(values: Array) -> Array:
    return values.astype(np.float32, copy=False)


def as_levels(array: Array) -> Array:
    """What `leveller` gives, as float32."""
    return array / np.float32(255) if array.dtype == np.uint8 else _floats(array)
