"""What one int8 operator takes in the file and in the arena. docs/devices.md has the method."""

from collections.abc import Hashable, Iterator
from math import prod
from typing import NamedTuple

from netspec.analysis.arena import aligned
from netspec.passes.litert.fusing import uniform
from netspec.passes.litert.steps import KERNELS, Addend, Step, Window


class Overhead(NamedTuple):
    """In bytes: measured with 64-bit pointers, and rounded up."""

    arena: int
    """The node, its settings, and what its kernel works out in advance."""
    file: int
    """The operator, its settings, and the tensor that it makes."""


OVERHEADS = {
    "INPUT": Overhead(0, 72),
    "CONV_2D": Overhead(184, 180),
    "DEPTHWISE_CONV_2D": Overhead(184, 212),
    "TRANSPOSE_CONV": Overhead(208, 188),
    "FULLY_CONNECTED": Overhead(184, 140),
    "BATCH_MATMUL": Overhead(176, 148),
    "AVERAGE_POOL_2D": Overhead(144, 160),
    "MAX_POOL_2D": Overhead(144, 160),
    "MEAN": Overhead(152, 132),
    "REDUCE_MAX": Overhead(152, 132),
    "ADD": Overhead(144, 144),
    "SUB": Overhead(160, 152),
    "MUL": Overhead(128, 144),
    "CONCATENATION": Overhead(160, 148),
    "QUANTIZE": Overhead(112, 108),
    "RELU": Overhead(104, 108),
    "LEAKY_RELU": Overhead(112, 124),
    "PRELU": Overhead(112, 124),
    "ELU": Overhead(336, 108),
    "HARD_SWISH": Overhead(104, 124),
    "LOGISTIC": Overhead(88, 108),
    "TANH": Overhead(88, 108),
    "RSQRT": Overhead(104, 108),
    "SOFTMAX": Overhead(168, 128),
    "LOG_SOFTMAX": Overhead(120, 120),
    "RESHAPE": Overhead(112, 120),
    "TRANSPOSE": Overhead(72, 120),
    "PAD": Overhead(136, 140),
    "MIRROR_PAD": Overhead(104, 140),
    "SLICE": Overhead(72, 120),
    "GATHER": Overhead(112, 140),
    "RESIZE_BILINEAR": Overhead(80, 152),
    "RESIZE_NEAREST_NEIGHBOR": Overhead(80, 144),
    "SPACE_TO_DEPTH": Overhead(80, 140),
    "DEPTH_TO_SPACE": Overhead(80, 140),
}
"""For each operator that TensorFlow Lite Micro has in int8."""

_INT32 = 4


class Constant(NamedTuple):
    """A constant tensor. Equal ones are stored once."""

    identity: Hashable
    size: int
    scales: int = 0


def constants(step: Step, channels: int, place: int) -> Iterator[Constant]:
    """`channels` are those of the step's first input."""
    operator, option, outputs = step.operator, step.option, step.shape[-1]
    if operator in KERNELS:
        window = option if isinstance(option, Window) else Window((), (), ())
        size = outputs * prod(window.size) * channels // window.groups
        folded = (step.before.factor, step.after, option if isinstance(option, str) else "")
        yield Constant((operator, step.owner, folded) if step.owner else place, size, outputs)
        yield Constant((place, "bias"), _INT32 * outputs, outputs)
    elif isinstance(option, Addend):
        yield Constant(place, prod(option.shape), 1)
    elif operator == "GATHER" and step.owner:
        yield Constant(place, _INT32 * step.shape[1])
    elif operator == "PRELU":
        yield Constant(place, outputs, 1)
    elif operator in ("MUL", "ADD") and len(step.inputs) == 1:
        change = uniform(step.after)
        if isinstance(option, tuple):
            yield Constant(place, prod(step.shape[:-1]), 1)
        elif change:
            yield Constant(("number", change.factor if operator == "MUL" else change.offset), 1, 1)
        else:
            yield Constant(place, outputs, 1)
    for numbers in _integers(step):
        yield Constant(numbers, _INT32 * len(numbers))


def _integers(step: Step) -> tuple[tuple[Hashable, ...], ...]:
    """The shapes, axes and places that the operator takes as inputs."""
    match step.operator, step.option:
        case "RESHAPE" | "TRANSPOSE_CONV", _:
            return (step.shape,)
        case "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR", _:
            return (step.shape[1:3],)
        case "SLICE", tuple(start):
            return start, step.shape
        case "PAD" | "MIRROR_PAD", tuple(sides):
            return (sum(sides, ()),)
        case (
            ("MEAN" | "REDUCE_MAX", (tuple(numbers), _))
            | ("GATHER", (_, tuple(numbers)))
            | ("TRANSPOSE", tuple(numbers))
        ):
            return (numbers,)
    return ()


def channel_tables(step: Step) -> int:
    """The bytes of a multiplier and a shift for each channel."""
    return 2 * aligned(_INT32 * step.shape[-1]) if step.operator in KERNELS else 0


def scratch(step: Step, rank: int) -> tuple[int, ...]:
    """The buffers that it needs while it runs: 32-bit sums, and counters for its input's axes."""
    sums, counter = _INT32 * prod(step.shape), _INT32 * rank
    match step.operator, step.option:
        case "TRANSPOSE_CONV", _:
            return (sums,)
        case "MIRROR_PAD", _:
            return counter, counter
        case "MEAN", (tuple(axes), _):
            return sums, counter, _INT32 * len(axes)
        case "REDUCE_MAX", (tuple(axes), _):
            return counter, _INT32 * len(axes)
    return ()
