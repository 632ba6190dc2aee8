"""The report: one HTML page that needs no other file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from netspec import catalogue
from netspec.analysis import Analysis
from netspec.views import columns, scores
from netspec.views.drawing import curves
from netspec.views.families import LOOKS
from netspec.views.report import layers, listings
from netspec.views.report.confusion import confusion
from netspec.views.report.device import device
from netspec.views.report.diagrams import diagrams
from netspec.views.wording import foreign_remarks, net_title, total_text

if TYPE_CHECKING:
    from netspec.runs.folder import Run

_FOLDER = Path(__file__).parent
_PIECE = re.compile(r"[^(]{0,15}\(|.{1,16}(?:$|(?<=[._/ -]))|.{16}", re.DOTALL)


def report_html(analysis: Analysis, run: "Run | None" = None) -> str:
    graph = analysis.graph
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"breakable": _breakable, "with_code": _with_code}
    charts = curves.charts(run.history) if run else []
    rows = layers.table_rows(analysis)
    return environment.get_template("report.html").render(
        title=net_title(graph),
        description=catalogue.description(graph.sources[0].text) if graph.sources else "",
        analysis=analysis,
        totals={title: total_text(analysis, name) for name, title in columns.TOTALS.items()},
        colours={name: look.colour for name, look in LOOKS.items()},
        diagrams=diagrams(analysis),
        device=device(analysis),
        columns=layers.COLUMNS,
        rows=rows,
        details=[row.details for row in rows],
        charts=layers.charts(analysis),
        specs=[listings.spec_listing(source) for source in graph.sources],
        modules=[] if graph.refusal else listings.modules(graph),
        remarks=foreign_remarks(analysis),
        run=run,
        curves=[Markup(curves.picture(chart).svg) for chart in charts],
        confusion=confusion,
        scores=scores,
        scatter=lambda target, title: Markup(curves.scatter(target, title).svg),
        file_name=listings.file_name,
        style=_joined("report.css", "print.css"),
        script=_joined("report.js", "columns.js", "zoom.js"),
    )


def _joined(*names: str) -> Markup:
    return Markup("\n".join((_FOLDER / name).read_text(encoding="utf-8") for name in names))


def _with_code(sentence: str) -> Markup:
    """What stands in backticks is set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def _breakable(name: str) -> Markup:
    """A long name may wrap, so that it leaves room for the figures beside it."""
    return Markup("<wbr>").join(_PIECE.findall(name))
