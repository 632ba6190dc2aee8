"""Pictures of a net: an outline of what to show, two styles of showing it, and four formats."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal
from xml.etree.ElementTree import Element

from netspec.analysis import Analysis
from netspec.views.drawing import canvas, captions, graph_style, maps_style
from netspec.views.drawing.canvas import Picture
from netspec.views.drawing.dot_source import dot_source
from netspec.views.drawing.items import Item, leaves
from netspec.views.drawing.layout import TooLargeError, require_at_most
from netspec.views.drawing.outline import Outline

__all__ = ["Picture", "Style", "TooLargeError", "dot", "notice", "picture"]

Style = Literal["graph", "maps"]

_MOST_BOXES_BY_DEFAULT = 500
_MOST_BOXES = 2000
_MOST_ARROWS = 3000


def picture(analysis: Analysis, style: Style = "graph", depth: int | None = None) -> Picture:
    """Without a `depth`, a net that is too large even with every block folded is drawn in runs."""
    module = {"graph": graph_style, "maps": maps_style}[style]
    outline = Outline(analysis, to_scale=style == "maps")

    def drawn(items: Sequence[Item], most_boxes: int = _MOST_BOXES) -> Picture:
        boxes = list(leaves(items))
        require_at_most(len(boxes) + len(analysis.graph.outputs), most_boxes, "boxes")
        require_at_most(len(outline.flows(boxes)), _MOST_ARROWS, "arrows")
        content, size = module.draw(outline, items)
        return canvas.finish(content, size, *captions.heading(analysis))

    items = outline.items(depth, module.MOST_BOXES)
    if depth is not None:
        return drawn(items)
    with suppress(TooLargeError):
        return drawn(items, _MOST_BOXES_BY_DEFAULT)
    return drawn(outline.runs())


def dot(analysis: Analysis, depth: int | None = None) -> str:
    outline = Outline(analysis)
    return dot_source(outline, outline.items(depth, graph_style.MOST_BOXES))


def notice(title: str, message: str) -> Picture:
    """Words in the place of a picture."""
    return canvas.finish(Element("g"), (0, 0), title, message)
