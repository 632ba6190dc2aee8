"""`netspec fmt`."""

from pathlib import Path
from typing import Annotated

import typer

from netspec import files
from netspec.api.specs import locate
from netspec.cli.common import print_diagnostics
from netspec.diagnostics import NetspecError
from netspec.importers.formats import is_model
from netspec.syntax.formatter import format_text
from netspec.syntax.parser import read_text, source_of


def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC", help="The spec files.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Rewrite specs in the canonical layout."""
    succeeded = True
    for spec in specs:
        try:
            succeeded &= _format(spec, check)
        except NetspecError as error:
            print_diagnostics(error.diagnostics)
            succeeded = False
    raise typer.Exit(0 if succeeded else 1)


def _format(spec: str, check: bool) -> bool:
    """Whether the file ends up in the canonical layout."""
    path = locate(spec)
    if is_model(path):
        raise NetspecError(
            f"{path} is a model, not a spec", help="`netspec import` makes one of it"
        )
    text = read_text(path)
    formatted = format_text(text, str(path))
    if formatted == text:
        return True
    if check:
        unseen = source_of(text, spec).text == formatted
        typer.echo(f"would format {path}{' (line ends or byte-order mark)' if unseen else ''}")
        return False
    if path != Path(spec):
        help = f"to change the installed file, give its path: {path}"
        raise NetspecError(f"`{spec}` is a shipped spec, so it is left as it is", help=help)
    files.write_text(path, formatted)
    typer.echo(f"formatted {path}")
    return True
