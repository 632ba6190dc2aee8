"""The options that `train`, `evaluate` and `predict` share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")]
DeviceOption = Annotated[
    Literal["auto", "cpu", "gpu"], typer.Option(help="`auto` takes a GPU if one is visible.")
]
LabelColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Which column of a CSV file is the label.")
]
FormatOption = Annotated[Literal["text", "json"], typer.Option("--format", help="What to print.")]
