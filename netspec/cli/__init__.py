"""The command line. A command NAME is the function `command` of the module `NAME_command`."""

import sys
from importlib import import_module

import typer

from netspec.cli.common import print_diagnostics
from netspec.diagnostics import NetspecError

COMMANDS = (
    *("analyze", "build", "train", "search", "evaluate", "predict", "run", "export"),
    *("diff", "compare", "draw", "report", "import", "list", "fmt", "lsp"),
)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"netspec {version('netspec')}")
        raise typer.Exit


def _netspec(
    version: bool = typer.Option(False, "--version", callback=_version, help="Print the version."),
) -> None:
    """A small language for convolutional networks: analyze, train, export."""


def make_app(arguments: list[str]) -> typer.Typer:
    """The app, with only the command that is asked for, if one is: the rest would cost time."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_netspec)
    for name in [word for word in arguments[:1] if word in COMMANDS] or COMMANDS:
        command = import_module(f"netspec.cli.{name}_command").command
        # Typer would cut the summary at the end of the line; one that is given, it wraps.
        app.command(name, short_help=(command.__doc__ or "").partition("\n\n")[0])(command)
    return app


def main(arguments: list[str]) -> None:
    try:
        make_app(arguments)(arguments, prog_name="netspec")
    except NetspecError as error:
        print_diagnostics(error.diagnostics)
        sys.exit(1)
