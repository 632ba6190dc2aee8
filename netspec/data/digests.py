"""Digests beside those of an example's values: of its group, and of it written with fewer digits.

Runs keep them, so none may change between releases.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xxhash

from netspec.data.examples import Array

digest: Callable[[Any], int] = xxhash.xxh3_64_intdigest
"""Of bytes, or of an array in one piece."""

_ODD = np.uint64(0x9E3779B97F4A7C15)
_AXES, _GRIDS = 6, 5
# The sides of a cell, for copies with 3 or more decimals and for those with 5 or more.
_SIDES = (2.0**-8, 2.0**-15)
# Examples count as far apart if cells of so many times the volume still separate nearly all.
_ROOM, _NEARLY_ALL = 2**18, 0.95
_MOST_COPIES = 3


def mixed(words: Array) -> Array:
    """Each bit of a 64-bit word comes to depend on all the others."""
    for shift in (32, 29):
        words = (words ^ (words >> np.uint64(shift))) * _ODD
    return np.asarray(words ^ (words >> np.uint64(32)))


def distinct(*arrays: Array) -> Array:
    """Their digests, each once. Sorting is many times as fast as `np.unique`'s hashing."""
    digests = np.sort(np.concatenate(arrays, axis=None))
    return np.asarray(digests[np.append(True, digests[1:] != digests[:-1])[: len(digests)]])


def row_digests(words: Array) -> Array:
    """Of each row of an array of whole numbers, for rows too short to digest one by one."""
    factors = mixed(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return mixed(words.astype(np.uint64) @ factors + _ODD)


def group_digests(names: Array) -> Array:
    """A table's `007` is an array's 7, and `P1` is `p1`."""

    def of(name: object) -> int:
        text = (name.decode(errors="replace") if isinstance(name, bytes) else str(name)).strip()
        with suppress(ValueError):
            text = str(int(text.removesuffix(".0")))
        return digest(f"group {text.casefold()}".encode(errors="replace"))

    used, rows = np.unique(names.reshape(len(names)), return_inverse=True)
    return np.array([*map(of, used.tolist())], np.uint64)[rows]


def rounding_digests(inputs: Sequence[Array], exact: Array, others: Array) -> list[Array]:
    """Columns, of which an example shares at least one with a copy that has fewer decimals.

    An example is projected to a few axes, and known by its cell in each of some shifted grids: a
    small move cannot cross a border of them all. Cells are used only where the examples, which
    `exact` tells apart, lie far wider apart than that. `others` stands for their other inputs.
    """
    points, values = np.zeros((len(exact), _AXES)), 0
    for batch in inputs:
        rows = batch.reshape(len(batch), -1)
        points += rows @ _directions(values, rows.shape[1])
        values += rows.shape[1]
    points = (points / values**0.5).clip(-(2.0**40), 2.0**40)

    def cells(side: float, shift: float = 0.5) -> Array:
        return mixed(row_digests(np.floor(points / side + shift).astype(np.int64)) + others)

    columns, different = [], len(distinct(exact))
    for number, side in enumerate(_SIDES):
        wide = side * _ROOM ** (1 / min(values, _AXES))
        fine, coarse = (len(distinct(cells(each))) for each in (side, wide))
        if _MOST_COPIES * fine >= different and coarse >= _NEARLY_ALL * fine:
            grids = range(number * _GRIDS, (number + 1) * _GRIDS)
            columns += [cells(side, (grid + 0.5) / _GRIDS) + np.uint64(grid) for grid in grids]
    return columns


def _directions(first: int, count: int) -> Array:
    """Random weights with a deviation of 1."""
    words = mixed(np.arange(first * _AXES, (first + count) * _AXES, dtype=np.uint64) + _ODD)
    return ((words / 2.0**63 - 1) * 3**0.5).astype(np.float32).reshape(count, _AXES)
