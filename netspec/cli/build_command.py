"""`netspec build`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from netspec.api.specs import locate
from netspec.cli.common import InputOption, SetOption, SpecArgument, load_net
from netspec.diagnostics import NetspecError
from netspec.files import write_text


def command(
    spec: SpecArgument,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    settings: SetOption = None,
    input_shape: InputOption = None,
) -> None:
    """Write the net as a Python module that needs only Keras 3."""
    from netspec.api.building import build

    graph = load_net(spec, settings, input_shape)
    source = build(graph)
    if output is None or output == Path("-"):
        typer.echo(source, nl=False)
        return
    read = [locate(spec), *(Path(each.path) for each in graph.sources)]
    if os.path.exists(output) and any(path.exists() and path.samefile(output) for path in read):
        help = "give the module a name of its own, such as model.py"
        raise NetspecError(f"{output} holds the net itself, and would be overwritten", help=help)
    write_text(output, source)
