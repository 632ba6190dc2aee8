"""Operations along any axes of any tensors, spelled out in layers that move little."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import prod
from string import ascii_letters

import numpy as np

from netspec.importers.common.arithmetic import rescale
from netspec.importers.common.arranging import Arranger, Indexed, at_most
from netspec.importers.common.layout import MOST_AXES, View, in_shape
from netspec.importers.common.padding import Sides
from netspec.importers.common.steps import Array, Step, UnsupportedError
from netspec.ir import layers
from netspec.ir.shapes import shortest

_MERGES = {"+": layers.Add(), "-": layers.Sub(), "*": layers.Mul()}


def matmul_letters(left: int, right: int, transposed: bool = False) -> tuple[str, str, str]:
    """Those of `matmul` on tensors of these ranks. The right one may be `transposed`."""
    stack = ascii_letters[: max(left, right, 2) - 2]
    rows, columns = "X" * (left > 1), "Z" * (right > 1)
    matrix = f"{columns}Y" if transposed else f"Y{columns}"
    return f"{stack}{rows}Y"[-left:], f"{stack}{matrix}"[-right:], stack + rows + columns


class Algebra(Arranger):
    def each_value(self, x: Indexed, layer: layers.Layer) -> Indexed:
        x = self.compact(x)
        return x._replace(step=self.builder.add(layer, x.step))

    def rescaled(self, x: Indexed, factor: float, offset: float = 0) -> Indexed:
        x = self.compact(x)
        return x._replace(step=rescale(self.builder, x.step, factor, offset))

    def binary(self, sign: str, left: Indexed, right: Indexed) -> Indexed:
        """One of + - * /, with NumPy's broadcasting."""
        shape = np.broadcast_shapes(left.shape, right.shape)
        left, right = (
            each.reshaped(*[1] * (len(shape) - len(each.shape)), *each.shape).collapsed()
            for each in (left, right)
        )
        if (number := self.number(right)) is not None:
            number = -number if sign == "-" else 1 / number if sign == "/" else number
            result = self.rescaled(left, *((1, number) if sign in "+-" else (number, 0)))
        elif sign == "/":
            result = self.binary("*", left, self._inverse(right))
        elif (number := self.number(left)) is not None:
            result = self.rescaled(
                right, *{"+": (1, number), "-": (-1, number)}.get(sign, (number, 0))
            )
        else:
            result = self._merged(_MERGES[sign], [left, right])
        return result._replace(index=np.broadcast_to(result.index, shape))

    def _inverse(self, x: Indexed) -> Indexed:
        if isinstance(power := x.step.layer, layers.Power):
            x = x._replace(step=x.step.inputs[0])
            return self.each_value(x, layers.Power(exponent=-power.exponent))
        return self.each_value(x, layers.Power(exponent=-1))

    def _merged(self, layer: layers.Layer, operands: list[Indexed]) -> Indexed:
        """In the layout of the step of one operand, if the other can follow it."""
        shape, init = np.broadcast_shapes(*(each.shape for each in operands)), layer == _MERGES["*"]
        main = max((0, 1), key=lambda number: self._precedence(operands[number]))
        x, other = self.compact(operands[main], init), operands[1 - main]
        self.anchor, operands[main] = x.step, x
        if x.shape == shape and x.is_whole:
            beside = np.broadcast_to(other.index, shape).ravel()[x.places()]
            follower = Indexed(other.step, beside.reshape(x.step.shape)).collapsed()
            if follower.index.size <= other.index.size:
                if other.step.shape == follower.shape[-1:] == (follower.index.size,):
                    follower = follower.reshaped(-1)  # a merge repeats a flat tensor by itself
                steps = [x.step, self.step(follower, init)]
                return x._replace(step=self.builder.add(layer, *steps[:: -1 if main else 1]))

        def repeats(axis: int) -> tuple[bool, ...]:
            return tuple(each.shape[axis] == 1 for each in operands)

        order = [a for a, size in enumerate(shape) if x.shape[a] < size] + x.outermost_first()
        groups = [[axis] for axis in order] or [[]]
        for axes in (order, sorted(order, key=repeats)):
            if len(groups) > MOST_AXES:
                groups = [[*group] for _, group in groupby(axes, repeats)]
        steps = [self.step(each.grouped(groups), init) for each in operands]
        return Indexed.ungrouped(self.builder.add(layer, *steps), groups, shape)

    def _precedence(self, x: Indexed) -> tuple[object, ...]:
        view = View.at(*x)
        natural = view and len(view.runs) <= 2
        return x.index.size, not self.is_stored(x), bool(natural), len(x.step.shape)

    def on_rows(self, x: Indexed, axes: Sequence[int], make: Callable[[Step], Step]) -> Indexed:
        """`make` gets a step whose channels are these axes, and treats all its positions alike."""
        x = x if self.is_stored(x) else self.compact(x)
        free = [axis for axis in x.outermost_first() if axis not in axes]
        rows, width = x.grouped([free, axes]), prod(x.shape[axis] for axis in axes)
        starts = rows.index[:, :1]
        if self.is_stored(x) or not (
            x.step.shape[-1] == width
            and x.is_whole
            and np.array_equal(starts // width * width + np.arange(width), rows.index)
        ):
            groups = [*at_most(MOST_AXES - 1, free), axes]
            rows = Indexed.of(self.step(x.grouped(groups))).reshaped(-1, width)
        step = make(rows.step)
        shape, count = list(x.shape), step.shape[-1]
        if count != width:
            shape = [1 if axis in axes else size for axis, size in enumerate(shape)]
            shape[axes[0]] = count
        index = rows.index[:, :1] // width * count + np.arange(count, dtype=np.int32)
        return Indexed(step, index.ravel()[Indexed.ungrouped(step, [free, axes], shape).index])

    def along(self, x: Indexed, axes: Sequence[int], layer: layers.Layer) -> Indexed:
        return self.on_rows(x, axes, lambda step: self.builder.add(layer, step))

    def reduce(self, function: str, x: Indexed, axes: Sequence[int]) -> Indexed:
        """The `Mean`, the `Sum` or the `Max`. The axes stay, with one cell each."""
        count, order = prod(x.shape[axis] for axis in axes), x.outermost_first()
        inner, free = [a for a in order if a in axes], [a for a in order if a not in axes]
        if not inner:
            return x
        if free and order == inner + free:
            pool = layers.GlobalMaxPool() if function == "Max" else layers.GlobalAvgPool()
            step = self.step(x.grouped([*at_most(MOST_AXES - 1, inner), free]))
            shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
            x = Indexed.ungrouped(self.builder.add(pool, step), [free], shape)
        else:
            x = self.along(
                x, inner, layers.ChannelMax() if function == "Max" else layers.ChannelMean()
            )
        return self.rescaled(x, count) if function == "Sum" else x

    def product(self, left: Indexed, right: Indexed, letters: Sequence[str]) -> Indexed:
        """As `einsum`, with the letters of the two factors and of the result."""
        *own, result = letters
        factors = [left, right]
        sizes = [dict(zip(a, x.shape, strict=True)) for a, x in zip(own, factors, strict=True)]
        shape = [max(each.get(letter, 1) for each in sizes) for letter in result]
        for number, x in enumerate(factors):  # an axis that repeats is the other factor's alone
            spare = [
                size == 1 and letter in result and sizes[1 - number].get(letter, 1) > 1
                for letter, size in zip(own[number], x.collapsed().shape, strict=True)
            ]
            factors[number] = x._replace(
                index=x.index[(*(slice(1 if s else None) for s in spare),)]
            )
            sizes[number] = dict(zip(own[number], factors[number].shape, strict=True))
        first, second = ([letter for letter, n in each.items() if n > 1] for each in sizes)
        summed = [letter for letter in first if letter not in result]
        if {*summed} != {*second} - {*result} or any(len({*a}) < len(a) for a in letters):
            raise UnsupportedError("it is no product of matrices")
        stack = at_most(2, [n for n, c in enumerate(result) if c in first and c in second])
        rows = [n for n, letter in enumerate(result) if letter in first and letter not in second]
        columns = [n for n, letter in enumerate(result) if letter in second and letter not in first]

        def factor(number: int, *matrix: Sequence[str]) -> Step:
            groups = [*([result[n] for n in group] for group in stack), *matrix]
            return self.step(
                factors[number].grouped([[*map(own[number].index, g)] for g in groups])
            )

        step = self.builder.add(
            layers.MatMul(),
            factor(0, [result[n] for n in rows], summed),
            factor(1, summed, [result[n] for n in columns]),
        )
        return Indexed.ungrouped(step, [*stack, rows, columns], shape)

    def concatenate(self, parts: Sequence[Indexed], axis: int) -> Indexed:
        main = max(parts, key=self._precedence)
        order, shape = main.outermost_first(), list(main.shape)
        shape[axis] = sum(each.shape[axis] for each in parts)
        start = order.index(axis) if axis in order else sum(each < axis for each in order)
        outer = at_most(MOST_AXES - 1, order[:start])
        inner = [axis, *(each for each in order[start:] if each != axis)]
        steps = [self.step(each.grouped([*outer, inner])) for each in parts]
        step = self.builder.add(layers.Concat(), *steps)
        if len(outer) + len(inner) <= MOST_AXES:
            step = in_shape(
                self.builder, step, (*step.shape[:-1], *(shape[each] for each in inner))
            )
        return Indexed.ungrouped(step, [*outer, inner], shape)

    def pad(self, x: Indexed, sides: Sides) -> Indexed:
        """Zeros before and after each axis; a negative number cuts cells off."""
        kept = (slice(max(0, -a), n + min(0, b)) for n, (a, b) in zip(x.shape, sides, strict=True))
        x, sides = x._replace(index=x.index[(*kept,)]), [(max(0, a), max(0, b)) for a, b in sides]
        if not (padded := [axis for axis, cells in enumerate(sides) if any(cells)]):
            return x
        free = [axis for axis in x.outermost_first() if axis not in padded]
        outer = [axis for axis in free if x.stride(axis) > x.stride(padded[0])]
        groups = [*at_most(1, outer), *([axis] for axis in padded), free[len(outer) :]]
        if len(groups) > MOST_AXES:
            raise UnsupportedError("it pads too many axes")
        amount = shortest([sides[group[0]] for group in groups[:-1]])
        step = self.builder.add(layers.Pad(amount=amount), self.step(x.grouped(groups)))
        shape = [size + sum(cells) for size, cells in zip(x.shape, sides, strict=True)]
        return Indexed.ungrouped(step, groups, shape)

    def resampled(self, x: Indexed, axis: int, matrix: Array) -> Indexed:
        """A sparse `matrix` of fixed numbers times one axis, as in resizing, which has no MACs."""
        taps = np.argsort(matrix == 0, kind="stable")[:, : np.count_nonzero(matrix, axis=1).max()]
        shares = np.take_along_axis(matrix, taps, 1).reshape(
            *taps.shape, *[1] * len(x.shape[axis + 1 :])
        )
        terms = self.binary("*", x._replace(index=x.index.take(taps, axis)), self.fixed(shares))
        total = self.reduce("Sum", terms, [axis + 1])
        return total._replace(index=total.index.squeeze(axis + 1))
