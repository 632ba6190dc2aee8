"""Takes a planned run through its epochs, and keeps its state."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from netspec.diagnostics import TrainingError, counted
from netspec.runs.checkpoints import Checkpoint
from netspec.runs.matching import Weights, labelled_nodes
from netspec.runs.results import Epoch
from netspec.tasks.regression import Regression
from netspec.tasks.units import Units
from netspec.training.engines import Engine
from netspec.training.epochs import EpochRunner
from netspec.training.events import Listener, Note
from netspec.training.fast_layers import with_variants
from netspec.training.hardware import Devices, check_memory, check_precision, choose_precision
from netspec.training.planning import Plan
from netspec.training.scoring import ScoringModel
from netspec.training.step import TrainingStep
from netspec.training.weights import assign, weighted_layers, weights_of

Pace = Callable[[], int]
"""Asked before each epoch: how many more there is time for. The schedule shrinks to fit them."""


class Trainer:
    """Seed the process before making one."""

    def __init__(self, plan: Plan, engine: Engine, tell: Listener) -> None:
        self._plan, self._engine, self._tell = plan, engine, tell
        self.state = Checkpoint.of(plan.resumed)
        precision = _precision(plan, engine.devices)
        with engine.replication():
            scoring = ScoringModel(plan.graph, plan.tasks, precision)
            self._model, self._graph = scoring.model, scoring.graph
            self._weights = list(self._model.weights)
            if plan.loaded:
                tell(Note(str(plan.loaded)))
                assign(self._model, self._graph, self._in_units(plan.loaded.weights, Units.inverse))
            if plan.body:
                tell(Note(f"The loaded layers train at {plan.body_rate:g} times the rate"))
            self._freeze()
            share_statistics(self._model, engine.devices)
            scoring.model = with_variants(self._model, self._graph, engine.devices)
            factors = dict.fromkeys(plan.body, plan.body_rate)
            self.step = TrainingStep(scoring, plan.recipe, precision, factors)
            _restore(self.step.variables, self.state.values)

    def fit(self, keep: Callable[[Checkpoint], object] | None, pace: Pace | None = None) -> None:
        """`keep` is given the state after each epoch. A worker that writes nothing has none."""
        state, recipe = self.state, self._plan.recipe
        runner = EpochRunner(self._plan, self.step, self._engine, self._tell)
        last = recipe.epochs
        while len(state.history) < last and not self._out_of_patience():
            if pace:
                last = min(recipe.epochs, len(state.history) + max(1, pace()))
                runner.end_after(last)
            epoch = runner.epoch(len(state.history))
            state.history.append(epoch)
            if keep:
                state.values = _arrays(self.step.variables)
                if recipe.patience and state.best_epoch is epoch:
                    state.best = _arrays(self._weights)
                keep(state)
                state.values = []
                self._tell(epoch)

    def kept(self) -> tuple[Epoch, Weights]:
        """The last epoch, or with `patience` the best; and its weights, in the user's units."""
        state, epoch = self.state, self.state.history[-1]
        if state.best:
            epoch = state.best_epoch
            self._tell(Note(f"Keeping epoch {epoch.epoch}, which had the lowest validation loss"))
            _restore(self._weights, state.best)
        return epoch, self._in_units(weights_of(self._model, self._graph), lambda units: units)

    def _in_units(self, weights: Weights, way: Callable[[Units], Units]) -> Weights:
        changed = dict(weights)
        for task in self._plan.tasks:
            if isinstance(task, Regression) and task.units and (head := task.units.head) in weights:
                changed[head] = way(task.units).folded(self._graph, weights[head])
        return changed

    def _freeze(self) -> None:
        """A frozen batch norm keeps its statistics too."""
        plan = self._plan
        if not plan.options.freeze:
            return
        names = labelled_nodes(plan.graph, plan.options.freeze)
        layers = weighted_layers(self._model, self._graph)
        for name in names:
            layers[name].trainable = False
        if not self._model.trainable_weights:
            raise TrainingError("--freeze holds every layer still, so nothing is left to train")
        held = sum(plan.analysis.by_name[name].cost.params for name in names)
        sizes = f"{counted(len(names), 'layer')}, {counted(held, 'parameter')}"
        self._tell(Note(f"Frozen: {', '.join(plan.options.freeze)} ({sizes})"))

    def _out_of_patience(self) -> bool:
        patience, state = self._plan.recipe.patience, self.state
        if not (patience and state.history):
            return False
        return len(state.history) - state.best_epoch.epoch >= patience


def share_statistics(model: Any, devices: Devices) -> None:
    """Batch norm sees the whole batch, as on one device. On JAX it does so anyway."""
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = devices.replicas > 1 and devices.backend == "tensorflow"


def _precision(plan: Plan, devices: Devices) -> str:
    precision = plan.options.precision or choose_precision(
        devices, plan.graph, plan.tasks, plan.analysis.totals.macs, plan.batch
    )
    check_precision(precision, devices, plan.graph)
    check_memory(devices, sum(row.neurons for row in plan.analysis.rows), plan.batch, precision)
    return precision


def _restore(variables: list[Any], values: list[Any]) -> None:
    if not values:
        return
    if [tuple(each.shape) for each in variables] != [each.shape for each in values]:
        help = "resume with the versions that run.json lists"
        raise TrainingError("the checkpoint does not fit the model and its optimizer", help=help)
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _arrays(variables: list[Any]) -> list[Any]:
    # On a CPU the array may be a view of memory that the next step changes.
    return [ops.convert_to_numpy(variable).copy() for variable in variables]
