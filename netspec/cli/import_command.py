"""`netspec import`."""

from pathlib import Path
from typing import Annotated

import typer

from netspec.cli.common import InputOption, print_diagnostics


def command(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A .keras, .h5, .json or .onnx file.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the spec here, not to stdout."),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the weights, to a .weights.h5 file."),
    ] = None,
    input_shape: InputOption = None,
) -> None:
    """Turn a Keras or ONNX model into a spec."""
    from netspec.api.models import convert

    text, graph = convert(model, output, weights, input_shape)
    print_diagnostics(graph.warnings)
    if output is None:
        typer.echo(text, nl=False)
    for path in filter(None, (output, weights)):
        typer.echo(f"Wrote {path}", err=True)
