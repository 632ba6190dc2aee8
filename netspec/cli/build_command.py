"""`netspec build`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from netspec.api.overwriting import MODULE, refuse_to_overwrite
from netspec.cli.common import ForceOption, InputOption, SetOption, SpecArgument, load_net
from netspec.signatures import write_signed


def command(
    spec: SpecArgument,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    to: Annotated[Literal["keras", "torch"], typer.Option(help="The framework.")] = "keras",
    settings: SetOption = None,
    input_shape: InputOption = None,
    force: ForceOption = False,
) -> None:
    """Write the net as a Python module that needs only Keras 3, or only PyTorch."""
    from netspec.api.building import build

    graph = load_net(spec, settings, input_shape)
    source = build(graph, to=to)
    if output is None or output == Path("-"):
        typer.echo(source, nl=False)
        return
    refuse_to_overwrite(output, spec, graph, content=MODULE, new=source.encode(), force=force)
    write_signed(output, source.encode())
