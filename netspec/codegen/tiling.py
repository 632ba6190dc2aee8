"""The geometry of attention's windows, which a generated module carries a copy of."""

from math import prod
from typing import Any


class Tiling:
    """How positions fall into windows, whose cells lie `dilation` apart."""

    def __init__(self, lengths: Any, window: Any, shift: Any, dilation: Any) -> None:
        def by_axis(value: Any) -> Any:
            return [value] * len(lengths) if isinstance(value, int) else value

        self.lengths, self.sizes, self.shifts, self.padded = lengths, [], [], []
        self.tiles = []  # by axis: blocks, cells of a window, windows of a block
        for axis, length in enumerate(lengths):
            step = by_axis(dilation)[axis]
            size = by_axis(window)[axis] if window else -(-length // step)
            blocks = -(-length // (size * step))
            self.sizes.append(size)
            self.shifts.append(by_axis(shift)[axis] if blocks > 1 else 0)
            self.padded.append(blocks * size * step)
            self.tiles += [blocks, size, step]
        self.count = prod(self.padded) // prod(self.sizes)
