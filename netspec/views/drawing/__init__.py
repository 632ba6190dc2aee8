"""Pictures of a net: an outline of what to show, two styles of showing it, and four formats."""

from typing import Literal
from xml.etree.ElementTree import Element

from netspec.analysis import Analysis
from netspec.diagnostics import NetspecError
from netspec.views.drawing import canvas, captions, graph_style, maps_style
from netspec.views.drawing.canvas import Picture
from netspec.views.drawing.dot_source import dot_source
from netspec.views.drawing.outline import Item, Outline, leaves

Style = Literal["graph", "maps"]

MOST_BOXES = 2000
MOST_ARROWS = 3000


class TooLargeError(NetspecError):
    """The picture would hold more than anyone could read."""


def picture(analysis: Analysis, style: Style = "graph", depth: int | None = None) -> Picture:
    module = {"graph": graph_style, "maps": maps_style}[style]
    outline = Outline(analysis, to_scale=style == "maps")
    items = outline.items(depth, module.MOST_BOXES)
    _check_size(outline, items)
    content, size = module.draw(outline, items)
    return canvas.finish(content, size, *captions.heading(analysis))


def dot(analysis: Analysis, depth: int | None = None) -> str:
    outline = Outline(analysis)
    return dot_source(outline, outline.items(depth, graph_style.MOST_BOXES))


def _check_size(outline: Outline, items: tuple[Item, ...]) -> None:
    boxes = list(leaves(items))
    count, arrows = len(boxes) + len(outline.analysis.graph.outputs), len(outline.flows(boxes))
    if count > MOST_BOXES or arrows > MOST_ARROWS:
        raise TooLargeError(
            f"the picture would have {count:,} boxes and {arrows:,} arrows, "
            f"and the most is {MOST_BOXES:,} and {MOST_ARROWS:,}",
            help="put layers into blocks and give a smaller --depth, or draw a .dot file",
        )


def notice(title: str, message: str) -> Picture:
    """Words in the place of a picture."""
    return canvas.finish(Element("g"), (0, 0), title, message)
