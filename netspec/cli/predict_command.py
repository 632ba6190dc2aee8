import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from netspec.cli.common import ForceOption
from netspec.cli.run_options import DeviceOption, RunArgument


def command(
    folder: RunArgument,
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Image files, folders of them, tables or arrays."),
    ],
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many classes to give.")] = 3,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="Write the masks here.")
    ] = None,
    heatmap: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each image with its Grad-CAM here.")
    ] = None,
    device: DeviceOption = "auto",
    form: Annotated[
        Literal["text", "json", "csv"], typer.Option("--format", help="What to print.")
    ] = "text",
    force: ForceOption = False,
) -> None:
    """Give a finished run's answers for new examples."""
    from netspec.api.inference import Asking
    from netspec.inference.queries import Files
    from netspec.views.text.predictions import predictions_csv, predictions_json, predictions_text
    from netspec.views.text.training_progress import TrainingProgress

    asking = Asking(folder, files, top, output, heatmap, device, force)
    paths = [path for each in asking.queries if isinstance(each, Files) for path in each.paths]
    with TrainingProgress() as progress:
        answers = asking.answers(progress, own_process=True)
        lines: Iterable[str]
        if form == "json":
            lines = [predictions_json(answers)]
        elif form == "csv":
            has_rows = not all(isinstance(each, Files) for each in asking.queries)
            places = ["file"] * bool(paths or asking.queries[1:]) + ["row"] * has_rows
            lines = predictions_csv(answers, places, asking.task.class_names)
        else:
            lines = predictions_text(answers, max(map(len, paths), default=0))
        for line in lines:
            sys.stdout.write(line)
