"""Works out the heads, windows and position bias of attention from the cells that it reads."""

from collections.abc import Callable, Sequence
from math import isclose, prod
from typing import Any, NamedTuple

import numpy as np

from netspec.importers.common.steps import Array, Constant, Step, UnsupportedError, decimal
from netspec.importers.torch.capturing import BATCH
from netspec.importers.torch.cells import Cells, each_once
from netspec.importers.torch.tables import Spread
from netspec.ir.layers import Rescale
from netspec.ir.shapes import Shape

_MASKED = -100
_HEADS = "its queries, keys and values are not heads of channels at each position"
_WINDOWS = "netspec cannot express which of its positions attend to one another"


class Part(NamedTuple):
    """The queries, the keys or the values: channels of a step, with a row for each head."""

    step: Step
    channels: Array


class Core(NamedTuple):
    """Attention without its projections."""

    parts: tuple[Part, ...]
    arguments: dict[str, Any]
    table: Constant | None
    result: Callable[[], Array]
    """Where each cell of the source's result lies in the layer's."""


class _Windows(NamedTuple):
    shape: Shape
    size: Shape
    shift: Shape
    dilation: Shape

    def places(self, positions: Array) -> tuple[Array, Array, Array]:
        """By axis: each position's window, its place in that, and whether it wrapped round."""
        at = np.stack(np.unravel_index(positions % prod(self.shape), self.shape), -1)
        place, phase = np.divmod((at - self.shift) % self.shape, self.dilation)
        return place // self.size * self.dilation + phase, place % self.size, at < self.shift


def core_of(operands: Sequence[Cells], scale: float, terms: Sequence[Spread]) -> Core:
    """The operands are (..., tokens, channels). The terms have the shape of the scores."""
    if len({each.shape[:-2] for each in operands}) > 1:
        raise UnsupportedError("its heads share their keys or values")
    positions, channels = zip(*map(_split, operands), strict=True)
    _, firsts, heads = np.unique(channels[0][:, 0], return_index=True, return_inverse=True)
    if not all(np.array_equal(each[firsts][heads], each) for each in channels):
        raise UnsupportedError(_HEADS)
    parts = [Part(cells.step, each[firsts]) for cells, each in zip(operands, channels, strict=True)]
    for number in (0, 1):
        parts[number], factor = _unscaled(parts[number])
        scale *= factor
    (queries, keys, values), shapes = positions, [part.step.shape[:-1] for part in parts]
    count, key_size, value_size = len(firsts), parts[0].channels.shape[1], channels[2].shape[1]
    outputs = queries * count + heads[:, None]
    if not (shapes[0] and each_once(outputs, BATCH * prod(shapes[0]) * count)):
        raise UnsupportedError(_HEADS)
    if not (shapes[1] and shapes[1] == shapes[2] and np.array_equal(keys, values)):
        raise UnsupportedError(_HEADS)
    arguments: dict[str, Any] = {"heads": count, "key_size": key_size, "value_size": value_size}
    if not isclose(scale, key_size**-0.5, rel_tol=2e-7):
        arguments["scale"] = decimal(scale)
    if _reads_everything(queries, keys, shapes[0], shapes[1]):
        windows = _Windows(shapes[1], shapes[1], (0,) * len(shapes[1]), (1,) * len(shapes[1]))
    else:
        windows = _windows(queries, keys, shapes[0], shapes[1])
        arguments |= {"window": windows.size, "shift": windows.shift, "dilation": windows.dilation}
    shape = (*queries.shape, keys.shape[1])
    _require_mask(windows, queries, keys, sum(term.fixed.reshape(shape) for term in terms))
    table = None
    if learned := [term for term in terms if term.parameter]:
        offsets = _offsets(windows, queries, keys, shapes[0])
        arguments["relative"], table = _relative(learned, windows.size, heads, offsets)

    def index() -> Array:
        return np.asarray(np.add.outer(outputs * value_size, np.arange(value_size)), np.int32)

    return Core(tuple(parts), arguments, table, index)


def _split(cells: Cells) -> tuple[Array, Array]:
    """For each matrix of the stack, the position of each token and its channels."""
    index, width = cells.index().reshape(-1, *cells.shape[-2:]), cells.step.shape[-1]
    positions, channels = index[:, :, 0] // width, index[:, 0] % width
    if not np.array_equal(positions[:, :, None] * width + channels[:, None], index):
        raise UnsupportedError(_HEADS)
    return positions, channels


def _unscaled(part: Part) -> tuple[Part, float]:
    layer = part.step.layer
    if isinstance(layer, Rescale) and layer.offset == 0 and not isinstance(layer.factor, tuple):
        return part._replace(step=part.step.inputs[0]), layer.factor
    return part, 1


def _reads_everything(queries: Array, keys: Array, shape: Shape, key_shape: Shape) -> bool:
    examples, count = queries // prod(shape), prod(key_shape)
    return bool((examples == examples[:, :1]).all()) and np.array_equal(
        np.sort(keys), examples[:, :1] * count + np.arange(count)
    )


def _windows(queries: Array, keys: Array, shape: Shape, key_shape: Shape) -> _Windows:
    """Guessed from the window of the first position, and checked on all."""
    if shape != key_shape or not np.array_equal(np.sort(queries), np.sort(keys)):
        raise UnsupportedError(_WINDOWS)
    first = queries[queries.min(1).argmin()] % prod(shape)
    axes = []
    for length, at in zip(shape, map(np.unique, np.unravel_index(first, shape)), strict=True):
        gaps = np.diff(at)
        if len(at) < length and at[-1] == length - 1:  # it goes round the end
            axes.append((len(at), int((at == np.arange(len(at))).sum()), 1))
        else:
            axes.append((len(at), 0, int(gaps[0]) if len(gaps) else 1))
    windows = _Windows(shape, *zip(*axes, strict=True))
    numbers, examples = windows.places(queries)[0], queries // prod(shape)
    if (
        np.any(np.mod(shape, np.multiply(windows.size, windows.dilation)))
        or queries.shape[1] != prod(windows.size)
        or np.any(numbers != numbers[:, :1])
        or np.any(examples != examples[:, :1])
    ):
        raise UnsupportedError(_WINDOWS)
    return windows


def _require_mask(windows: _Windows, queries: Array, keys: Array, mask: Array | int) -> None:
    expected: Array | int = 0
    if any(windows.shift):
        ours, theirs = (
            windows.places(each)[2] @ 2 ** np.arange(len(windows.shape)) for each in (queries, keys)
        )
        expected = _MASKED * (ours[:, :, None] != theirs[:, None])
    if np.any(mask != expected):
        raise UnsupportedError("netspec cannot express its mask")


def _offsets(windows: _Windows, queries: Array, keys: Array, shape: Shape) -> list[Array]:
    """By axis, how far each query lies behind each key."""
    if shape == windows.shape:
        ours = windows.places(queries)[1]
    elif len(shape) == len(windows.shape):
        at = np.stack(np.unravel_index(queries % prod(shape), shape), -1)
        ours = at * -(np.negative(windows.shape) // shape)
    else:
        raise UnsupportedError("it has a position bias between unlike tensors")
    ours, theirs = ours.astype(np.int32), windows.places(keys)[1].astype(np.int32)
    return [ours[:, :, None, axis] - theirs[:, None, :, axis] for axis in range(len(shape))]


def _relative(
    terms: Sequence[Spread], window: Shape, heads: Array, offsets: Sequence[Array]
) -> tuple[str, Constant]:
    """The kind of table that has the parameter's numbers, each once, and that table."""
    parameter, count = terms[0].parameter, int(heads.max()) + 1
    assert parameter
    shapes = {"signed": [2 * size - 1 for size in window], "absolute": list(window)}
    for kind, sizes in shapes.items():
        if terms[1:] or count * prod(sizes) != prod(parameter.shape):
            continue
        entries = heads[:, None, None]
        for offset, length, size in zip(offsets, window, sizes, strict=True):
            entries = entries * size + (offset + length - 1 if kind == "signed" else abs(offset))
        if (
            max(abs(offset).max() - length for offset, length in zip(offsets, window, strict=True))
            >= 0
        ):
            continue
        index, sources = terms[0].entries.reshape(entries.shape), np.full(count * prod(sizes), -1)
        sources[entries] = index
        # Entries that no pair of positions reads take the numbers that the source never reads.
        unread = np.setdiff1d(np.arange(len(sources)), sources)
        if len(unread) == (sources < 0).sum() and np.array_equal(sources[entries], index):
            sources[sources < 0] = unread
            return kind, picked(parameter, sources.reshape(count, *sizes))
    raise UnsupportedError("its position bias is no table by the offset between two positions")


def picked(parameter: Constant, index: Array) -> Constant:
    name = f"{parameter.name}{hash(index.tobytes())}"
    return type(parameter)(index.shape, lambda: parameter.load().ravel()[index], name)
