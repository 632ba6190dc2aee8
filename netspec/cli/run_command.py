"""`netspec run`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from netspec.cli.common import ForceOption, InputOption, SetOption, SpecArgument, load_net


def command(
    spec: SpecArgument,
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT",
            help="An image, a .npy array or a text matrix, for each input of the net.",
        ),
    ],
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A run folder or a weights file. Default: random."),
    ] = None,
    layer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show this layer, not the output.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="Draw the feature maps: PNG, JPEG, SVG or PDF."
        ),
    ] = None,
    format: Annotated[Literal["text", "json"], typer.Option(help="How to print.")] = "text",
    settings: SetOption = None,
    input_shape: InputOption = None,
    force: ForceOption = False,
) -> None:
    """Make one forward pass, and print or draw the result."""
    from netspec.api.forward import run
    from netspec.views.text.forward_text import forward_json, forward_text

    result = run(
        load_net(spec, settings, input_shape),
        *inputs,
        weights=weights,
        layer=layer,
        sheet=output,
        force=force,
    )
    for note in result.notes:
        typer.echo(f"note: {note}", err=True)
    drawn = output is not None
    typer.echo(forward_json(result) if format == "json" else forward_text(result, drawn=drawn))
    if output:
        typer.echo(f"Wrote {output}", err=True)
