"""`netspec diff`."""

from typing import Annotated

import typer

from netspec.cli.common import InputOption, SetOption, load_net
from netspec.cli.printing import FormatOption, stdout_page

_SETTING = "NAME=EXPRESSION"


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="The spec, model or run before.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The spec, model or run after.")],
    settings: SetOption = None,
    set_a: Annotated[
        list[str] | None, typer.Option(metavar=_SETTING, help="Override a parameter of A only.")
    ] = None,
    set_b: Annotated[
        list[str] | None, typer.Option(metavar=_SETTING, help="Override a parameter of B only.")
    ] = None,
    format: FormatOption = "table",
    input_shape: InputOption = None,
) -> None:
    """Show the layers added, removed and changed from A to B, and the change in each total."""
    from netspec.api.comparing import diff
    from netspec.views.text.diff_tables import diff_text

    before, after = (
        load_net(spec, [*(settings or ()), *(own or ())], input_shape, (a, b), takes_runs=True)
        for spec, own in ((a, set_a), (b, set_b))
    )
    typer.echo(diff_text(diff(before, after), format, stdout_page()), nl=False)
