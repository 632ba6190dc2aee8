"""A search's plot: each candidate's score against its MACs, and against its parameters."""

from xml.etree.ElementTree import Element

from netspec.searching.results import Search
from netspec.searching.space import settings_text
from netspec.views.drawing import canvas, curves
from netspec.views.drawing.canvas import Picture, Text
from netspec.views.drawing.curves import Axis, Chart
from netspec.views.text.search_tables import METRICS
from netspec.views.wording import one_line

_COSTS = {"macs": "MACs", "params": "parameters"}
_UNITS = ((10**9, "billions of "), (10**6, "millions of "), (10**3, "thousands of "), (1, ""))
_ROUNDS = ("#9aa5b5", "#4f8fd6", "#1f4f96", "#10284d")
_WINNER = "#c2410c"
_LEGEND = 22


def trade_offs(search: Search) -> Picture:
    """A thin line joins the scores of one candidate, from round to round."""
    (width, height), page = curves.SIZE, Element("g")
    for place, cost in enumerate(_COSTS):
        canvas.place(page, _chart(search, cost), place * width, 0)
    held = max(len(each.scores) for each in search.tried)
    entries = [
        (f"after {length:,} examples", _colour(place))
        for place, length in enumerate(search.rounds[:held])
    ]
    x = 56.0
    for words, colour in [*entries, ("the winner, after its whole run", _WINNER)]:
        canvas.add(page, "circle", cx=x, cy=height + 8, r=3, fill=colour)
        canvas.write(page, [text := Text(words, 10, faint=True)], x + 7, height + 2, "start")
        x += text.width + 16
    size = (max(len(_COSTS) * width, round(x)), height + _LEGEND)
    return canvas.on_paper([page], size, f"{METRICS[search.metric]} against cost")


def _chart(search: Search, cost: str) -> Element:
    factor, sign = (100, ", %") if search.metric == "val_accuracy" else (1, "")
    winner, *others = search.tried
    shown = [winner._replace(scores=(*winner.scores, search.best.score))]
    shown += [each for each in others if each.scores]
    costs = [getattr(each.candidate, cost) for each in shown]
    unit, prefix = next(each for each in _UNITS if max(*costs, 1) >= each[0])
    chart = Chart(
        METRICS[search.metric] + sign,
        {},
        Axis.around([each / unit for each in costs]),
        Axis.around([factor * score for each in shown for score in each.scores]),
        prefix + _COSTS[cost],
    )
    group = curves.drawn(chart)
    for each, amount in reversed([*zip(shown, costs, strict=True)]):
        places = [(chart.x(amount / unit), chart.y(factor * score)) for score in each.scores]
        dots = canvas.add(group, "g", "candidate")
        canvas.add(dots, "title").text = one_line(settings_text(each.candidate.settings))
        canvas.polyline(dots, "", places, stroke=_ROUNDS[0], stroke_width=0.6)
        for place, (x, y) in enumerate(places):
            has_won = each is shown[0] and place + 1 == len(places)
            look = {"r": 4, "fill": _WINNER} if has_won else {"r": 2.8, "fill": _colour(place)}
            canvas.add(dots, "circle", "", cx=x, cy=y, **look)
    return group


def _colour(place: int) -> str:
    return _ROUNDS[min(place, len(_ROUNDS) - 1)]
