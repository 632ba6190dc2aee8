"""How examples become a net's input. A run stores this, to treat later data alike."""

from collections.abc import Sequence
from math import isqrt, prod
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from netspec.data.digests import digest
from netspec.data.examples import Array, reading
from netspec.data.flat_rows import RowOrder, unflattened
from netspec.data.images import MODES, decode_image, resized, resized_image, upright_size
from netspec.data.scaling import Expected, Scaling
from netspec.data.survey import Storage, Survey, digest_of
from netspec.diagnostics import DataError
from netspec.ir.graph import Graph, Node
from netspec.ir.layers import Input, Rescale
from netspec.ir.pixel_range import first_rescales, pixel_range
from netspec.ir.recipe import Recipe
from netspec.ir.shapes import Shape, shape_text
from netspec.ir.walks import readers

# A row of fewer numbers than 8x8 is some features or an id, and no picture to enlarge.
_LEAST_SIDE = 8
_WHOLE_SIDE = 64


class Decoded(NamedTuple):
    """One image file."""

    pixels: Array
    """Of the fitted shape: uint8; or the float32 numbers of a deep image, padded with NaN."""
    size: Shape
    """Before it was fitted."""
    storage: Storage
    extremes: tuple[float, float]
    ids: tuple[int, int]

    def survey(self) -> Survey:
        return Survey(
            np.array([self.storage]), np.array([self.extremes]), np.array([self.ids], "u8")
        )


class Fitting(BaseModel):
    """The way to one input of the net."""

    model_config = ConfigDict(frozen=True)

    name: str
    shape: Shape
    fit: Literal["resize", "pad"] = "resize"
    crop_from: int | None = None
    """The side that images are brought to, when they are later cropped to `shape`."""
    trained_size: Shape | None = None
    """The size of the training images. With `pad`, an image that is too large shrinks to it."""
    usual_size: Shape | None = None
    largest_size: Shape | None = None
    """By axis, the median and the greatest size of the training images."""
    columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    group_column: str | None = None
    """The names of the table's columns that the input, the labels and the groups came from."""
    row_order: RowOrder | None = None
    """Of the training examples, if they were flat rows."""
    scaling: Scaling = Scaling()

    @classmethod
    def of(cls, node: Node, recipe: Recipe) -> "Fitting":
        """Before any data has been seen."""
        crop = next((int(step.args[0]) for step in recipe.augment if step.name == "crop"), None)
        if len(node.shape) != 3:
            crop = None
        elif crop and crop < max(node.shape[:2]):
            raise DataError(
                f"crop({crop}) cuts from images of {crop}x{crop},"
                f" but the net's input `{node.name}` takes {shape_text(node.shape)}"
            )
        return cls(name=node.name, shape=node.shape, fit=recipe.fit, crop_from=crop)

    @property
    def fitted_shape(self) -> Shape:
        return (self.crop_from, self.crop_from, self.shape[-1]) if self.crop_from else self.shape

    @property
    def is_square(self) -> bool:
        """Whether a flat row, or rows without a channel axis, make a square picture."""
        square = _square(self.shape[0], (1, 3)) if len(self.shape) == 1 else self.shape
        return bool(square and square[0] == square[1] >= _LEAST_SIDE)

    def takes_pixels(self, example: Shape, survey: Survey) -> bool:
        """Whether such examples are images or volumes for this input, and no signals."""
        if len(self.shape) > 2:
            return True
        is_picture = self.is_square and 127 < survey.greatest < 256
        if len(self.shape) == 2:
            return is_picture and survey.least >= 0 and not survey.all_are(Storage.FLOATS)
        return sum(size > 1 for size in example) > 1 or is_picture

    def arrange(self, batch: Array, where: str) -> Array:
        """A batch with the net's axes. Images may still differ in size, and may be grey."""
        batch = unflattened(batch, self.shape, self.row_order)
        found, wanted = batch.shape[1:], self.shape
        flat = len(found) <= 1 or len(wanted) == 1
        if found == wanted or (*found, 1) == wanted or (flat and prod(found) == prod(wanted)):
            return batch.reshape(-1, *wanted)
        if len(wanted) == 3:
            image = (*found, 1) if len(found) == 2 else found
            if len(found) == 1:
                image = _square(found[0], (wanted[-1], 1)) or ()
                image = image if image and image[0] >= min(_LEAST_SIDE, *wanted[:2]) else ()
            is_image = len(image) == 3 and (min(image[:2]) > 1 or min(wanted[:2]) == 1)
            if is_image and (image[-1] == wanted[-1] or (image[-1], wanted[-1]) == (1, 3)):
                return batch.reshape(-1, *image)
        help = ""
        if len(found) == len(wanted) > 1 and found[0] in (1, wanted[-1]):
            help = "netspec is channels-last: use np.moveaxis(x, 1, -1)"
        elif len(wanted) == 3 and prod(found) < _LEAST_SIDE**2:
            help = "so few numbers are no picture; for image files, give a folder for each class"
        raise DataError(
            f"{where} has examples of {shape_text(found or (1,))},"
            f" but the net's input `{self.name}` takes {shape_text(wanted)}",
            help=help,
        )

    def place(self, batch: Array, *, nearest: bool = False, blank: float = 0) -> Array:
        """A batch of images, or of position labels, at the fitted size."""
        size = self.fitted_shape[:2]
        inner = self.inner_size(batch.shape[1:3], size)
        if inner != batch.shape[1:3]:
            batch = (
                sampled(batch, inner) if nearest else np.stack([resized(x, inner) for x in batch])
            )
        return _padded(batch, size, blank)

    def apply(self, batch: Array) -> Array:
        """An arranged batch of levels at the fitted size, with the net's channels."""
        if batch.shape[1:] == self.fitted_shape:
            return batch
        batch = self.place(batch)
        return batch if batch.shape[-1] == self.shape[-1] else batch.repeat(self.shape[-1], -1)

    def canvas(self, path: object) -> Shape:
        """The shape that an image file is brought to."""
        canvas = self.fitted_shape if len(self.shape) > 1 else _square(self.shape[0], (1, 3))
        if not canvas or len(canvas) != 3 or canvas[-1] not in MODES:
            raise DataError(
                f"{path} is an image, but the net's input `{self.name}`"
                f" takes {shape_text(self.shape)}"
            )
        return canvas

    def size_of(self, path: str) -> Shape:
        with reading(path):
            return upright_size(Path(path).read_bytes(), path, self.shape[-1])

    def decode(self, path: str | PathLike[str], identified: bool = True) -> Decoded:
        """Without `identified`, an 8-bit image has no extremes and no digests."""
        canvas = self.canvas(path)
        with reading(path):
            data = Path(path).read_bytes()
        # A small JPEG is decoded whole, so that a copy in another format is known as the same.
        side = max(*canvas[:2], 0 if self.scaling.is_format_1 else _WHOLE_SIDE) + 1
        image, size = decode_image(data, path, canvas[-1], side)
        is_deep = isinstance(image, np.ndarray)
        found = image.shape[:2] if isinstance(image, np.ndarray) else image.size[::-1]
        inner = self.inner_size(found, canvas[:2])
        if isinstance(image, np.ndarray):
            storage = Storage.FILE_FLOAT if image.dtype.kind == "f" else Storage.FILE_16
            pixels, blank = image.astype(np.float32), np.nan
            pixels = pixels if inner == found else resized(pixels, inner)
        else:
            storage, blank = Storage.FILE_8, 0
            pixels = np.asarray(image if inner == found else resized_image(image, inner))
        extremes, ids = (0.0, 255.0), (0, 0)
        if identified or is_deep or self.scaling.kind != "8-bit":
            values = np.atleast_3d(np.asarray(image))
            extremes = float(values.min()), float(values.max())
            ids = digest_of(values, extremes), digest(data)
        fitted = _padded(pixels[None], canvas[:2], blank).reshape(self.fitted_shape)
        return Decoded(fitted, size, storage, extremes, ids)

    def inner_size(self, found: Shape, size: Shape) -> Shape:
        """The size that an image has before any padding."""
        if self.fit == "resize":
            return size
        if _within(found, size):
            return found
        box = self.trained_size if self.trained_size and _within(self.trained_size, size) else size
        factor = min(room / side for room, side in zip(box, found, strict=True))
        return tuple(max(1, round(side * factor)) for side in found)


class Preprocessing(BaseModel):
    """A fitting for each input of the net, in the net's order."""

    model_config = ConfigDict(frozen=True)

    inputs: tuple[Fitting, ...]


def expected_by(graph: Graph, node: Node) -> Expected:
    assert isinstance(node.layer, Input)
    firsts = [reader.layer for reader in readers(graph)[node.name]]
    scales_itself = any(first_rescales(graph, node)) or all(isinstance(n, Rescale) for n in firsts)
    return Expected(node.name, node.layer, pixel_range(graph, node), scales_itself)


def centre(batch: Array, size: Shape) -> Array:
    """The middle of each example. An odd cell is cut from the end."""
    cuts = ((side - kept) // 2 for side, kept in zip(batch.shape[1:], size, strict=False))
    return batch[:, *(slice(cut, cut + kept) for cut, kept in zip(cuts, size, strict=True))]


def sampled(batch: Array, size: Shape) -> Array:
    """A batch at another size, from the nearest cells."""
    for axis, cells in enumerate(size, 1):
        batch = batch.take((2 * np.arange(cells) + 1) * batch.shape[axis] // (2 * cells), axis)
    return batch


def _padded(batch: Array, size: Shape, blank: float) -> Array:
    if batch.shape[1:3] == size:
        return batch
    canvas = np.full((len(batch), *size, *batch.shape[3:]), blank, batch.dtype)
    centre(canvas, batch.shape[1:3])[...] = batch
    return canvas


def _within(size: Shape, box: Shape) -> bool:
    return all(side <= room for side, room in zip(size, box, strict=True))


def _square(values: int, channel_counts: Sequence[int]) -> Shape | None:
    """The square image that has so many values."""
    for channels in channel_counts:
        side = isqrt(values // channels)
        if side * side * channels == values:
            return (side, side, channels)
    return None
