import math
from pathlib import Path
from typing import Annotated

import typer

from netspec.cli.common import SetOption, SpecArgument, load_net
from netspec.cli.run_options import (
    INTERRUPTED,
    DataOption,
    DeviceOption,
    GroupColumnOption,
    LabelColumnOption,
    PrecisionOption,
    SeedOption,
    WindowStepOption,
)


def command(
    spec: SpecArgument,
    settings: SetOption = None,
    data: DataOption = None,
    label_column: LabelColumnOption = None,
    group_column: GroupColumnOption = None,
    window_step: WindowStepOption = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Passes over the data.")
    ] = None,
    batch: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Examples a step, over all devices.")
    ] = None,
    lr: Annotated[float | None, typer.Option(metavar="X", help="The learning rate.")] = None,
    seed: SeedOption = None,
    no_augment: Annotated[
        bool, typer.Option("--no-augment", help="Leave out the recipe's augmentation.")
    ] = False,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from a weights file or a run folder.")
    ] = None,
    fresh: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Do not load these layers' weights.")
    ] = None,
    freeze: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Hold these layers still.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run's folder; by default under runs/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the run in --out, or the latest in runs/.")
    ] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Write TensorBoard logs into the run's folder.")
    ] = False,
) -> None:
    """Train a net by its recipe, which the options override."""
    if lr is not None and not 0 < lr < math.inf:
        raise typer.BadParameter(f"{lr:g} is not a number above 0", param_hint="--lr")
    graph = load_net(spec, settings)

    from netspec.api.training import train
    from netspec.views.text.run_results import run_summary
    from netspec.views.text.training_progress import TrainingProgress

    progress = TrainingProgress()
    try:
        with progress:
            run = train(
                graph,
                data=data,
                label_column=label_column,
                group_column=group_column,
                window_step=window_step,
                epochs=epochs,
                batch=batch,
                lr=lr,
                seed=seed,
                augment=not no_augment,
                precision=precision,
                device=device,
                weights=weights,
                fresh=fresh or (),
                freeze=freeze or (),
                out=out,
                resume=resume,
                tensorboard=tensorboard,
                progress=progress,
                own_process=True,
            )
    except KeyboardInterrupt:
        if progress.folder:
            import shlex

            again = shlex.join(
                ["netspec", "train", spec, "--out", str(progress.folder), "--resume"]
            )
            typer.echo(f"Interrupted. Go on from the last epoch with:\n  {again}", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if run:
        typer.echo(run_summary(run))
