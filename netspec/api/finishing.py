"""One run on a started engine, from its plan to its finished folder."""

from pathlib import Path

from netspec.codegen import generate
from netspec.inference.evaluation import evaluate
from netspec.inference.predictor import Predictor
from netspec.runs import folder as names
from netspec.runs import recording
from netspec.runs.checkpoints import Checkpoint
from netspec.runs.origin import Origin
from netspec.runs.tensorboard_log import TensorBoardLog
from netspec.training.engines import Engine
from netspec.training.events import Listener, Note, Started
from netspec.training.planning import Plan
from netspec.training.records import metrics_of, record_of
from netspec.training.trainer import Pace, Trainer
from netspec.training.weights import save_model
from netspec.views.drawing.curves import plot_curves


def lead(
    plan: Plan,
    engine: Engine,
    tell: Listener,
    out: Path | None,
    tensorboard: bool = False,
    pace: Pace | None = None,
) -> Path:
    """As the chief: train, score and write the folder."""
    graph, data, resumed = plan.graph, plan.data, plan.resumed
    was_logged = resumed and (resumed.folder / names.TENSORBOARD).is_dir()
    log = TensorBoardLog() if tensorboard or was_logged else None
    trainer = Trainer(plan, engine, tell)
    history = trainer.state.history
    with (
        recording.reopened_folder(resumed)
        if resumed
        else recording.new_folder(out, graph) as folder
    ):
        if resumed:
            record = recording.write_resumption(resumed, plan.source, history)
        else:
            record = record_of(plan, trainer.step, engine.devices)
            recording.write_start(folder, graph, generate(graph), record, plan.ledger, data.choices)
        tell(Started(folder, record, engine.devices, plan.recipe.epochs, len(history)))

        def keep(state: Checkpoint) -> None:
            state.save(folder)
            recording.write_history(folder, history)
            if log:
                log.add(folder / names.TENSORBOARD, history[-1])

        trainer.fit(keep, pace)
        kept, weights = trainer.kept()
        origin = Origin(
            preprocessing=data.preprocessing,
            outputs=tuple(task.stored() for task in plan.tasks),
            examples=plan.ledger.to_bytes(),
        )
        save_model(graph, weights, origin, folder / names.MODEL)
        predictor = Predictor(
            plan.analysis, weights, plan.tasks, data.preprocessing, plan.batch, engine
        )
        evaluation = evaluate(predictor, engine, data.test, plan.source, data.left_out)
        plot_curves(history, folder / names.CURVES)
        metrics = metrics_of(record, history, kept, evaluation, engine.devices)
        recording.write_end(folder, evaluation, metrics)
    engine.meet()
    return folder


def assist(plan: Plan, engine: Engine, tell: Listener) -> None:
    """As any other worker: train, and write nothing."""
    trainer = Trainer(plan, engine, tell)
    tell(Note("Training as a worker; the chief writes the run folder"))
    trainer.fit(None)
    engine.meet()
