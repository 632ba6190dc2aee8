"""What a row of a series is known by, in whichever window and file it turns up."""

import numpy as np

from netspec.data.digests import mixed, row_digests
from netspec.data.examples import Array

_CHANGES = 16
_STEP = 2.0**-9


def row_marks(values: Array) -> Array:
    """For each row: digests of what leads to it, of what follows, and of the former when rounded.

    One of the first two outlasts a cut near the row. 0 stands for none.
    """
    floats = values.astype(np.float32) + np.float32(0)
    exact = row_digests(floats.view(np.uint32))
    # The borders lie where no number with few digits does.
    steps = np.floor(floats.astype(float).clip(-(2.0**40), 2.0**40) / _STEP + 2**-0.5)
    before, after = _in_context(exact, 2), _in_context(mixed(exact)[::-1], 2)[::-1]
    return np.stack([before, after, _in_context(row_digests(steps.astype(np.int64)), 1)], axis=1)


def _in_context(rows: Array, most_repeats: int) -> Array:
    """Each row's digest with the last changes before it, however long it was flat between them.

    What the series has more often than `most_repeats` is periodic, and could be anywhere.
    """
    starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    lengths = np.diff(starts, append=len(rows))
    runs, contexts = mixed(rows[starts] + lengths.astype(np.uint64)), rows[starts]
    for back in range(1, _CHANGES + 1):
        contexts = mixed(contexts) + np.roll(runs, back)
    _, places, counts = np.unique(contexts, return_inverse=True, return_counts=True)
    is_known = (counts[places] <= most_repeats) & (np.arange(len(starts)) >= _CHANGES)
    offsets = (np.arange(len(rows)) - starts.repeat(lengths)).astype(np.uint64)
    return mixed(mixed(contexts).repeat(lengths) + offsets) * is_known.repeat(lengths)
