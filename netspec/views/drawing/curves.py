"""A run's charts: loss and accuracy by epoch, and predicted against true values."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor, isfinite, log10
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from xml.etree.ElementTree import Element

from netspec.views.drawing import canvas
from netspec.views.drawing.canvas import Picture, Point, Text
from netspec.views.drawing.captions import rounded
from netspec.views.drawing.formats import write_picture

if TYPE_CHECKING:
    from netspec.runs.results import Epoch
    from netspec.tasks.scores import TargetFigures

SIZE = (376, 244)
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 356, 36, 206
_GRID = "#dde1e8"
_PENS = {"training": ("#1f5fb0", "none"), "validation": ("#a8540a", "5 3")}
"""Colour and dashes."""
_MOST_LARGE_DOTS = 50


class Axis(NamedTuple):
    ticks: list[float]

    @classmethod
    def around(cls, values: Sequence[float], least_step: float = 1e-6) -> Axis:
        """About five round numbers that enclose the values."""
        rough = max((max(values) - min(values)) / 5, least_step, abs(max(values)) / 1000)
        unit = 10.0 ** floor(log10(rough))
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough)
        first = floor(min(values) / step)
        last = max(first + 1, ceil(max(values) / step))
        return cls([n * step for n in range(first, last + 1)])

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Chart(NamedTuple):
    title: str
    series: dict[str, list[tuple[float, float]]]
    across: Axis
    values: Axis
    x_title: str = "epoch"

    def x(self, place: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * self.across.share(place)

    def y(self, value: float) -> float:
        return _BOTTOM + (_TOP - _BOTTOM) * self.values.share(value)


def charts(history: Sequence[Epoch]) -> list[Chart]:
    """Of what was measured and is finite."""
    found = []
    for figure in ("loss", "accuracy"):
        series = {}
        for part, column in (("training", figure), ("validation", f"val_{figure}")):
            points: list[tuple[float, Any]] = [
                (epoch.epoch, getattr(epoch, column)) for epoch in history
            ]
            if points := [(x, y) for x, y in points if y is not None and isfinite(y)]:
                series[part] = points
        if series:
            xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
            found.append(Chart(figure.capitalize(), series, Axis.around(xs, 1), Axis.around(ys)))
    return found


def plot_curves(history: Sequence[Epoch], path: Path) -> None:
    write_picture(picture(*charts(history)), path)


def picture(*shown: Chart) -> Picture:
    """The charts side by side."""
    width, height = SIZE
    content = Element("g")
    for number, chart in enumerate(shown):
        canvas.place(content, drawn(chart), number * width, 0)
    title = f"{' and '.join(chart.title for chart in shown)} by epoch".capitalize()
    return canvas.on_paper([content], (width * max(1, len(shown)), height), title)


def scatter(target: TargetFigures, title: str) -> Picture:
    """Predicted against true values, with the line on which they would be equal."""
    axis = Axis.around([value for point in target.points for value in point], 1e-30)
    chart, ends = Chart(title, {}, axis, axis, "true"), (axis.ticks[0], axis.ticks[-1])
    group, (colour, _) = drawn(chart), _PENS["training"]
    diagonal = [(chart.x(end), chart.y(end)) for end in ends]
    canvas.polyline(group, "equal", diagonal, stroke=canvas.FAINT, stroke_width=0.6)
    dots = canvas.add(group, "g", "training", color=colour, fill="currentColor", fill_opacity=0.5)
    for true, predicted in target.points:
        canvas.add(dots, "circle", cx=chart.x(true), cy=chart.y(predicted), r=2.2)
    return canvas.on_paper([group], SIZE, title)


def drawn(chart: Chart) -> Element:
    group = Element("g")
    canvas.write(group, [Text(chart.title, 12, bold=True)], 12, 9, "start")
    for tick in chart.values.ticks:
        y = chart.y(tick)
        canvas.polyline(group, "grid", [(_LEFT, y), (_RIGHT, y)], stroke=_GRID)
        _label(group, _tick_text(tick), (_LEFT - 6, y), "end")
    for tick in chart.across.ticks:
        _label(group, _tick_text(tick), (chart.x(tick), _BOTTOM + 12))
    _label(group, chart.x_title, ((_LEFT + _RIGHT) / 2, _BOTTOM + 27))
    for number, (part, points) in enumerate(chart.series.items()):
        colour, dashes = _PENS[part]
        pen = {"stroke": "currentColor", "stroke_width": 1.5, "stroke_dasharray": dashes}
        series = canvas.add(group, "g", part, color=colour, fill="currentColor")
        key = _LEFT + 130 + 85 * number
        canvas.polyline(series, "", [(key, 18), (key + 21, 18)], **pen)
        _label(series, part, (key + 26, 18), "start")
        places = [(chart.x(epoch), chart.y(value)) for epoch, value in points]
        canvas.polyline(series, "curve", places, **pen)
        radius = 2.2 if len(points) <= _MOST_LARGE_DOTS else 1
        for (x, y), (epoch, value) in zip(places, points, strict=True):
            dot = canvas.add(series, "circle", cx=x, cy=y, r=radius)
            canvas.add(dot, "title").text = f"epoch {epoch}: {value:.4g}"
    return group


def _tick_text(tick: float) -> str:
    return rounded(tick, 4) if 1e4 <= abs(tick) < 1e15 else f"{tick:.4g}"


def _label(parent: Element, words: str, at: Point, anchor: str = "middle") -> None:
    text = Text(words, 10, faint=True)
    canvas.write(parent, [text], at[0], at[1] - text.height / 2, anchor)
