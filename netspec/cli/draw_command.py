"""`netspec draw`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from netspec.analysis import Analysis
from netspec.api.overwriting import refuse_to_overwrite
from netspec.api.pictures import check_drawing, draw
from netspec.cli.common import ForceOption, InputOption, SetOption, load_net


def command(
    spec: Annotated[
        str, typer.Argument(metavar="SPEC", help="A spec file, a shipped spec, a model or a run.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="An SVG, PNG, PDF or DOT file.")
    ],
    style: Annotated[
        Literal["graph", "maps"],
        typer.Option(help="Boxes and arrows, or the textbook's stacked feature maps."),
    ] = "graph",
    depth: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="1 folds every block, 2 opens the outermost, and so on."
        ),
    ] = None,
    settings: SetOption = None,
    input_shape: InputOption = None,
    force: ForceOption = False,
) -> None:
    """Draw the net, for a paper or a slide."""
    try:
        check_drawing(output, style)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="-o") from None
    graph = load_net(spec, settings, input_shape, takes_runs=True)
    refuse_to_overwrite(output, spec, graph, force=force)
    draw(graph, output, style=style, depth=depth, force=force)
    # The file is written first: it may be what shows the mistake.
    Analysis(graph).require_passed()
