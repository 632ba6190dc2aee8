"""Steps, each of which is one of LiteRT's builtin operators and the tensor that it makes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from netspec.ir.shapes import Shape

KERNELS = frozenset(
    {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
    | {"CONV_3D", "CONV_3D_TRANSPOSE"}
)
"""The operators with a kernel and a bias."""


class Affine(NamedTuple):
    """x·factor + offset for each channel. With an `owner`, that node's weights give both."""

    factor: float | tuple[float, ...] = 1
    offset: float | tuple[float, ...] = 0
    owner: str = ""


class Window(NamedTuple):
    size: Shape
    stride: Shape
    dilation: Shape
    same: bool = False
    groups: int = 1


@dataclass(frozen=True)
class Addend:
    """The constant of an ADD that differs from position to position."""

    source: Literal["table", "tokens", "relative", "mask"]
    shape: Shape


class Step(NamedTuple):
    operator: str
    """LiteRT's name for it, or `INPUT`. Until `fused` has run, there is also `AFFINE`."""
    inputs: tuple[int, ...]
    """The places of earlier steps."""
    shape: Shape
    """That of its tensor in the file."""
    option: object = None
    """The operator's setting: a `Window`, some axes, a slope, the prefix of a kernel's name."""
    owner: str = ""
    """The node whose weights it takes. A kernel without one is all ones."""
    before: Affine = Affine()
    """A uniform change of its input that is folded into its kernel."""
    after: tuple[Affine, ...] = ()
    """Changes of its result that are folded into its constants."""
    activation: str = ""
    node: str = ""
    """The node that it is made for."""

    def reading(self, inputs: tuple[int, ...]) -> "Step":
        return self if inputs == self.inputs else Step(self.operator, inputs, *self[2:])


class Program(NamedTuple):
    """Steps in the order in which they run, inputs first, and the places of the outputs."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]


def held(shape: Shape) -> Shape:
    """A node's shape between steps: a batch of 1, and a 1D signal as a map of one row."""
    return (1, 1, *shape) if len(shape) == 2 else (1, *shape)


class Writer:
    """Collects steps. One that is there already, or that changes nothing, is not added."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.node = ""
        self.owner = ""
        self.input_shapes: tuple[Shape, ...] = ()
        self._places: dict[object, int] = {}

    def shape(self, x: int) -> Shape:
        return self.steps[x].shape

    def add(
        self,
        operator: str,
        *inputs: int,
        shape: Shape = (),
        option: object = None,
        owner: str = "",
        after: tuple[Affine, ...] = (),
    ) -> int:
        """The place of the step. Without a `shape`, it keeps that of its first input."""
        shape = shape or self.shape(inputs[0])
        step = Step(operator, inputs, shape, option, owner, after=after, node=self.node)
        place = self._places.setdefault(step[:-1], len(self.steps))
        if place == len(self.steps):
            self.steps.append(step)
        return place

    def affine(
        self, x: int, factor: float | tuple[float, ...] = 1, offset: float | tuple[float, ...] = 0
    ) -> int:
        if (factor, offset) == (1, 0):
            return x
        return self.add("AFFINE", x, after=(Affine(factor, offset),))

    def learned_affine(self, x: int) -> int:
        return self.add("AFFINE", x, after=(Affine(owner=self.owner),))

    def reshape(self, x: int, shape: Shape) -> int:
        if self.steps[x].operator == "RESHAPE":
            x = self.steps[x].inputs[0]
        return x if shape == self.shape(x) else self.add("RESHAPE", x, shape=shape)

    def transpose(self, x: int, order: Shape) -> int:
        shape = tuple(self.shape(x)[axis] for axis in order)
        moved = [axis for axis in order if self.shape(x)[axis] > 1]
        if moved == sorted(moved):
            return self.reshape(x, shape)
        return self.add("TRANSPOSE", x, shape=shape, option=order)

    def product(self, x: int, y: int) -> int:
        """x·yᵀ. For any other form, TensorFlow Lite Micro keeps a transposed copy for good."""
        return self.add("BATCH_MATMUL", x, y, shape=(*self.shape(x)[:-1], self.shape(y)[-2]))

    def pad(self, x: int, sides: tuple[tuple[int, int], ...], operator: str = "PAD") -> int:
        """`sides` are for the last axes, the channels included."""
        sides = ((0, 0),) * (len(self.shape(x)) - len(sides)) + sides
        shape = tuple(size + sum(cells) for size, cells in zip(self.shape(x), sides, strict=True))
        return x if shape == self.shape(x) else self.add(operator, x, shape=shape, option=sides)

    def cut(self, x: int, start: Shape, shape: Shape) -> int:
        """`start` is for the last axes, the channels included."""
        start = (0,) * (len(shape) - len(start)) + start
        return x if shape == self.shape(x) else self.add("SLICE", x, shape=shape, option=start)

    def gather(self, x: int, axis: int, cells: tuple[int, ...]) -> int:
        """`axis` counts from the end."""
        shape = list(self.shape(x))
        if cells == tuple(range(shape[axis])):
            return x
        shape[axis] = len(cells)
        return self.add("GATHER", x, shape=tuple(shape), option=(len(shape) + axis, cells))

    def reduce(self, operator: str, x: int, axes: Shape, keep: bool = True) -> int:
        sizes = enumerate(self.shape(x))
        shape = tuple(1 if a in axes else size for a, size in sizes if keep or a not in axes)
        if all(self.shape(x)[axis] == 1 for axis in axes):
            return self.reshape(x, shape)
        return self.add(operator, x, shape=shape, option=(axes, keep))
