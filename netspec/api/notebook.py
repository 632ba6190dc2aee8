"""The `%%netspec` cell magic, which `%load_ext netspec` turns on."""

import re
import sys
from typing import TYPE_CHECKING

from netspec.analysis import Analysis
from netspec.api.pictures import draw
from netspec.api.specs import loads
from netspec.diagnostics import NetspecError

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


class CellError(NetspecError):
    """A fault in a cell's spec. IPython shows the diagnostics in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return str(self).split("\n")


def _unquoted(word: str) -> str:
    """IPython leaves the quotes around a word. Those of a string inside it must stay."""
    return re.sub(r"""\A(['"])(.*)\1\Z""", r"\2", word)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    """Register the `%%netspec` cell magic. IPython calls this for `%load_ext netspec`."""
    from IPython.core.error import UsageError
    from IPython.core.magic_arguments import MagicArgumentParser
    from IPython.display import display

    parser = MagicArgumentParser(prog="%%netspec")
    parser.add_argument("name", nargs="?")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--style", choices=("graph", "maps"), default="graph")
    parser.add_argument("--depth", type=int)

    def netspec(line: str, cell: str) -> None:
        """%%netspec [VARIABLE] [--set NAME=EXPRESSION] [--style graph|maps] [--depth N]

        Show the table and the diagram of the spec in this cell. Its net is kept in VARIABLE,
        or else under its own name.
        """
        options = parser.parse_argstring(line)
        settings = [_unquoted(setting).partition("=") for setting in options.set]
        if not all(name and expression for name, _, expression in settings):
            raise UsageError("--set takes NAME=EXPRESSION")
        if options.name and not options.name.isidentifier():
            raise UsageError(f"`{options.name}` cannot be the name of a variable")
        try:
            graph = loads(cell, **{name.strip(): value for name, _, value in settings})
            shell.user_ns[options.name or graph.name] = graph
            for warning in graph.warnings:
                print(warning, file=sys.stderr)
            display(Analysis(graph))
            display(draw(graph, style=options.style, depth=options.depth))
        except NetspecError as error:
            raise CellError.of(error.diagnostics) from None

    shell.register_magic_function(netspec, "cell")
