"""Examples, masks and heat maps as pictures."""

import base64
import colorsys
import io
from pathlib import Path

import numpy as np
from PIL import Image

from netspec.data.examples import Array
from netspec.data.masks import COLOUR
from netspec.signatures import write_signed
from netspec.tasks.mask_values import MaskValues, colour_of

_LEFT_OUT = (128, 128, 128)
# From no evidence to the most: the stops of a ramp that stays ordered in grey.
_RAMP = np.array([(20, 10, 70), (150, 30, 110), (245, 110, 30), (255, 245, 140)])


def image_of(levels: Array) -> Image.Image | None:
    if levels.ndim != 3 or levels.shape[-1] not in (1, 3, 4):
        return None
    if levels.dtype != np.uint8:
        low, high = min(0, levels.min()), max(1, levels.max())
        levels = np.round((levels - low) / (high - low) * 255).astype(np.uint8)
    return Image.fromarray(levels[..., 0] if levels.shape[-1] == 1 else levels)


def with_heat(image: Image.Image, heat: Array) -> Image.Image:
    spread = Image.fromarray(heat.astype(np.float32))
    shares = np.asarray(spread.resize(image.size, Image.Resampling.BILINEAR))
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(shares, stops, channel) for channel in _RAMP.T], axis=-1)
    grey = np.asarray(image.convert("L"))[..., None]
    return Image.fromarray(np.uint8(0.4 * grey + 0.6 * colours))


def mask_picture(classes: Array, mask: MaskValues) -> Image.Image:
    """In the values of the training masks. Class numbers get a palette, so that they show."""
    if mask.codes == (0, 255) and not mask.palette:
        return Image.fromarray(np.array([0, 255, _LEFT_OUT[0]], np.uint8)[classes])
    in_colour = max(mask.codes) >= COLOUR
    values = range(len(mask.codes)) if in_colour else mask.codes
    if max(values) > 255:
        return Image.fromarray(np.array([*values, 0], np.uint16)[classes])
    palette = np.tile(_LEFT_OUT, (256, 1))
    if len(mask.palette) >= 3 * (max(values) + 1):
        palette[: len(mask.palette) // 3] = np.reshape(mask.palette, (-1, 3))
    else:
        colours = map(colour_of, mask.codes) if in_colour else map(_colour, range(len(values)))
        palette[[*values]] = [*colours]
    image = Image.fromarray(np.array([*values, 255], np.uint8)[classes])
    image.putpalette(palette.astype(np.uint8).tobytes())
    return image


def _colour(number: int) -> tuple[int, ...]:
    """Black, and then hues that the golden ratio keeps apart."""
    shares = colorsys.hsv_to_rgb((number - 1) * 0.618 % 1, 0.7, 1) if number else (0, 0, 0)
    return tuple(round(255 * share) for share in shares)


def data_url(image: Image.Image, side: int) -> str:
    small = image.copy()
    is_mask = image.mode in ("P", "I;16")
    small.thumbnail((side, side), Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC)
    small.save(png := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def save_png(image: Image.Image, path: Path) -> None:
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    write_signed(path, png.getvalue())
