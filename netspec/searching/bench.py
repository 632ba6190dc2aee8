"""Short trials of candidates, all on one reading of the data and one validation part."""

from collections.abc import Callable
from functools import partial
from time import monotonic

import numpy as np

from netspec.data.file_cache import Watcher
from netspec.data.parts import Part
from netspec.data.readers.arrays import Arrays
from netspec.diagnostics import DataError, TrainingError
from netspec.ir.graph import Graph
from netspec.ir.recipe import Recipe
from netspec.runs.folder import Options, Run
from netspec.runs.results import Epoch
from netspec.searching.schedule import Sizes, Speed, in_epochs
from netspec.tasks import main_task
from netspec.tasks.classes import Classification
from netspec.tasks.flags import Flags
from netspec.training.engines import Engine
from netspec.training.events import Event, Progress
from netspec.training.planning import Plan, plan_run

# Given the time, a winner whose recipe states no epochs gets up to so many.
_MOST_EPOCHS = 100
_OTHER_PREPARATIONS = 2
_PILOT_MACS, _PILOT_STEPS, _PILOT_VALIDATION = 4e9, (2, 32), 64


class Bench:
    """The net that it is made with settles the validation part, and what is compared on it."""

    def __init__(
        self, graph: Graph, options: Options, watch: Watcher, arrays: Arrays | None
    ) -> None:
        self._options = options
        self._plan_run = partial(plan_run, watch=watch, arrays=arrays)
        self.first = self._plan_run(graph, options, None)
        self._others: list[Plan] = []
        if not self.first.data.validation:
            help = "raise `validation` in the recipe, or give the data that part"
            raise DataError("a search ranks on the validation part, which is empty", help=help)
        task = self.first.tasks[main_task(self.first.tasks)]
        # Where one answer is far commoner than the others, accuracy says little.
        is_even = isinstance(task, Classification) and not (task.class_weights or task.positions)
        self.metric = "val_accuracy" if is_even and not isinstance(task, Flags) else "val_loss"

    def plan(self, graph: Graph, epochs: int | None = None) -> Plan:
        """Raises NetspecError if the net cannot be trained, or compared with the others."""
        options = self._options.model_copy(update={"epochs": epochs or self._options.epochs})
        known = [self.first, *self._others]
        plan = self._plan_run(graph, options, None, others=known)
        if all(plan.data is not each.data for each in known):
            self._others = [plan, *self._others][:_OTHER_PREPARATIONS]
        if not _validate_alike(plan, self.first):
            raise TrainingError("it would be validated on other examples than the rest")
        if self.metric == "val_loss" and _losses(plan) != _losses(self.first):
            raise TrainingError("its loss is another than that by which the rest are ranked")
        return plan

    def resumed(self, run: Run) -> Plan:
        return self._plan_run(run.graph, self._options.model_copy(update={"epochs": None}), run)

    def sizes(self, plan: Plan, is_timed: bool) -> Sizes:
        data, is_stated = plan.data, "epochs" in plan.recipe.model_fields_set
        epochs = plan.recipe.epochs if is_stated or not is_timed else _MOST_EPOCHS
        return Sizes(
            len(data.train), len(data.validation or ()), len(data.test), plan.batch, epochs
        )

    def merit(self, epoch: Epoch) -> tuple[float, ...]:
        loss = -(epoch.val_loss or 0)
        return (loss,) if self.metric == "val_loss" else (epoch.val_accuracy or 0, loss)

    def score(self, merit: tuple[float, ...]) -> float:
        return -merit[0] if self.metric == "val_loss" else merit[0]

    def shortened(self, plan: Plan, examples: int) -> Plan:
        """A whole run in small: its schedule ends within so many examples."""
        examples = max(1, examples * plan.recipe.epochs // self.first.recipe.epochs)
        epochs, each = in_epochs(examples, len(plan.data.train))
        data = plan.data._replace(train=_some(plan.data.train, each))
        return plan._replace(recipe=self._recipe_for(plan, epochs), data=data)

    def pilot(self, plan: Plan) -> Plan:
        """A run that is only timed. Its first epoch shows the compiling, its second the rate."""
        steps = np.clip(
            _PILOT_MACS // (plan.batch * (plan.analysis.totals.macs + 1)), *_PILOT_STEPS
        )
        assert plan.data.validation
        data = plan.data._replace(
            train=_some(plan.data.train, int(steps) * plan.batch),
            validation=_some(plan.data.validation, _PILOT_VALIDATION),
        )
        return plan._replace(recipe=self._recipe_for(plan, 2), data=data)

    def _recipe_for(self, plan: Plan, epochs: int) -> Recipe:
        """What the spec counts in epochs is scaled. What it leaves open is settled anew."""
        stated, share = plan.graph.recipe or Recipe(), epochs / plan.recipe.epochs
        changes: dict[str, object] = {"patience": None}
        if stated.warmup:
            changes["warmup"] = stated.warmup * share
        if stated.schedule.name == "step":
            every, factor = stated.schedule.args
            changes["schedule"] = stated.schedule._replace(args=(every * share, factor))
        return self.plan(plan.graph, epochs).recipe.model_copy(update=changes)


def trial(plan: Plan, engine: Engine, watch: Callable[[float], None]) -> tuple[Epoch, Speed | None]:
    """The last epoch, and the speed if it showed. `watch` is told the share that is done."""
    from netspec.training.trainer import Trainer

    start, marks = monotonic(), []

    def listen(event: Event) -> None:
        if isinstance(event, Progress):
            marks.append((monotonic(), event.share))
            watch(event.share)

    trainer = Trainer(plan, engine, listen)
    trainer.fit(None)
    history, examples = trainer.state.history, len(plan.data.train)
    if len(marks) < 2:
        return history[-1], None
    # The first call of all includes compiling.
    (first, done), (last, _) = marks[0], marks[-1]
    epoch = float(np.mean([each.seconds for each in history[1:]] or (last - first) / (1 - done)))
    return history[-1], Speed(max(0, monotonic() - start - epoch * len(history)), epoch / examples)


def _some(part: Part, count: int) -> Part:
    """The same examples for every candidate."""
    if count >= len(part):
        return part
    return part.only(np.sort(np.random.default_rng(0).permutation(len(part))[:count]))


def _validate_alike(plan: Plan, other: Plan) -> bool:
    own, theirs = (each.data.choices.get("validation") for each in (plan, other))
    if plan.source != other.source or not (own and theirs):
        return False
    return own.part == theirs.part and np.array_equal(own.rows, theirs.rows)


def _losses(plan: Plan) -> list[object]:
    terms = {"loss", "weight", "temperature", "dice", "entropy"}
    return [task.model_dump(include=terms) for task in plan.tasks]
