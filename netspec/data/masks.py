"""Mask files, decoded once and fitted as their images are."""

import io
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from netspec.data.digests import digest
from netspec.data.examples import Array, reading
from netspec.data.file_cache import FileCache, Watcher
from netspec.data.images import refuse_stack
from netspec.data.preprocessing import Fitting
from netspec.diagnostics import DataError
from netspec.ir.shapes import Shape

COLOUR = 2**24
"""A colour's code is this plus 0xRRGGBB. A grey level or a palette index is its own code."""
PADDING = -1
"""The code of cells that fitting has added."""
_WHOLE_PALETTE = 3 * 256
_FAINTEST_COLOUR = 64


class _Mask(NamedTuple):
    pixels: Array
    """Places in `codes`."""
    codes: Array
    counts: Array
    size: Shape
    palette: bytes
    digest: int


class MaskColumn:
    """It gives codes, of the fitted size. What they stand for is the task's to say."""

    ndim = 3

    def __init__(self, paths: Array, fitting: Fitting, watch: Watcher | None) -> None:
        self.paths, self._fitting = paths, fitting
        self.shape = (len(paths), *fitting.fitted_shape[:2])
        self.sizes, self.digests = np.empty((len(paths), 2), int), np.empty(len(paths), np.uint64)
        self.palette = b""
        """That of the masks, if they have one."""
        self._codes: list[Array] = []
        self._counts: list[Array] = []
        self._cache = FileCache(paths, self._decode)
        self._colours: dict[int, Array] = {}
        """Of the `_codes` of each mask that has a palette."""
        for row, mask in self._cache.filled(watch):
            if mask.palette:
                self._colours[row] = _through_palette(mask)
            self.sizes[row], self.digests[row] = mask.size, mask.digest
            self.palette = max(self.palette, mask.palette, key=len)
            self._codes.append(mask.codes)
            self._counts.append(mask.counts)

    def meanings(self, with_palette: bool) -> set[tuple[int, int]]:
        """Each code of such masks, with the code of the colour that it shows as."""
        return {
            pair
            for row, codes in enumerate(self._codes)
            if (row in self._colours) == with_palette
            for pair in zip(codes.tolist(), self._colours.get(row, codes).tolist(), strict=True)
        }

    @property
    def has_short_palettes(self) -> bool:
        """As those of a file's own colours are, unlike a colour map such as ImageJ's."""
        return len(self.palette.rstrip(b"\0")) < _WHOLE_PALETTE // 2

    def shows_only(self, colours: Collection[int]) -> bool:
        """Whether each palette is short, and gives every index in use another one of these."""
        shown = (each[each != PADDING].tolist() for each in self._colours.values())
        fit = (len({*each}.intersection(colours)) == len(each) for each in shown)
        return self.has_short_palettes and all(fit)

    def use_colours(self) -> None:
        """In the place of the palettes' indices."""
        self._codes = [self._colours.get(row, codes) for row, codes in enumerate(self._codes)]
        self._colours, self.palette = {}, b""

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Array) -> Array:
        places = self._cache.read(rows, self.shape[1:], np.uint8)
        return np.stack([self._codes[row][each] for row, each in zip(rows, places, strict=True)])

    def counts(self, rows: Array | None = None) -> Counter[int]:
        """The cells of each code."""
        total = Counter[int]()
        for row in range(len(self)) if rows is None else rows.tolist():
            total.update(
                dict(zip(self._codes[row].tolist(), self._counts[row].tolist(), strict=True))
            )
        return total

    def _decode(self, path: str) -> _Mask:
        with reading(path, "a mask"):
            image: Image.Image = Image.open(io.BytesIO(Path(path).read_bytes()))
            refuse_stack(image, path)
            is_lossy = image.format == "JPEG"
            image = ImageOps.exif_transpose(image)
            palette = bytes(image.getpalette() or ()) if image.mode == "P" else b""
            codes = _black_or_white(image, path) if is_lossy else _codes(image)
        fitted = self._fitting.place(codes[None].astype(np.int32), nearest=True, blank=PADDING)[0]
        known = np.unique(fitted)
        if len(known) > 257 or (len(known) == 257 and known[0] != PADDING):
            raise DataError(
                f"{path} has {len(known):,} different values, which are no classes",
                help="save masks as PNG, with one value or colour for each class and no smoothing",
            )
        if len(known) == 257:  # every grey level and the padding; 1 is as black as 0
            fitted[fitted == 1], known = 0, known[known != 1]
        places = np.searchsorted(known, fitted).astype(np.uint8)
        counts = np.bincount(places.ravel(), minlength=len(known))
        return _Mask(places, known, counts, codes.shape, palette, digest(fitted.tobytes()))


def settle_palettes(parts: Sequence[MaskColumn]) -> None:
    """Has them all go by colour, if their indices do not mean the same throughout.

    A program that makes files small gives each a palette of its own colours, or none if it is grey.
    """
    indexed, plain = ({p for part in parts for p in part.meanings(has)} for has in (True, False))
    indices, colours = {index for index, _ in indexed}, {colour for _, colour in indexed}
    are_own = all(part.has_short_palettes for part in parts) and (
        len(indices) < len(indexed)
        or _are_reordered(indexed | plain)
        or any(code in colours - indices for code, _ in plain)
    )
    if are_own or _are_reordered(indexed):
        for part in parts:
            part.use_colours()


def _are_reordered(meanings: set[tuple[int, int]]) -> bool:
    """Whether an index has several colours, and a colour several indices."""
    return max(len(dict(meanings)), len({colour for _, colour in meanings})) < len(meanings)


def _through_palette(mask: _Mask) -> Array:
    colours = np.frombuffer(mask.palette.ljust(_WHOLE_PALETTE, b"\0"), np.uint8).reshape(-1, 3)
    return np.where(mask.codes == PADDING, PADDING, colour_codes(colours[mask.codes]))


def _black_or_white(image: Image.Image, path: str) -> Array:
    """Only these can be told apart again after a lossy compression."""
    if np.ptp(np.asarray(image.convert("RGB")), axis=-1).max() > _FAINTEST_COLOUR:
        raise DataError(
            f"{path} is a JPEG file in colour, whose classes cannot be told apart again",
            help="save masks as PNG, or in black and white",
        )
    return np.where(np.asarray(image.convert("L")) > 127, 255, 0)


def _codes(image: Image.Image) -> Array:
    if image.mode == "1":
        return np.asarray(image, np.uint8) * np.uint8(255)
    if len(image.getbands()) == 1:
        values = np.asarray(image)
        if values.dtype.kind == "f" and (values % 1).any():
            raise ValueError("it holds fractions, which are no classes")
        return values
    if image.mode in ("LA", "RGBA"):  # shown on black, as a mask that is cut out is meant
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return colour_codes(np.asarray(image.convert("RGB")))


def colour_codes(colours: Array) -> Array:
    """Over a last axis of red, green and blue. A grey stays its level."""
    red, green, blue = np.moveaxis(colours.astype(np.int32), -1, 0)
    codes: Array = COLOUR + (red << 16) + (green << 8) + blue
    return np.asarray(np.where((red == green) & (red == blue), red, codes))
