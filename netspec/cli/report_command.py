"""`netspec report`."""

from pathlib import Path
from typing import Annotated

import typer

from netspec.api.overwriting import SuffixError
from netspec.api.pictures import report
from netspec.api.specs import Spec
from netspec.cli.common import ForceOption, InputOption, SetOption, load_net


def command(
    spec: Annotated[
        str,
        typer.Argument(metavar="SPEC", help="A spec file, a shipped spec, a model or a run."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="An HTML file.")],
    run: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Add the curves and the mistakes of a run of this net."),
    ] = None,
    settings: SetOption = None,
    input_shape: InputOption = None,
    force: ForceOption = False,
) -> None:
    """Write all that is known about the net as one HTML file that works offline."""
    from netspec.runs.folder import is_run

    net: Spec = spec
    if not is_run(spec):
        net = load_net(spec, settings, input_shape)
    elif settings or input_shape or run:
        raise typer.BadParameter("a run folder as SPEC takes no --set, --input or --run")
    try:
        analysis = report(net, output, run=run, force=force)
    except SuffixError as error:
        (fault,) = error.diagnostics
        raise typer.BadParameter(f"{fault.message}; {fault.help}", param_hint="-o") from None
    analysis.require_passed()
