"""The few SVG elements that pictures are made of. Lengths are in points."""

from collections.abc import Iterable
from math import atan2, cos, sin
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from netspec.views.drawing.letter_widths import ems
from netspec.views.families import Colour
from netspec.views.wording import one_line

Point = tuple[float, float]

INK, FAINT, WIRE = "#1c2430", "#525c6b", "#6b7585"
MARGIN = 14

# Text is measured in DejaVu Sans, the widest of these, so it fits in whichever a viewer has.
FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"


class Text(NamedTuple):
    """One line of text."""

    words: str
    size: float = 8.5
    bold: bool = False
    faint: bool = False

    @property
    def width(self) -> float:
        return self.size * ems(one_line(self.words), self.bold)

    @property
    def height(self) -> float:
        return self.size * 1.25


def extent(lines: Iterable[Text]) -> Point:
    """The width and height of lines that stand under each other."""
    sizes = [(line.width, line.height) for line in lines]
    return max((width for width, _ in sizes), default=0), sum(height for _, height in sizes)


def _spelled(value: object) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


def _pairs(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def add(parent: Element, tag: str, css: str = "", **attributes: object) -> Element:
    spelled = {name.replace("_", "-"): _spelled(value) for name, value in attributes.items()}
    return SubElement(parent, tag, ({"class": css} if css else {}) | spelled)


def place(parent: Element, child: Element, x: float, y: float) -> None:
    child.set("transform", f"translate({x:.1f} {y:.1f})")
    parent.append(child)


def write(
    parent: Element, lines: Iterable[Text], x: float, top: float, anchor: str = "middle"
) -> None:
    for line in lines:
        css, fill = ("faint", FAINT) if line.faint else ("ink", INK)
        y = top + 0.95 * line.size
        text = add(
            parent, "text", css, x=x, y=y, fill=fill, font_size=line.size, text_anchor=anchor
        )
        if line.bold:
            text.set("font-weight", "bold")
        text.text = one_line(line.words)
        top += line.height


def rectangle(
    parent: Element, css: str, corner: Point, size: Point, colour: Colour, **attributes: object
) -> None:
    (x, y), (width, height) = corner, size
    add(parent, "rect", css, x=x, y=y, width=width, height=height, **colour._asdict(), **attributes)


def polygon(parent: Element, css: str, points: Iterable[Point], **attributes: object) -> None:
    add(parent, "polygon", css, points=_pairs(points), **attributes)


def polyline(parent: Element, css: str, points: Iterable[Point], **attributes: object) -> None:
    add(parent, "path", css, d=f"M{_pairs(points)}", fill="none", **attributes)


def wire(parent: Element, curve: list[Point], *, arrow: bool) -> None:
    """A chain of cubic Béziers. The arrow's tip is at its end."""
    (x, y), length = curve[-1], 5.5
    before = next((at for at in reversed(curve) if abs(at[0] - x) + abs(at[1] - y) > 2), curve[0])
    angle = atan2(y - before[1], x - before[0])
    if arrow:
        barbs = [(x - length * cos(angle + a), y - length * sin(angle + a)) for a in (-0.42, 0.42)]
        polygon(parent, "tip", [(x, y), *barbs], fill=WIRE)
        curve = [*curve[:-1], (x - 2 * cos(angle), y - 2 * sin(angle))]
    path = f"M{_pairs(curve[:1])}C{_pairs(curve[1:])}"
    add(parent, "path", "wire", d=path, fill="none", stroke=WIRE, stroke_width=0.9)


def straight(start: Point, end: Point) -> list[Point]:
    return [start, start, end, end]


class Picture(NamedTuple):
    svg: str
    width: float
    height: float

    def scale_in(self, room: Point) -> float:
        """The scale at which it just fits."""
        return min(room[0] / self.width, room[1] / self.height)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture of {self.width:g}x{self.height:g} points>"


def finish(content: Element, size: Point, title: str, note: str, headed: bool = True) -> Picture:
    """Put the content on white paper, under a heading."""
    heading = [Text(title, 13, bold=True), Text(note, 9, faint=True)] if headed else []
    heading_width, heading_height = extent(heading)
    top = MARGIN + heading_height + 12 * headed
    width = round(max(size[0], heading_width) + 2 * MARGIN)
    height = round(top + size[1] + MARGIN)
    page = Element("g")
    write(page, heading, MARGIN, MARGIN, "start")
    place(page, content, (width - size[0]) / 2, top)
    return on_paper(page, (width, height), title)


def on_paper(elements: Iterable[Element], size: tuple[int, int], title: str) -> Picture:
    width, height = size
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": f"{width}pt", "height": f"{height}pt", "font-family": FONTS}
    add(svg, "title").text = one_line(title)
    add(svg, "rect", "paper", width=width, height=height, fill="#ffffff")
    svg.extend(elements)
    return Picture(tostring(svg, encoding="unicode") + "\n", width, height)
