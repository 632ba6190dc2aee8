"""A labelled sheet of feature maps: the input, then each channel of each result."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from math import ceil, sqrt
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netspec.data.examples import Array
from netspec.diagnostics import NetspecError, listed
from netspec.inference.forward import Forward, Result
from netspec.ir.shapes import shape_text
from netspec.signatures import write_signed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_MOST_MAPS = 256
# A tile is 1 by 1. The rest of its cell is the gap beside it and the captions over and under it.
_CELL_WIDTH, _CELL_HEIGHT = 1.06, 1.24


class Tile(NamedTuple):
    caption: str
    values: Array
    """A signal, a map, or an RGB picture."""


def check_sheet_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise NetspecError(f"cannot draw to {path}: its name must end with {listed(_SUFFIXES)}")


def tiles_of(forward: Forward) -> list[Tile]:
    tiles = []
    for given in forward.inputs:
        values = given.values
        if values.shape[2:] == (3,) and values.min() >= 0 and values.max() <= 1:
            tiles.append(Tile(given.name, values))
        else:
            tiles += _maps(given, f"{given.name} ", given.name)
    for result in forward.results:
        tiles += _maps(result, f"{result.name} " * (len(forward.results) > 1), result.name)
    return tiles


def _maps(result: Result, prefix: str, alone: str) -> Iterator[Tile]:
    values = result.values
    if values.ndim == 1 or values.size == values.shape[-1]:
        values = values.reshape(-1, 1)
    elif values.ndim == 4:
        values = values[len(values) // 2]
    for index in range(min(values.shape[-1], _MOST_MAPS)):
        name = result.channels[index] if result.channels else index
        yield Tile(f"{prefix}{name}" if values.shape[-1] > 1 else alone, values[..., index])


def _title(forward: Forward, net: str) -> str:
    described = []
    for result in forward.results:
        shape = result.values.shape
        cut = [f"the first {_MOST_MAPS} maps"] * (result.values.size > shape[-1] > _MOST_MAPS)
        cut += ["the middle slice"] * (len(shape) == 4)
        described.append(f"{result.name} ({', '.join([shape_text(shape), *cut])})")
    return f"{net}: {', '.join(described)}" + ", random weights" * forward.random


def write_sheet(forward: Forward, net: str, path: Path) -> None:
    from matplotlib.figure import Figure

    tiles = tiles_of(forward)
    columns = len(tiles) if len(tiles) <= 4 else ceil(sqrt(1.5 * len(tiles)))
    width, height = columns * _CELL_WIDTH, ceil(len(tiles) / columns) * _CELL_HEIGHT
    inches = max(1.1, min(2.6, 13 / columns))
    points = max(7, 4.4 * inches)

    # One set of axes for all tiles: a set for each would take seconds.
    figure = Figure(figsize=(width * inches, height * inches))
    axes = figure.add_axes((0, 0, 1, 1))
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        _draw(axes, tile, column * _CELL_WIDTH, row * _CELL_HEIGHT, points)
    axes.set(xlim=(-0.03, width - 0.03), ylim=(height - 0.12, -0.12))
    axes.set_axis_off()
    axes.set_title(_title(forward, net), fontsize=13, pad=12, parse_math=False)
    drawn = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawn, dpi=120, bbox_inches="tight", format=path.suffix.lower()[1:])
    write_signed(path, drawn.getvalue())


def _draw(axes: Axes, tile: Tile, left: float, top: float, points: float) -> None:
    values = np.nan_to_num(tile.values, nan=0, posinf=0, neginf=0).astype(float)
    low, high = values.min(), values.max()
    if values.ndim == 1:
        bottom, span = min(low, 0), max(high, 0) - min(low, 0) or 1
        x = left + (np.arange(len(values)) + 0.5) / len(values)
        zero, y = (top + 0.95 - 0.9 * (v - bottom) / span for v in (0, values))
        axes.hlines(zero, left, left + 1, color="0.6", linewidth=0.8)
        axes.vlines(x, zero, y, linewidth=max(0.3, min(3, 40 / len(values))))
    else:
        half_height, half_width = np.array(values.shape[:2]) / (2 * max(values.shape[:2]))
        across, down = left + 0.5, top + 0.5
        extent = (across - half_width, across + half_width, down + half_height, down - half_height)
        black, white = _grey_range(values)
        axes.imshow(
            values, "gray", vmin=black, vmax=white, extent=extent, aspect="auto"
        ).set_interpolation("nearest" if max(values.shape) <= 128 else "antialiased")
    caption = tile.caption if len(tile.caption) <= 22 else f"…{tile.caption[-21:]}"
    axes.text(
        left + 0.5, top - 0.02, caption, size=points, ha="center", va="bottom", parse_math=False
    )
    scale = f"{tile.values.min():.3g} to {tile.values.max():.3g}"
    axes.text(left + 0.5, top + 1.02, scale, size=0.8 * points, ha="center", va="top", color="0.4")


def _grey_range(values: Array) -> tuple[float, float]:
    """What is drawn black and white. In a signed map, zero is mid-grey."""
    # A few extremes, as a padded border has, would wash out all the rest.
    peak = float(np.quantile(abs(values), 0.99, method="higher") or abs(values).max() or 1)
    return (-peak if values.min() < 0 else 0), peak
