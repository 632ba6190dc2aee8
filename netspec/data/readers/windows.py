"""A table with a row for each time step, cut into windows of the net's length."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from netspec.data.digests import digest
from netspec.data.examples import Array, Examples, Wanted
from netspec.data.readers.row_marks import row_marks
from netspec.diagnostics import DataError

_IN_ORDER = 0.8


def windows_of(steps: Examples, wanted: Wanted, times: Array | None = None) -> Examples:
    """Windows lie within one group. Without groups, they lie within pieces that serve as such.

    So windows that overlap always share a group, and with it a part. `times` has the order
    in time of all the table's rows.
    """
    length = wanted.shape[0]
    names = np.zeros(steps.size, int) if steps.groups is None else steps.groups
    steps = steps.take(np.argsort(np.unique(names, True, True)[1][_codes(names)], kind="stable"))
    (values,), names = steps.inputs, names if steps.groups is None else steps.groups
    assert steps.places is not None
    # Where a part's rows do not follow one another in the file, its series breaks off.
    breaks = (names[1:] != names[:-1]) | ((np.diff(steps.places) != 1) & (steps.groups is None))
    if times is not None:
        breaks = _with_restarts(breaks, steps, times[steps.places], length)
    changes = _label_changes(steps, wanted)
    if _covered(breaks | changes, length) >= _covered(breaks, length) / 2:
        breaks |= changes  # most windows can have one label throughout
    pieces = [*pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), steps.size])]
    if steps.groups is None and wanted.is_labelled:
        pieces = [each for piece in pieces for each in _cut(values, *piece, length)]
    step = wanted.window_step or max(1, length // 2)
    starts = [
        (start, number)
        for number, (first, stop) in enumerate(pieces)
        if stop - first >= length
        for start in dict.fromkeys([*range(first, stop - length, step), stop - length])
    ]
    if not starts:
        raise DataError(f"{steps.name} has no {length:,} rows on end, which one window takes")
    firsts, numbers = np.array(starts).T
    rows = firsts[:, None] + np.arange(length)
    labels = tuple(_window_labels(each[rows], wanted) for each in steps.labels)
    groups = names[firsts]
    if steps.groups is None:  # by content, which tells them from the pieces of another series
        groups = np.array([digest(values[a:b].astype(np.float32)) for a, b in pieces], "u8")[
            numbers
        ]
    marks = row_marks(values)[rows].reshape(len(rows), -1) if labels else None
    return Examples(steps.name, (values[rows],), labels, groups, steps.places[firsts], marks)


def _with_restarts(breaks: Array, steps: Examples, times: Array, length: int) -> Array:
    """Where the time goes back, another series begins; unless that leaves too few windows."""
    back = (np.diff(times) < 0) & ~breaks
    if _covered(breaks | back, length) < _covered(breaks, length) * _IN_ORDER:
        assert steps.places is not None
        raise DataError(
            f"the rows of {steps.name} are not in order of time: it goes back {back.sum():,} times,"
            f" first in row {steps.places[back.argmax() + 1] + 1:,} below the header",
            help="sort them from the earliest; or name the column that tells series apart"
            " with --group-column",
        )
    return np.asarray(breaks | back)


def classes_without_window(steps: Sequence[Examples], windows: Sequence[Examples]) -> list[str]:
    """Such a name is most often a slip, which would cut the series where it stands."""

    def names(parts: Sequence[Examples]) -> set[str]:
        texts = (labels for part in parts for labels in part.labels if labels.dtype.kind == "U")
        return {name for labels in texts for name in np.unique(labels).tolist()}

    return sorted(names(steps) - names(windows))


def _codes(array: Array) -> Array:
    return np.asarray(np.unique(array, return_inverse=True)[1]).reshape(array.shape)


def _label_changes(steps: Examples, wanted: Wanted) -> Array:
    changes = np.zeros(steps.size - 1, bool)
    for labels in steps.labels if wanted.classes and not wanted.has_positions else ():
        changes |= (labels[1:] != labels[:-1]).reshape(len(changes), -1).any(axis=1)
    return changes


def _covered(breaks: Array, length: int) -> int:
    """The rows that lie in pieces long enough for a window."""
    sizes = np.diff([0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1])
    return int(sizes[sizes >= length].sum())


def _cut(values: Array, first: int, stop: int, length: int) -> list[tuple[int, int]]:
    """Pieces of about two windows. The values choose the cuts, so that rows added elsewhere in
    the file leave the windows as they were, and a later run knows them again."""
    if stop - first < 2 * length + 1:
        return [(first, stop)]
    floats = np.ascontiguousarray(values[first:stop], np.float32)
    marks = np.array([digest(floats[max(0, i - 3) : i + 1]) for i in range(len(floats))], np.uint64)
    lowest = sliding_window_view(marks, 2 * length + 1).argmin(axis=1) == length
    cuts = [first, *(np.flatnonzero(lowest) + first + length).tolist(), stop]
    # A flat or strictly periodic stretch has no such cuts.
    even = (
        range(a, b - 2 * length, 2 * length) if b - a > 6 * length else [a]
        for a, b in pairwise(cuts)
    )
    return [*pairwise([*(cut for some in even for cut in some), stop])]


def _window_labels(labels: Array, wanted: Wanted) -> Array:
    """From each step's: all of them, a window's commonest class, or the number at its end."""
    if wanted.has_positions:
        return labels
    if not wanted.classes or labels.ndim > 2:
        return labels[:, -1]
    codes = _codes(labels)
    places = [int(np.argmax(row == np.bincount(row).argmax())) for row in codes]
    return np.asarray(labels[np.arange(len(labels)), places])
