"""Attention, and the learned numbers that tell it where a position is."""

from collections.abc import Sequence
from math import prod
from typing import Annotated, Literal, Self

from pydantic import model_validator

from netspec.ir.layers.arguments import (
    ArgumentError,
    Checked,
    Count,
    Extra,
    Flag,
    Init,
    OptionalPositive,
    OptionalSizes,
    Share,
    Sizes,
    integer,
    word,
)
from netspec.ir.layers.base import GLOROT, Field, Trainable
from netspec.ir.layers.formula import Counts, Figure, equation, plus, times
from netspec.ir.layers.meanings import Meaning
from netspec.ir.layers.traits import Trait
from netspec.ir.layers.weights import Weight, bias, kernel, position_axes, total
from netspec.ir.partition import Partition, Plan, sampled
from netspec.ir.shapes import MismatchError, Shape, ShapeError, by_axis, shape_text, spatial

_OptionalCount = Annotated[int | None, Checked(integer)]
_OF_PROJECTIONS = ("units", "qkv_bias", "bias", "init")


class Attention(Trainable):
    """Multi-head attention among all positions: softmax(scale·q·k)·v, between dense projections.

    `key_size` is channels / `heads` by default, `value_size` is `key_size`, `scale` is
    1/√`key_size`, and `units`, the channels of the result, are those of the input. `keys=LABEL`
    takes keys and values from another tensor, which may have any positions and channels. `dropout`
    acts on the softmax.

    `window` keeps attention within tiles, whose cells lie `dilation` apart. The input is first
    padded at the end with zeros, to whole tiles. `shift` moves the tiles as in Swin: cells wrap
    round, and 100 is taken off a score across the seam. An axis that one tile covers is not
    shifted.

    `relative` adds a learned bias for each head and each offset within a window: `signed` as in
    Swin, or `absolute` as in LeViT. Queries are taken to be spread evenly over `keys`.

    With `project=false` there are no projections. The input's channels are then the queries, keys
    and values side by side, each head after head; `keys` would hold the last two.
    """

    kind = "attention"
    family = "attention"
    traits = Trait.COUNTS_FOR_DEPTH
    keras = "`MultiHeadAttention` has no windows and no relative bias."
    labels = ("keys",)
    keyword_only = Trainable.keyword_only | {*labels}

    heads: Count
    key_size: _OptionalCount = None
    value_size: _OptionalCount = None
    units: _OptionalCount = None
    window: OptionalSizes = None
    shift: Extra = 0
    dilation: Sizes = 1
    relative: Annotated[
        Literal["none", "signed", "absolute"],
        Checked(lambda value: word(value, "none", "signed", "absolute")),
    ] = "none"
    scale: OptionalPositive = None
    project: Flag = True
    qkv_bias: Flag = True
    bias: Flag = True
    dropout: Share = 0
    init: Init = GLOROT

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in () if self.project else _OF_PROJECTIONS:
            if getattr(self, name) != self.__pydantic_fields__[name].default:
                raise ArgumentError(f"`{name}` has no effect with project=false", "leave it out")
        return self

    def plan(self, shape: Shape, /, *others: Shape) -> Plan:
        """Raises ShapeError if the inputs do not suit."""
        axes, keys = self._partition(shape), (shape, *others)[-1][:-1]
        if not keys:
            message = f"`keys` needs positions, but is a flat tensor of {others[0][0]}"
            raise ShapeError(message, "label the tensor before any flatten or global pooling")
        sizes = self._head_sizes(shape, *others)
        if self.window or any(axis.dilation > 1 for axis in axes):
            if keys != shape[:-1]:
                raise self._other_keys("windows need the same positions in both", shape, *others)
            return Plan(*sizes, axes, tuple(axis.size for axis in axes))
        if self.relative != "none" and not _samples(shape[:-1], keys):
            needs = "a relative bias needs a query at every n-th key"
            raise self._other_keys(needs, shape, *others)
        return Plan(*sizes, axes, keys)

    def _partition(self, shape: Shape) -> tuple[Partition, ...]:
        lengths = spatial(shape, self.kind)
        steps, shifts = (by_axis(getattr(self, n), shape, n) for n in ("dilation", "shift"))
        if any(shifts) and (not self.window or max(steps) > 1):
            raise ShapeError("`shift` needs a `window`, and no `dilation`")
        whole = tuple(-(-length // step) for length, step in zip(lengths, steps, strict=True))
        sizes = by_axis(self.window or whole, shape, "window")
        if any(shift >= size for shift, size in zip(shifts, sizes, strict=True)):
            raise ShapeError("`shift` must be less than `window`", "Swin shifts by half a window")
        return tuple(
            Partition(length, size, step, shift * (length > size))
            for length, size, step, shift in zip(lengths, sizes, steps, shifts, strict=True)
        )

    def _head_sizes(self, shape: Shape, /, *others: Shape) -> tuple[int, int]:
        heads, channels = self.heads, shape[-1]
        if not self.key_size and channels % heads:
            message = f"{channels} channels do not divide into {heads} heads"
            raise ShapeError(message, "change `heads`" + ", or give a `key_size`" * self.project)
        each = channels // heads
        if not (self.project or others):
            each = (each - self.value_size) // 2 if self.value_size else each // 3
        key = self.key_size or max(1, each)
        value = self.value_size or key
        needed = [heads * size for size in ((key, key + value) if others else (2 * key + value,))]
        if not self.project and needed != (given := [one[-1] for one in (shape, *others)]):
            raise ShapeError(
                f"with project=false, heads of {key} for a key and {value} for a value need"
                f" {' and '.join(map(str, needed))} channels, not {' and '.join(map(str, given))}",
                "the channels are the queries, then the keys, then the values",
            )
        return key, value

    @staticmethod
    def _other_keys(needs: str, shape: Shape, keys: Shape) -> MismatchError:
        return MismatchError(
            f"the input is {shape_text(shape)} and `keys` is {shape_text(keys)}, but {needs}"
        )

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        values = self.heads * self.plan(shape, *others).value_size
        return (*shape[:-1], (self.units or shape[-1]) if self.project else values)

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        projections = [each for pair in self._projections(shape, *others) for each in pair]
        if self.relative == "none":
            return tuple(projections)
        offsets = self.plan(shape, *others).offsets(self.relative == "signed")
        table = Weight("table", (self.heads, *offsets), ("inner", *position_axes(offsets)))
        return (*projections, table)

    def _projections(self, shape: Shape, /, *others: Shape) -> list[tuple[Weight, ...]]:
        """The kernel and any bias of the queries, the keys, the values and the result."""
        if not self.project:
            return []
        key, value, *_ = self.plan(shape, *others)
        source, units = (shape, *others)[-1], self.units or shape[-1]

        def inner(name: str, size: int, inputs: int) -> tuple[Weight, ...]:
            matrix = Weight(f"{name}_kernel", (self.heads * size, inputs), ("inner", "inputs"))
            offsets = Weight(f"{name}_bias", (self.heads * size,), ("inner",))
            return (matrix, offsets) if self.qkv_bias else (matrix,)

        return [
            inner("query", key, shape[-1]),
            inner("key", key, source[-1]),
            inner("value", value, source[-1]),
            (kernel(units, inputs=self.heads * value), *bias(units, self.bias)),
        ]

    def weight_arithmetic(self, trained: Sequence[Weight]) -> Figure:
        return total(sorted(trained, key=lambda each: "inputs" not in each.axes))

    def work(self, output: Shape, shape: Shape, /, *others: Shape) -> Counts:
        plan = self.plan(shape, *others)
        queries, keys = plan.queries, plan.windows * prod(plan.keys)
        products = times(self.heads, queries, prod(plan.keys), plus(plan.key_size, plan.value_size))
        by_positions: dict[int, list[Weight]] = {}
        projections = self._projections(shape, *others)
        for positions, weights in zip((queries, keys, keys, queries), projections, strict=False):
            by_positions.setdefault(positions, []).extend(weights)

        def cost(biases: bool) -> Figure:
            parts = (
                times(count, self.weight_arithmetic([w for w in all_ if biases or w.shape[1:]]))
                for count, all_ in by_positions.items()
            )
            return plus(*parts, products)

        return Counts(connections=cost(biases=True), macs=cost(biases=False))

    def inner_values(self, shape: Shape, /, *others: Shape) -> int:
        plan = self.plan(shape, *others)
        cells = plan.queries + plan.windows * prod(plan.keys)
        projected = cells * (plan.key_size + plan.value_size) * self.project
        return self.heads * (plan.queries * prod(plan.keys) + projected)

    def field(self, field: Field, shape: Shape, output: Shape) -> Field | None:
        return None

    def canonical(self, shape: Shape) -> Self:
        layer, channels = super().canonical(shape), shape[-1]
        key = self.key_size or (channels // self.heads if self.project else None)
        defaults = {"value_size": key, "units": channels, "scale": key and key**-0.5}
        same = {name: None for name, value in defaults.items() if getattr(self, name) == value}
        # Without projections, only `keys` can leave the input's channels to the queries alone.
        parts = (1,) if self.project or self.value_size not in (None, key) else (1, 3)
        if key and channels in (part * self.heads * key for part in parts):
            same["key_size"] = None
        return layer.model_copy(update=same)


def _samples(queries: Shape, keys: Shape) -> bool:
    """Whether some stride on each axis leaves as many cells of `keys` as there are queries."""
    return len(queries) == len(keys) and all(
        len(sampled(n, m)) == n for n, m in zip(queries, keys, strict=True)
    )


class Positions(Trainable):
    """Adds a learned number to each channel of each position. They start as `normal(0.02)`."""

    kind = "positions"
    family = "attention"

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        spatial(shape, self.kind)
        return shape

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return (Weight("table", shape, (*position_axes(shape[:-1]), "outputs")),)

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return inputs[0].transformed()


class ClassToken(Trainable):
    """Lays all positions in one row, and puts `count` learned ones before them.

    They start as `normal(0.02)`. Of n + 1 positions, `crop(((0, n),))` keeps only the token.
    """

    kind = "class_token"
    family = "attention"

    count: Count = 1

    def output_shape(self, shape: Shape, /, *others: Shape) -> Shape:
        return (self.count + prod(spatial(shape, self.kind)), shape[-1])

    def weights(self, shape: Shape, /, *others: Shape) -> tuple[Weight, ...]:
        return (Weight("tokens", (self.count, shape[-1]), ("positions", "outputs")),)

    def meaning(self, inputs: Sequence[Meaning], shape: Shape, /, *others: Shape) -> Meaning:
        return inputs[0].transformed()

    def field(self, field: Field, shape: Shape, output: Shape) -> Field | None:
        return None

    def size_arithmetic(self, shape: Shape) -> list[str]:
        return [equation(plus(self.count, times(*shape[:-1])))]
