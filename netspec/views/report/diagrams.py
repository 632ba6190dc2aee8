"""The report's diagrams, for the screen and for paper."""

from typing import NamedTuple

from netspec.analysis import Analysis
from netspec.views import drawing

_SMALLEST_TEXT: dict[drawing.Style, float] = {"graph": 7, "maps": 8}
_LEGIBLE_ON_SCREEN, _LEGIBLE_ON_PAPER = 7, 5
"""All in points."""
_PAGE = (520, 540)
"""The room on A4 and on Letter, within the margins of print.css and under the totals."""


class Diagram(NamedTuple):
    style: drawing.Style
    picture: drawing.Picture | None = None
    least_width: float = 0
    """In points. Any narrower, and its text is hard to read."""
    on_paper: drawing.Picture | None = None
    """Printed in the place of a picture that a page would make too small."""
    refusal: str = ""


def diagrams(analysis: Analysis) -> list[Diagram]:
    return [_diagram(analysis, style) for style in _SMALLEST_TEXT]


def _diagram(analysis: Analysis, style: drawing.Style) -> Diagram:
    try:
        picture = drawing.picture(analysis, style, headed=False)
    except drawing.TooLargeError as error:
        return Diagram(style, refusal=error.diagnostics[0].message)
    text = _SMALLEST_TEXT[style]
    room = (_PAGE[0] * text / _LEGIBLE_ON_PAPER, _PAGE[1] * text / _LEGIBLE_ON_PAPER)
    on_paper = drawing.fitted(analysis, style, room) if picture.scale_in(room) < 1 else None
    if on_paper and on_paper.scale_in(room) <= picture.scale_in(room):
        on_paper = None
    return Diagram(style, picture, picture.width * _LEGIBLE_ON_SCREEN / text, on_paper)
