"""What one look at each example finds: how it is stored, its extremes, and its identity."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from netspec.data.digests import digest
from netspec.data.examples import Array

# So many values at a time stay in the processor's cache.
_CHUNK = 2**17
# What people divide pixels by. A copy that was divided so is the same example.
_DIVISORS = (1, 255, 256)
_ROUNDING = np.float32(3e-7)
# So many grey values do not all lie within three decimals of a pixel's by chance.
_MANY_GREYS, _THREE_DECIMALS = 16, 5.1e-4
_SAMPLE = 32
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Storage(IntEnum):
    BYTES = 0
    WHOLE = 1
    """Whole numbers in any other type than uint8."""
    FLOATS = 2
    FILE_8 = 3
    FILE_16 = 4
    FILE_FLOAT = 5

    @classmethod
    def of(cls, array: Array) -> "Storage":
        if array.dtype == np.uint8:
            return cls.BYTES
        return cls.FLOATS if array.dtype.kind == "f" else cls.WHOLE


class Survey(NamedTuple):
    """Arrays with a row for each example of one input."""

    storage: Array
    extremes: Array
    """The least and the greatest value."""
    ids: Array
    """Two 64-bit digests: of the values; and of a file's bytes, or else the same again."""

    def take(self, rows: Array) -> "Survey":
        return Survey(*(array[rows] for array in self))

    @property
    def least(self) -> float:
        return float(self.extremes[:, 0].min())

    @property
    def greatest(self) -> float:
        return float(self.extremes[:, 1].max())

    def all_are(self, *storages: Storage) -> bool:
        return bool(np.isin(self.storage, storages).all())


def survey_of(batch: Array) -> Survey:
    """An example's digest does not depend on its type or shape, nor on the other examples."""
    rows = batch.reshape(len(batch), -1)
    extremes, ids = np.empty((len(rows), 2)), np.empty((len(rows), 2), np.uint64)
    may_be_grey = batch.ndim == 4 and batch.shape[-1] == 3
    step = max(1, _CHUNK // rows.shape[1])
    for start in range(0, len(rows), step):
        some = slice(start, start + step)
        chunk = rows[some] if rows.dtype == np.uint8 else rows[some].astype(np.float32, copy=False)
        extremes[some, 0], extremes[some, 1] = chunk.min(axis=1), chunk.max(axis=1)
        plain = _canonical(chunk, extremes[some])
        digests = map(digest, map(_once, plain) if may_be_grey else plain)
        ids[some] = np.array([*digests], np.uint64)[:, None]
    return Survey(np.full(len(rows), Storage.of(batch)), extremes, ids)


def digest_of(image: Array, extremes: tuple[float, float]) -> int:
    """What `survey_of` gives for one HxWxC image."""
    row = image.ravel()
    if row.dtype != np.uint8 or extremes[1] == 1:
        (row,) = _canonical(row[None].astype(np.float32), np.array([extremes]))
    return digest(_once(row) if image.shape[-1] == 3 else row)


def has_fractions(batch: Array) -> bool:
    """Whether rounding would change these examples, other than to the same 8-bit pixels."""
    if batch.dtype.kind != "f":
        return False
    some = batch[:: 1 + len(batch) // _SAMPLE]
    rows = some.reshape(len(some), -1).astype(np.float32)
    extremes = np.stack([rows.min(axis=1), rows.max(axis=1)], axis=1)
    return any(row.dtype != np.uint8 for row in _canonical(rows, extremes))


def joined_ids(surveys: tuple[Survey, ...]) -> Array:
    """The identities of examples that have several inputs."""
    ids = surveys[0].ids
    for survey in surveys[1:]:
        ids = ids * _MIXER + survey.ids
    return ids


def _canonical(chunk: Array, extremes: Array) -> list[Array]:
    """Each row as 8-bit pixels if it is such, however it was divided; or else as float32."""
    low, high = extremes.T
    if chunk.dtype == np.uint8:
        rows = list(np.ascontiguousarray(chunk))
        for index in np.flatnonzero(high == 1).tolist():
            rows[index] = rows[index] * np.uint8(255)
        return rows
    found: dict[int, Array] = {}
    open_rows = low >= 0
    for divisor in _DIVISORS:
        # Rows of 0 and 1 are left to 255. A few values rule most others out.
        top, slack = high * divisor, divisor * _THREE_DECIMALS
        few = np.column_stack([top, chunk[:, :: 1 + chunk.shape[1] // 4] * np.float64(divisor)])
        are_whole = (np.abs(few - np.rint(few)) < 1e-3 + slack).all(axis=1)
        fits = are_whole & (top < 255.5) & ((top > 1.5) | (high == 0))
        if (places := np.flatnonzero(open_rows & fits)).size:
            scaled = chunk[places] * np.float32(divisor)
            whole = np.rint(scaled)
            scaled -= whole
            exact = np.asarray((np.abs(scaled, out=scaled) <= whole * _ROUNDING).all(axis=1))
            for row in np.flatnonzero(~exact & (divisor > 1)).tolist():
                greys = np.count_nonzero((whole[row] > 0) & (whole[row] < whole[row].max()))
                exact[row] = greys >= _MANY_GREYS and scaled[row].max() <= slack
            found.update(zip(places[exact].tolist(), whole.astype(np.uint8)[exact], strict=True))
            open_rows[places[exact]] = False
    # Adding 0 makes −0 the same as 0.
    floats = chunk + np.float32(0) if len(found) < len(chunk) else chunk
    return [found.get(index, row) for index, row in enumerate(floats)]


def _once(pixels: Array) -> Array:
    """One channel of a grey image that has three."""
    middle = len(pixels) // 6 * 3
    if pixels[middle] != pixels[middle + 1] or pixels[middle] != pixels[middle + 2]:
        return pixels
    red = pixels[::3]
    is_grey = np.array_equal(red, pixels[1::3]) and np.array_equal(red, pixels[2::3])
    return red.copy() if is_grey else pixels
