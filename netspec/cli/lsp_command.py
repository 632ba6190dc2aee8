"""`netspec lsp`."""

import gc
from typing import Annotated

import typer

from netspec.extras import require


def command(
    # Standard input and output are the only transport, but many clients ask for them by name.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Serve an editor over the Language Server Protocol, on standard input and output."""
    require("lsp", "the language server", "pygls")
    from netspec.editor.server import serve

    # A server lives long: many short passes of the collector, not a rare one that stalls an answer.
    gc.freeze()
    gc.set_threshold(2000)
    serve()
