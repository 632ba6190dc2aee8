"""What the commands share: the SPEC argument, `--set`, and printing diagnostics."""

import os
import re
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from netspec.api.models import load_model
from netspec.api.specs import load_any, net_of_run
from netspec.diagnostics import Diagnostic
from netspec.importers.formats import is_model
from netspec.ir.graph import Graph

SpecArgument = Annotated[
    str, typer.Argument(metavar="SPEC", help="A spec file, the name of a shipped spec, or a model.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=EXPRESSION", help="Override a parameter of the net."),
]
InputOption = Annotated[
    str | None,
    typer.Option("--input", metavar="SHAPE", help="The size of a model's input, channels last."),
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace a file that netspec would otherwise keep.")
]


def parse_settings(
    settings: list[str] | None, option: str = "--set", value: str = "EXPRESSION"
) -> dict[str, str]:
    parsed = {}
    for setting in settings or ():
        name, _, expression = setting.partition("=")
        if not (name.strip() and expression.strip()):
            raise typer.BadParameter(f"`{setting}` is not NAME={value}", param_hint=option)
        parsed[name.strip()] = expression
    return parsed


def load_net(
    spec: str,
    settings: list[str] | None,
    input_shape: str | None = None,
    among: Iterable[str] = (),
    takes_runs: bool = False,
) -> Graph:
    """Load a net and print its warnings. `input_shape` may be meant for a model `among` others."""
    if input_shape and not any(map(is_model, (spec, *among))):
        message = "it is for model files; a spec's input is changed in the spec, or with --set"
        raise typer.BadParameter(message, param_hint="--input")
    if input_shape and is_model(spec) and not settings:
        graph = load_model(spec, input_shape, foreign=True)
    else:
        given = parse_settings(settings)
        graph = (takes_runs and net_of_run(spec, given)) or load_any(spec, given)
    print_diagnostics(graph.warnings)
    return graph


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        text = f"{diagnostic}\n"
        if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
            text = _coloured(text, "red" if diagnostic.severity == "error" else "yellow")
        typer.echo(text, err=True)


def _coloured(text: str, colour: str) -> str:
    marks = re.compile(r"\A\w+:|(?<=│ ) *\^+.*")
    return marks.sub(lambda found: typer.style(found[0], fg=colour, bold=True), text)
