"""SVG to PNG and PDF, through Typst, which needs no system program and no installed font."""

from math import sqrt
from typing import Literal

import typst

from netspec.diagnostics import NetspecError, listed
from netspec.views.drawing.canvas import Picture, font_folder

_PAGE = b'#set page(width: auto, height: auto, margin: 0pt)\n#image("picture.svg")'
_PIXELS_PER_INCH = 216
_MOST_PIXELS = 40_000_000


def convert(picture: Picture, format: Literal["png", "pdf"]) -> bytes:
    fonts = typst.Fonts(font_paths=[font_folder()])
    _require_glyphs(picture.svg, fonts)
    ppi = min(_PIXELS_PER_INCH, 72 * sqrt(_MOST_PIXELS / (picture.width * picture.height)))
    files = {"main.typ": _PAGE, "picture.svg": picture.svg.encode()}
    data: bytes = typst.compile(files, font_paths=fonts, format=format, ppi=ppi, timestamp=0)  # type: ignore[call-overload]
    return data


def _require_glyphs(svg: str, fonts: typst.Fonts) -> None:
    """Typst would draw an empty box for a character that no font has."""
    missing = {ord(character) for character in svg if not character.isascii()} - set(
        map(ord, "×·…–")
    )
    for font in fonts.fonts():
        if missing and font.path and "Last Resort" not in font.family:
            from fontTools.ttLib import TTFont

            with TTFont(font.path, fontNumber=font.index, lazy=True) as file:
                missing -= (file.getBestCmap() or {}).keys()
    if missing:
        raise NetspecError(
            f"no installed font has {listed(f'`{chr(code)}`' for code in sorted(missing)[:5])}",
            help="install a font for that script, such as one of the Noto family, or draw an SVG",
        )
