"""Decoding an image file, upright and with the channels that a net takes."""

import io
from os import PathLike

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from netspec.data.examples import Array, reading
from netspec.diagnostics import DataError
from netspec.ir.shapes import Shape

SUFFIXES = (
    *(".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_AT, _TIFF_BITS, _TIFF_PLANES = 24, 258, 284
_ORIENTATION, _QUARTER_TURNS = 274, (5, 6, 7, 8)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def decode_image(
    data: bytes, path: str | PathLike[str], channels: int, side: int
) -> tuple[Image.Image | Array, Shape]:
    """An 8-bit image; or for a deep one, its own numbers as an HxWxC array. Then its size.

    A large JPEG is decoded at a fraction of its size, but no less than `side`.
    """
    mode = MODES[channels]
    with reading(path, "an image"):
        try:
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        except UnidentifiedImageError:
            if data.startswith(_TIFF_STARTS):  # Pillow has no mode for float colour
                return _deep(_deep_colour(data, path, None), channels)
            raise DataError(f"cannot read {path}: it is damaged, or is no image") from None
        refuse_stack(image, path)
        is_deep_grey = image.mode.startswith(("I", "F"))
        if not is_deep_grey and _bits(image, data) > 8:
            return _deep(_deep_colour(data, path, image), channels)
        whole = image.size
        image.draft(mode, (side, side))
        is_reduced = image.size != whole
        image.load()
        is_turned = image.getexif().get(_ORIENTATION) in _QUARTER_TURNS
        ImageOps.exif_transpose(image, in_place=True)
        if is_deep_grey:
            return _deep(np.asarray(image)[..., None], channels)
        if image.has_transparency_data and not mode.endswith("A"):
            # What lies under a transparent pixel is arbitrary, so show it as a viewer does.
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        size = (whole if is_turned else whole[::-1]) if is_reduced else image.size[::-1]
        return image if image.mode == mode else image.convert(mode), size


def upright_size(data: bytes, path: str, channels: int) -> Shape:
    """A JPEG is decoded at the least size, to be quick."""
    return decode_image(data, path, channels, side=1)[1]


def _deep(values: Array, channels: int) -> tuple[Array, Shape]:
    return _with_channels(values, channels), values.shape[:2]


def _bits(image: Image.Image, data: bytes) -> int:
    if image.format == "TIFF":
        return int(np.max(image.getexif().get(_TIFF_BITS, 1)))
    return data[_PNG_DEPTH_AT] if image.format == "PNG" else 8


def refuse_stack(image: Image.Image, path: object) -> None:
    """Pages of another size are previews."""
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        sizes = [page.size for page in ImageSequence.Iterator(image)]
        image.seek(0)
        if (pages := sum(size >= sizes[0] for size in sizes)) > 1:
            raise _stack(path, pages)


def _stack(path: object, pages: int) -> DataError:
    return DataError(
        f"{path} holds {pages:,} pages, but an example is one image",
        help="save each as a file of its own; or save the stacks as the volumes or the channels"
        " of an .npz file",
    )


def _deep_colour(data: bytes, path: object, image: Image.Image | None) -> Array:
    """Pillow would keep only the upper 8 bits of each channel."""
    import imagecodecs

    if not data.startswith(_TIFF_STARTS):
        return np.atleast_3d(imagecodecs.png_decode(data))
    first, pages = (np.asarray(imagecodecs.tiff_decode(data, index=i)) for i in (0, None))
    if pages.size > first.size:
        raise _stack(path, pages.size // first.size)
    by_plane = image.getexif().get(_TIFF_PLANES) == 2 if image else first.shape[-1] > len(MODES)
    return np.moveaxis(first, 0, -1) if by_plane and first.ndim == 3 else np.atleast_3d(first)


def _with_channels(values: Array, channels: int) -> Array:
    has = values.shape[-1]
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinity")
    if has == channels:
        return values
    if has not in MODES or channels % 2 == 0 or (has % 2 == 0 and np.ptp(values[..., -1])):
        raise ValueError(f"it has {has} deep channels, and the net takes {channels}")
    colour = values[..., : has - 1] if has % 2 == 0 else values
    if colour.shape[-1] > channels:
        grey = colour @ _LUMA
        return np.asarray(grey if values.dtype.kind == "f" else np.rint(grey), values.dtype)[
            ..., None
        ]
    return colour.repeat(channels // colour.shape[-1], -1)


def resized(array: Array, size: tuple[int, ...]) -> Array:
    """One HxWxC array of uint8 or float32 at another size: bilinear, and smoothed as it shrinks."""
    planes = (Image.fromarray(array[..., channel]) for channel in range(array.shape[-1]))
    return np.stack([np.asarray(resized_image(plane, size)) for plane in planes], axis=-1)


def resized_image(image: Image.Image, size: tuple[int, ...]) -> Image.Image:
    return image.resize((size[1], size[0]), Image.Resampling.BILINEAR)
