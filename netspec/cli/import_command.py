"""`netspec import`."""

from pathlib import Path
from typing import Annotated

import typer

from netspec.api.models import convert
from netspec.cli.common import ForceOption, InputOption, print_diagnostics
from netspec.importers.conventions import Pixels
from netspec.importers.formats import is_model


def command(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A Keras or ONNX file; or torchvision:NAME, timm:NAME or FILE.py:FUNCTION.",
        ),
    ],
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="TRAINED", help="The .h5 weights of an architecture in .json."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the spec here, not to stdout."),
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the weights, to a .weights.h5 file."),
    ] = None,
    input_shape: InputOption = None,
    pixels: Annotated[
        Pixels | None,
        typer.Option(
            help="What the model expects, where it does not show it: 0..1, 0..255, -1..1,"
            " PyTorch's mean and std, or BGR less its mean."
        ),
    ] = None,
    until: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE...", help="Cut the model: these nodes give its outputs."),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Turn a model into a spec."""
    output = None if output == Path("-") else output
    # An option takes one word, so the further nodes of `--until A B` arrive as arguments.
    files = [word for word in more or () if not until or is_model(word)]
    nodes = [*(until or ()), *(word for word in more or () if word not in files)]
    if files[1:]:
        raise typer.BadParameter(f"`{files[1]}` is one file too many")
    trained = files[0] if files else None
    text, warnings = convert(model, output, weights, input_shape, pixels, force, trained, nodes)
    print_diagnostics(warnings)
    if output is None:
        typer.echo(text, nl=False)
    for path in filter(None, (output, weights)):
        typer.echo(f"Wrote {path}", err=True)
