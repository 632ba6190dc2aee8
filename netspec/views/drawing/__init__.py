"""Pictures of a net: an outline of what to show, two styles of showing it, and four formats."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import Literal
from xml.etree.ElementTree import Element

from netspec.analysis import Analysis
from netspec.views.drawing import canvas, captions, graph_style, maps_style
from netspec.views.drawing.canvas import Picture, Point
from netspec.views.drawing.dot_source import dot_source
from netspec.views.drawing.items import Item, leaves
from netspec.views.drawing.layout import TooLargeError, require_at_most
from netspec.views.drawing.outline import Outline

__all__ = ["Picture", "Style", "TooLargeError", "dot", "fitted", "notice", "picture"]

Style = Literal["graph", "maps"]

_STYLES = {"graph": graph_style, "maps": maps_style}
_MOST_BOXES_BY_DEFAULT = 500
_MOST_BOXES = 2000
_MOST_ARROWS = 3000


def picture(
    analysis: Analysis, style: Style = "graph", depth: int | None = None, *, headed: bool = True
) -> Picture:
    """Without a `depth`, a net that is too large even with every block folded is drawn in runs."""
    outline = Outline(analysis, to_scale=style == "maps")
    items = outline.items(depth, _STYLES[style].MOST_BOXES)
    if depth is not None:
        return _drawn(outline, items, style, headed)
    with suppress(TooLargeError):
        return _drawn(outline, items, style, headed, _MOST_BOXES_BY_DEFAULT)
    return _drawn(outline, outline.runs(), style, headed)


def fitted(analysis: Analysis, style: Style, room: Point) -> Picture | None:
    """The fullest picture without a heading that fits the room, or else the nearest to fitting."""
    outline = Outline(analysis, to_scale=style == "maps")
    most, too_large = _STYLES[style].MOST_BOXES, []
    while True:
        items = outline.items(None, most)
        with suppress(TooLargeError):
            for share in (0.95, 0.8):  # of the width: rows and columns come out uneven
                width = share * room[0]
                found = _drawn(outline, items, style, False, _MOST_BOXES_BY_DEFAULT, width)
                if found.scale_in(room) >= 1:
                    return found
                too_large.append(found)
        boxes = sum(1 for _ in leaves(items))
        if boxes > most:
            return max(too_large, key=lambda each: each.scale_in(room), default=None)
        most = boxes - 1


def _drawn(
    outline: Outline,
    items: Sequence[Item],
    style: Style,
    headed: bool,
    most_boxes: int = _MOST_BOXES,
    widest: float = inf,
) -> Picture:
    boxes = list(leaves(items))
    require_at_most(len(boxes) + len(outline.graph.outputs), most_boxes, "boxes")
    require_at_most(len(outline.flows(boxes)), _MOST_ARROWS, "arrows")
    content, size = _STYLES[style].draw(outline, items, widest)
    return canvas.finish(content, size, *captions.heading(outline.analysis), headed)


def dot(analysis: Analysis, depth: int | None = None) -> str:
    outline = Outline(analysis)
    return dot_source(outline, outline.items(depth, graph_style.MOST_BOXES))


def notice(title: str, message: str) -> Picture:
    """Words in the place of a picture."""
    return canvas.finish(Element("g"), (0, 0), title, message)
