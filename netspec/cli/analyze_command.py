"""`netspec analyze`."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from netspec.analysis import Analysis
from netspec.analysis.memory import Dtype
from netspec.cli.common import InputOption, SetOption, load_net, print_diagnostics
from netspec.cli.printing import FormatOption, stdout_page
from netspec.diagnostics import Diagnostic, NetspecError, SpecError
from netspec.limits import NUMBER

_CLEAR_SCREEN = "\x1b[2J\x1b[H"


def command(
    specs: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC",
            help="A spec file, a shipped spec, a model or a run. Several are set side by side.",
        ),
    ],
    settings: SetOption = None,
    format: FormatOption = "table",
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the arithmetic behind each figure.")
    ] = False,
    depth: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Show N levels of block calls; fold the rest."),
    ] = None,
    batch: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Show the memory for a batch of N.")
    ] = None,
    dtype: Annotated[
        Dtype | None,
        typer.Option(help="The numbers in memory; float32 by default. int8 gives ram and flash."),
    ] = None,
    input_shape: InputOption = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Analyze again whenever a file changes.")
    ] = False,
) -> None:
    """Print each layer's shape and cost, the totals and the expectations."""
    from netspec.views.text.analysis_tables import Detail
    from netspec.views.text.formats import analysis_text

    if batch and batch > NUMBER:
        raise typer.BadParameter(f"the limit is {NUMBER:.0e}", param_hint="--batch")
    if format == "csv" and len(specs) > 1 and (explain or depth is not None):
        raise typer.BadParameter("for several specs, CSV holds only their totals")
    detail = Detail.asked(depth, explain, batch, dtype)

    def show(specs: list[str]) -> None:
        analyses = _analyze_all(specs, settings, input_shape)
        text = analysis_text(*analyses, format=format, detail=detail, page=stdout_page())
        typer.echo(text, nl=False)
        if failures := [failure for analysis in analyses for failure in analysis.failures]:
            raise SpecError.of(failures)

    if watch:
        _watch(specs, show)
    else:
        show(specs)


def _analyze_all(specs: list[str], settings: list[str] | None, shape: str | None) -> list[Analysis]:
    analyses = []
    errors: list[Diagnostic] = []
    for spec in specs:
        try:
            analyses.append(Analysis(load_net(spec, settings, shape, among=specs, takes_runs=True)))
        except NetspecError as error:
            errors += error.diagnostics
    if errors:
        raise SpecError.of(errors)
    return analyses


def _watch(specs: list[str], show: Callable[[list[str]], None]) -> None:
    from netspec.api.watching import changes

    try:
        for paths in changes(specs):
            if sys.stdout.isatty():
                typer.echo(_CLEAR_SCREEN, nl=False)
            try:
                show(paths)
            except NetspecError as error:
                print_diagnostics(error.diagnostics)
            typer.echo("Watching for changes. Press Ctrl-C to stop.", err=True)
    except KeyboardInterrupt:
        raise typer.Exit from None
