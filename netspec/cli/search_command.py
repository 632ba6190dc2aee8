"""`netspec search`."""

from pathlib import Path
from typing import Annotated

import typer

from netspec.api.searching import search, space_of
from netspec.cli.common import SetOption, parse_settings
from netspec.cli.printing import FormatOption, stdout_page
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
from netspec.diagnostics import SpecError
from netspec.searching.space import SAMPLE
from netspec.views.text.search_tables import listing_text, search_text


def command(
    spec: Annotated[
        str, typer.Argument(metavar="SPEC", help="A spec file, or the name of a shipped spec.")
    ],
    over: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIST", help="A parameter's choices, as in width=8,16,32."),
    ] = None,
    settings: SetOption = None,
    no_train: Annotated[
        bool, typer.Option("--no-train", help="Only list the settings that fit the budgets.")
    ] = False,
    data: DataOption = None,
    label_column: LabelColumnOption = None,
    group_column: GroupColumnOption = None,
    window_step: WindowStepOption = None,
    time: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="End within it, as in 90s, 10m or 2h.")
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Try at most N candidates.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most epochs for the winner.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The search's folder; by default under runs/."),
    ] = None,
    storage: Annotated[
        str | None, typer.Option(metavar="URL", help="A database that several processes share.")
    ] = None,
    sample: Annotated[
        int, typer.Option(min=1, metavar="N", help="Look at no more than N settings.")
    ] = SAMPLE,
    seed: SeedOption = None,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    format: FormatOption = "table",
) -> None:
    """Find the best setting of a net's parameters within its budgets."""
    for_training = {"data": data, "time": time, "trials": trials, "out": out, "storage": storage}
    for name in [name for name, value in for_training.items() if no_train and value is not None]:
        raise typer.BadParameter("it has no use with --no-train", param_hint=f"--{name}")
    space = space_of(spec, parse_settings(settings), parse_settings(over, "--over", "LIST"))
    if no_train:
        listing = space.listing(sample, seed or 0, with_device=format in ("json", "csv"))
        typer.echo(listing_text(listing, format, stdout_page()), nl=False)
        if not listing.candidates:
            raise SpecError(f"no setting of `{space.name}` fits")
        return

    from netspec.views.text.training_progress import TrainingProgress

    try:
        with TrainingProgress() as progress:
            result = search(
                space,
                data=data,
                label_column=label_column,
                group_column=group_column,
                window_step=window_step,
                time=time,
                trials=trials,
                epochs=epochs,
                out=out,
                storage=storage,
                sample=sample,
                seed=seed,
                precision=precision,
                device=device,
                progress=progress,
                own_process=True,
            )
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command goes on with the search.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    typer.echo(search_text(result, format, stdout_page()), nl=False)
