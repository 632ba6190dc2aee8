from typing import Annotated

import typer

from netspec.cli.run_options import DeviceOption, FormatOption, LabelColumnOption, RunArgument


def command(
    folder: RunArgument,
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="Other data: its test part, or else all of it."),
    ] = None,
    label_column: LabelColumnOption = None,
    unseen: Annotated[
        bool,
        typer.Option("--unseen", help="Vouch that the data is new, where an old run cannot tell."),
    ] = False,
    device: DeviceOption = "auto",
    form: FormatOption = "text",
) -> None:
    """Score a finished run: accuracy, figures by class, and the confusion matrix."""
    from netspec.api.inference import evaluate
    from netspec.views.text.run_results import evaluation_json, evaluation_text
    from netspec.views.text.training_progress import TrainingProgress

    with TrainingProgress() as progress:
        evaluation = evaluate(
            folder,
            data=data,
            label_column=label_column,
            unseen=unseen,
            device=device,
            progress=progress,
            own_process=True,
        )
    typer.echo(evaluation_json(evaluation) if form == "json" else evaluation_text(evaluation))
