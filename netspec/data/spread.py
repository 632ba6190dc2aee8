"""How far the training examples' values reach, to tell when other data is on another scale."""

from typing import NamedTuple

import numpy as np

from netspec.data.examples import Array

A_SAMPLE = 8
"""So many examples say something of their data's scale. Fewer may just be unusual."""
_SHIFT = 0.4
_GROSS = 8
_TINY = 1 / 50


class Spread(NamedTuple):
    least: float
    greatest: float
    core: tuple[float, float] | None = None
    """Nineteen in twenty examples reach down to the first, and as many up to the second."""
    usual: float = 0
    """The median size of an example's largest value, which no outlier moves."""

    @classmethod
    def of(cls, extremes: Array) -> "Spread":
        """From the least and the greatest value of each example."""
        lows, highs = extremes.T
        core = float(np.quantile(lows, 0.95)), float(np.quantile(highs, 0.05))
        usual = float(np.median(np.abs(extremes).max(axis=1)))
        whole = float(lows.min()), float(highs.max())
        return cls(*whole, core if len(lows) >= A_SAMPLE else None, usual)

    def excludes(self, extremes: Array) -> bool:
        low, high = np.median(extremes, axis=0).tolist()
        size = max(self.greatest, -self.least)
        span = (self.greatest - self.least) or size
        beyond = max(high - self.greatest, self.least - low)
        largest = float(np.abs(extremes).max())
        is_tiny = 0 < largest < _TINY * (self.usual or size)
        if len(extremes) < A_SAMPLE or self.core is None:
            quiet = self.core is not None and largest >= _TINY * max(self.core[1], -self.core[0])
            return beyond > _GROSS * span or (is_tiny and not quiet)
        lowest, highest = np.quantile(extremes[:, 0], 0.05), np.quantile(extremes[:, 1], 0.95)
        short = float(max(self.core[1] - highest, lowest - self.core[0]))
        # With values far from 0, a drift of the whole span is still the same scale.
        room = _SHIFT * max(span, size / 4)
        return max(beyond, short) > room or is_tiny
