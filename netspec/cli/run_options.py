"""The options that `train`, `search`, `evaluate` and `predict` share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a finished run.")]
DeviceOption = Annotated[
    Literal["auto", "cpu", "gpu"], typer.Option(help="`auto` takes a GPU if one is visible.")
]
PrecisionOption = Annotated[
    Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"],
    typer.Option(help="`auto` mixes precisions where that is faster."),
]
SeedOption = Annotated[
    int | None, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seeds all that is random.")
]
DataOption = Annotated[
    str | None, typer.Option(metavar="NAME|PATH", help="A named data set, a file or a folder.")
]
GroupColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Examples alike in it stay in one part.")
]
WindowStepOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Rows from one window to the next.")
]
LabelColumnOption = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Which column of a CSV file is the label.")
]
FormatOption = Annotated[Literal["text", "json"], typer.Option("--format", help="What to print.")]
