"""Training a net."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from netspec.api.devices import (
    Location,
    check_choice,
    engine_for,
    interruptible,
    running,
    unheard,
    watcher,
)
from netspec.api.specs import Spec, load
from netspec.backend import seeded
from netspec.data.readers.arrays import Arrays
from netspec.data.sources import name_of, source_of
from netspec.diagnostics import TrainingError
from netspec.limits import own_recursion_limit
from netspec.runs import recording
from netspec.runs.folder import Options, Run
from netspec.training import planning
from netspec.training.events import Listener, Note
from netspec.training.hardware import DEVICES, PRECISIONS, Cluster


@own_recursion_limit()
def train(
    spec: Spec,
    /,
    *,
    data: Location | Arrays | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    window_step: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    lr: float | None = None,
    seed: int | None = None,
    augment: bool = True,
    precision: str = "auto",
    device: str = "auto",
    weights: Location | None = None,
    fresh: Iterable[str] = (),
    freeze: Iterable[str] = (),
    out: Location | None = None,
    resume: bool = False,
    tensorboard: bool = False,
    progress: Listener = unheard,
    own_process: bool = False,
) -> Run | None:
    """Train a net by its recipe, which the keywords override, and return the finished run.

    `data` is a name, a path, or arrays such as `(x, y)`. To set the net's parameters, pass what
    `load` gives. `progress` is told of every step forward.
    `own_process` lets netspec size the framework's thread pools, for good, to suit this net.
    Among several workers, all but the chief return None.
    """
    check_choice("device", device, DEVICES)
    check_choice("precision", precision, PRECISIONS)
    if window_step is not None and window_step < 1:
        raise TrainingError(f"`window_step` must be at least 1, not {window_step}")
    source = None if data is None else source_of(data)
    options = Options(
        data=None if source is None else name_of(source),
        label_column=label_column,
        group_column=group_column,
        window_step=window_step,
        epochs=epochs,
        batch=batch,
        lr=lr,
        seed=seed,
        augment=None if augment else False,
        precision=None if precision == "auto" else precision,
        weights=None if weights is None else os.path.abspath(weights),
        fresh=_labels(fresh),
        freeze=_labels(freeze),
    )
    graph, cluster = load(spec), Cluster.of_environment()
    folder = None if out is None else Path(out)
    never_began = bool(folder and recording.is_false_start(folder, graph))
    resumed = planning.run_to_resume(graph, folder) if resume and not never_began else None
    if resumed and resumed.finished:
        planning.resumed_options(resumed, options)
        progress(Note(f"The run in {resumed.folder} has finished already"))
        return resumed
    if folder and cluster.is_chief and not resume:
        recording.check_free(folder, graph)
    plan = planning.plan_run(
        graph, options, resumed, watcher(progress), None if isinstance(source, str) else source
    )
    for note in plan.data.notes:
        progress(Note(note))

    engine = engine_for(plan, device, cluster.workers, own_process, progress)
    from netspec.api import finishing

    smaller = f"--batch {plan.batch // 2}" if plan.batch > 1 else "a smaller net or input"
    with (
        running(engine, f"with batches of {plan.batch}", f"try {smaller}"),
        seeded(plan.recipe.seed),
        interruptible(progress) as listener,
    ):
        if cluster.is_chief:
            return Run(finishing.lead(plan, engine, listener, folder, tensorboard))
        finishing.assist(plan, engine, listener)
        return None


def _labels(labels: Iterable[str]) -> tuple[str, ...] | None:
    return (labels,) if isinstance(labels, str) else tuple(labels) or None
