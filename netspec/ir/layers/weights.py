"""The stored numbers of a layer, in netspec's own layout. Each target derives its own from it."""

from collections.abc import Iterable
from itertools import groupby
from math import prod
from typing import Literal, NamedTuple

from netspec.ir.layers.formula import Figure, plus, times
from netspec.ir.shapes import Shape

Role = Literal["outputs", "window", "inputs", "kernels", "inner", "positions"]
"""What an axis of a weight runs over.

`outputs` are the channels of the result, and `inputs` the channels that one of them reads.
There is a `window` axis for each spatial axis, in their order. `kernels` are the entries of a
connection table, row after row, or those that one input map of a grouped `deconv` has.
`inner` are channels or heads that exist only inside the layer, and
`positions` are cells, or offsets between cells, that each have numbers of their own.
"""

Effect = Literal["scales", "shifts"]


class Weight(NamedTuple):
    name: str
    shape: Shape
    axes: tuple[Role, ...]
    trained: bool = True
    effect: Effect | None = None
    """Before its activation, a layer's result is a part in proportion to the weight that
    `scales`, plus the weight that `shifts`. Other weights act in neither way."""

    @property
    def output_axis(self) -> int | None:
        """The axis that has one entry for each channel of the result, if there is one."""
        return self.axes.index("outputs") if "outputs" in self.axes else None

    @property
    def is_kernel(self) -> bool:
        """Whether it mixes inputs, as opposed to biases, factors and tables."""
        return not {"window", "inputs"}.isdisjoint(self.axes)

    @property
    def fan_in(self) -> int:
        """How many of a kernel's numbers one output has."""
        sizes = zip(self.shape, self.axes, strict=True)
        return prod(size for size, role in sizes if role in ("window", "inputs"))

    @property
    def size(self) -> Figure:
        """`6·(5·5·1)`: the brackets hold what one output or one kernel has."""
        sizes = zip(self.shape, self.axes, strict=True)
        runs = groupby(sizes, lambda axis: axis[1] in ("window", "inputs"))
        factors = [times(*(size for size, _ in run)) for _, run in runs]
        return times(*factors) if factors else 1


def kernel(outputs: int, window: Shape = (), inputs: int | None = None) -> Weight:
    """`(outputs, *window, inputs)`. Without `inputs`, each output reads one channel."""
    axes: tuple[Role, ...] = ("outputs", *window_axes(window))
    if inputs is None:
        return Weight("kernel", (outputs, *window), axes, effect="scales")
    return Weight("kernel", (outputs, *window, inputs), (*axes, "inputs"), effect="scales")


def window_axes(window: Shape) -> tuple[Role, ...]:
    return tuple("window" for _ in window)


def position_axes(sizes: Shape) -> tuple[Role, ...]:
    return tuple("positions" for _ in sizes)


def by_channel(
    name: str, channels: int, effect: Effect | None = None, trained: bool = True
) -> Weight:
    """One number for each channel of the result."""
    return Weight(name, (channels,), ("outputs",), trained, effect)


def bias(channels: int, present: bool = True) -> tuple[Weight, ...]:
    return (by_channel("bias", channels, "shifts"),) if present else ()


def total(weights: Iterable[Weight]) -> Figure:
    """The sum of the sizes, in which equal neighbours make one product."""
    runs = [list(run) for _, run in groupby(weights, lambda each: each.shape)]
    return plus(*(times(len(run), run[0].size) if run[1:] else run[0].size for run in runs))
