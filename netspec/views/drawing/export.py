"""SVG to PNG and PDF, through Typst, which needs no system program and no installed font."""

import shutil
from math import sqrt
from tempfile import TemporaryDirectory
from typing import Any, Literal

import typst

from netspec.diagnostics import NetspecError, listed
from netspec.views.drawing.canvas import Picture, font_file

_PAGE = b'#set page(width: auto, height: auto, margin: 0pt)\n#image("picture.svg")'
_PIXELS_PER_INCH = 216
_OWN_SIGNS = set(map(ord, "×·…–"))
"""DejaVu Sans has these, so most pictures need no search of the fonts."""
_MOST_PIXELS = 40_000_000


def convert(picture: Picture, format: Literal["png", "pdf"]) -> bytes:
    ppi = min(_PIXELS_PER_INCH, 72 * sqrt(_MOST_PIXELS / (picture.width * picture.height)))
    files: Any = {"main.typ": _PAGE, "picture.svg": picture.svg.encode()}
    # Typst takes whole folders, and matplotlib's also holds a font of nothing but placeholders.
    with TemporaryDirectory() as folder:
        for bold in (False, True):
            shutil.copy(font_file(bold), folder)
        fonts = typst.Fonts(font_paths=[folder])
        _require_glyphs(picture.svg, fonts)
        return typst.compile(files, font_paths=fonts, format=format, ppi=ppi, timestamp=0)


def _require_glyphs(svg: str, fonts: typst.Fonts) -> None:
    """Typst would draw an empty box for a character that no font has."""
    missing = {code for code in map(ord, svg) if code > 127} - _OWN_SIGNS
    for font in fonts.fonts():
        if missing and font.path:
            from fontTools.ttLib import TTFont

            with TTFont(font.path, fontNumber=font.index, lazy=True) as file:
                missing -= (file.getBestCmap() or {}).keys()
    if missing:
        raise NetspecError(
            f"no installed font has {listed(f'`{chr(code)}`' for code in sorted(missing)[:5])}",
            help="install a font for that script, such as one of the Noto family, or draw an SVG",
        )
