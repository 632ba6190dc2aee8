"""`netspec lsp`."""

import gc
from importlib.util import find_spec
from typing import Annotated

import typer

from netspec.diagnostics import NetspecError


def command(
    # Standard input and output are the only transport, but many clients ask for them by name.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Serve an editor over the Language Server Protocol, on standard input and output."""
    if not find_spec("pygls"):
        help = "install netspec with its extra `lsp`; in a checkout: pip install '.[lsp]'"
        raise NetspecError("the language server needs the package pygls", help=help)
    from netspec.editor.server import serve

    # A server lives long: many short passes of the collector, not a rare one that stalls an answer.
    gc.freeze()
    gc.set_threshold(2000)
    serve()
