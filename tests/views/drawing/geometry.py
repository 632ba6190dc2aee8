"""Reads an SVG back as geometry, and lists what overlaps or is cut off.

It shares no code with the drawing: matplotlib measures the text and flattens the curves.
"""

import re
from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

SVG = "{http://www.w3.org/2000/svg}"


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    name: str = ""
    owner: object = None

    def meets(self, other):
        across = min(self.right, other.right) - max(self.left, other.left)
        return min(across, min(self.bottom, other.bottom) - max(self.top, other.top)) > 0.3

    def holds(self, other):
        slack = (other.left - self.left, other.top - self.top)
        return min(*slack, self.right - other.right, self.bottom - other.bottom) > -0.3

    def touches(self, points, inset=0.0):
        low, high = np.add(self[:2], inset), np.subtract(self[2:4], inset)
        return ((points > low) & (points < high)).all(axis=1).any()


class Geometry:
    def __init__(self, svg):
        root = ElementTree.fromstring(svg)
        self.page = Area(*map(float, root.get("viewBox").split()))
        self.texts, self.bodies, self.frames, self.wires, self.rays = [], [], [], [], []
        self._read(root, np.zeros(2))

    @property
    def words(self):
        return [text.name for text in self.texts]

    def _read(self, group, origin):
        for element in group:
            tag, css = element.tag.removeprefix(SVG), element.get("class")
            at = origin + (_points(element.get("transform", "0 0"))[0])
            if tag == "text":
                self.texts.append(_around(at + _text_corners(element), element.text, group))
            elif css in ("body", "outline"):
                areas = self.bodies if css == "body" else self.frames
                areas.append(_around(at + _corners(element), group.findtext(f"{SVG}title"), group))
            elif tag == "path":
                (self.wires if css == "wire" else self.rays).append(at + _along(element.get("d")))
            elif tag == "g":
                self._read(element, at)

    def faults(self):
        areas = self.texts + self.bodies
        found = [f"{a.name} is cut off" for a in areas + self.frames if not self.page.holds(a)]
        found += ["a line is cut off" for w in self.wires if not self.page.holds(_around(w))]
        for number, area in enumerate(areas):
            for other in areas[number + 1 :]:
                own = area.owner is other.owner and other in self.bodies
                if area.meets(other) and not (own and (area in self.bodies or other.holds(area))):
                    found.append(f"{area.name} overlaps {other.name}")
        for frame in self.frames:
            for area in areas + self.frames:
                if frame.meets(area) and not (frame.holds(area) or area.holds(frame)):
                    found.append(f"{area.name} lies across the frame of {frame.name}")
        lines = np.concatenate([np.zeros((0, 2)), *self.wires, *self.rays])
        found += [f"a line crosses {text.name}" for text in self.texts if text.touches(lines)]
        for wire in self.wires:
            for body in self.bodies:
                if body.touches(wire, 2) and not body.touches(wire[[0, -1]], -9):
                    found.append(f"an arrow runs through {body.name}")
        return found


def _points(text):
    return np.array(re.findall(r"-?[\d.]+", text), float).reshape(-1, 2)


def _around(points, name="", owner=None):
    return Area(*points.min(axis=0), *points.max(axis=0), name, owner)


def _corners(element):
    found = []
    for shape in element.iter():
        if "points" in shape.attrib:
            found += list(_points(shape.get("points")))
        elif "r" in shape.attrib:
            x, y, r = (float(shape.get(key)) for key in ("cx", "cy", "r"))
            found += [(x - r, y - r), (x + r, y + r)]
        elif "width" in shape.attrib:
            x, y, width, height = (float(shape.get(key)) for key in ("x", "y", "width", "height"))
            found += [(x, y), (x + width, y + height)]
    return np.array(found)


@cache
def _em_width(words, weight):
    font = FontProperties(family="DejaVu Sans", weight=weight, size=1)
    latin = re.sub("[\u4e00-\u9fff]", "—", words)  # one em each
    return TextToPath().get_text_width_height_descent(latin, font, ismath=False)[0]


def _text_corners(text):
    x, y, size = (float(text.get(key)) for key in ("x", "y", "font-size"))
    width = size * _em_width(text.text, text.get("font-weight", "normal"))
    x -= width * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
    return np.array([(x, y - 0.76 * size), (x + width, y + 0.15 * size)])


def _along(path):
    """Points about one apart."""
    points = _points(path)
    if "C" not in path:
        points = points[[0, 0, 1, 1]]
    pieces = []
    for start in range(0, len(points) - 1, 3):
        a, b, c, d = points[start : start + 4]
        t = np.linspace(0, 1, 8 + int(np.abs(d - a).sum()))[:, None]
        pieces.append(
            (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
        )
    return np.concatenate(pieces)
