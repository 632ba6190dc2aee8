"""A part of a data set as the trainer takes it: whole arrays, or a stream of batches."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from netspec.data.examples import Array

Batch = tuple[tuple[Array, ...], tuple[Array, ...]]
"""An array for each input of the net, and one of labels for each output."""

IN_MEMORY_BYTES = 256 * 2**20
"""Arrays that fitting makes much larger than their source stream, once they pass this size."""


class Column(Protocol):
    """One input or one output's labels, of all examples. An array is a column."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Array, /) -> Array: ...


class Lazy:
    """Some rows of a column, read when they are asked for."""

    def __init__(self, rows: Array, read: Callable[[Array], Array]) -> None:
        self._rows = rows
        self._read = read

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Array) -> Array:
        return self._read(self._rows[rows])


def converted(source: Array, rows: Array, read: Callable[[Array], Array]) -> Column:
    """`read(rows)` of `source`: at once if that takes little memory, or else batch by batch."""
    size = read(rows[:1]).nbytes * len(rows)
    if size <= max(IN_MEMORY_BYTES, 2 * source[:1].nbytes * len(rows)):
        return np.ascontiguousarray(read(rows))
    return Lazy(rows, read)


class Part:
    """Examples fitted to a net, as levels. 8-bit pixels stay uint8 until they reach the device."""

    def __init__(self, inputs: Sequence[Column], labels: Sequence[Column]) -> None:
        self._columns = (*inputs, *labels)
        self._inputs = len(inputs)

    def __len__(self) -> int:
        return len(self._columns[0])

    @property
    def arrays(self) -> Batch | None:
        """All examples; None if the part streams."""
        arrays = [column for column in self._columns if isinstance(column, np.ndarray)]
        return self._paired(arrays) if len(arrays) == len(self._columns) else None

    def only(self, rows: Array) -> "Part":
        """Those examples. What streams here streams there."""
        columns = [
            each[rows] if isinstance(each, np.ndarray) else Lazy(rows, each.__getitem__)
            for each in self._columns
        ]
        return Part(columns[: self._inputs], columns[self._inputs :])

    def take(self, rows: Array) -> Batch:
        return self._paired([column[rows] for column in self._columns])

    def batches(self, order: Sequence[int] | Array, size: int) -> Iterator[Batch]:
        """The examples `order`, `size` at a time. The last batch may be smaller."""
        rows = np.asarray(order, np.int64)
        groups = [rows[start : start + size] for start in range(0, len(rows), size)]
        if self.arrays or len(groups) < 2:
            yield from map(self.take, groups)
            return
        with ThreadPoolExecutor(1) as reader:  # which stays a batch ahead of the caller
            coming = reader.submit(self.take, groups[0])
            for group in groups[1:]:
                ready, coming = coming, reader.submit(self.take, group)
                yield ready.result()
            yield coming.result()

    def _paired(self, arrays: Sequence[Array]) -> Batch:
        return tuple(arrays[: self._inputs]), tuple(arrays[self._inputs :])
