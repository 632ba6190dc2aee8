"""The formats of a picture's file, by the suffix of its name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from netspec.signatures import write_signed
from netspec.views.drawing.canvas import Picture


def _converted(picture: Picture, format: Literal["png", "pdf"]) -> bytes:
    from netspec.views.drawing.export import convert  # an SVG need not wait for Typst

    return convert(picture, format)


PICTURE_FORMATS: dict[str, Callable[[Picture], bytes]] = {
    ".svg": lambda picture: picture.svg.encode(),
    ".png": partial(_converted, format="png"),
    ".pdf": partial(_converted, format="pdf"),
}


def write_picture(picture: Picture, path: Path) -> None:
    write_signed(path, PICTURE_FORMATS[path.suffix.lower()](picture))
