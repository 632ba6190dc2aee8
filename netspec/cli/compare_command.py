"""`netspec compare`."""

from pathlib import Path
from typing import Annotated

import typer

from netspec.cli.printing import FormatOption, stdout_page


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN", help="The folders of runs.")],
    format: FormatOption = "table",
) -> None:
    """Set runs side by side: what differs in them, and their cost, time and scores."""
    from netspec.api.comparing import compare
    from netspec.views.text.comparison_table import comparison_text

    typer.echo(comparison_text(compare(*runs), format, stdout_page()), nl=False)
