"""Drawing a net, and its report."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from netspec.analysis import Analysis
from netspec.api.overwriting import REPORT, refuse_to_overwrite
from netspec.api.specs import Spec, analyze, load_any
from netspec.diagnostics import NetspecError, listed
from netspec.ir.graph import Graph
from netspec.signatures import write_signed

if TYPE_CHECKING:
    from netspec.views.drawing.canvas import Picture

File = str | PathLike[str]


def check_drawing(path: File, style: str) -> str:
    """The format that a file's name asks for. Raises ValueError if it cannot be drawn."""
    from netspec.views.drawing.formats import PICTURE_FORMATS

    suffix, suffixes = Path(path).suffix.lower(), (*PICTURE_FORMATS, ".dot")
    if suffix not in suffixes:
        raise ValueError(f"the name `{path}` must end in {listed(suffixes)}")
    if suffix == ".dot" and style == "maps":
        raise ValueError("DOT cannot hold the maps style; draw an SVG, a PNG or a PDF")
    return suffix


def draw(
    spec: Spec,
    path: File | None = None,
    /,
    *,
    style: Literal["graph", "maps"] = "graph",
    depth: int | None = None,
    force: bool = False,
) -> "Picture | None":
    """Draw a net to an SVG, PNG, PDF or DOT file, by the suffix of `path`.

    Without a path, returns the picture, which has the text as `.svg` and shows in a notebook.
    `depth` 1 folds every block, 2 opens the outermost, and so on. To set the net's parameters,
    pass `load(spec, ...)`. Only with `force` is a file replaced that is not as netspec made it.
    """
    from netspec.views import drawing
    from netspec.views.drawing.formats import write_picture

    if style not in ("graph", "maps"):
        raise ValueError(f"the style is `graph` or `maps`, not {style!r}")
    analysis = analyze(spec)
    if path is None:
        return drawing.picture(analysis, style, depth)
    suffix = check_drawing(path, style)
    refuse_to_overwrite(path, spec, analysis.graph, force=force)
    if suffix == ".dot":
        write_signed(Path(path), drawing.dot(analysis, depth).encode())
    else:
        write_picture(drawing.picture(analysis, style, depth), Path(path))
    return None


def report(spec: Spec, path: File, /, *, run: File | None = None, force: bool = False) -> Analysis:
    """Write one HTML file with the net's diagram, figures, spec and code. Returns the figures.

    With the folder of a `run` of this net, it adds the curves, the confusion matrix and the
    worst mistakes. The folder may also stand in the place of the spec. Only with `force` is a
    file replaced that is no report as netspec made it.
    """
    from netspec.runs.folder import Run, is_run
    from netspec.views.report import report_html

    if isinstance(spec, str | PathLike) and is_run(spec):
        run = run or spec
        spec = Run(spec).graph
    graph, trained = load_any(spec, {}), Run(run) if run else None
    kept = trained.folder.rglob("*") if trained else ()
    read = (each for each in kept if each.suffix not in REPORT.suffixes)
    refuse_to_overwrite(path, spec, graph, *read, content=REPORT, force=force)
    if trained and _structure(trained.graph) != _structure(graph):
        raise NetspecError(
            f"the run in {trained.folder} trained another net than this {graph.name}",
            help="give the run's folder in the place of the spec, for the net that it trained",
        )
    analysis = Analysis(graph)
    write_signed(Path(path), report_html(analysis, trained).encode())
    return analysis


def _structure(graph: Graph) -> list[object]:
    """Layers and wiring, whatever the labels."""
    numbers = {node.name: number for number, node in enumerate(graph.nodes)}
    return [(node.layer, node.shape, [numbers[n] for n in node.inputs]) for node in graph.nodes]
