"""One step of training, as far as it is the same on every back end."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import keras
from keras import ops

from netspec.ir.recipe import Recipe
from netspec.tasks import Task, main_task
from netspec.training.engines.base import Batch, Tensor
from netspec.training.muon import Muon, Role
from netspec.training.new_head import head_of
from netspec.training.scoring import ScoringModel
from netspec.training.weights import declarations

_OPTIMIZERS = {"adam": "Adam", "adamw": "AdamW", "sgd": "SGD", "rmsprop": "RMSprop"}


def make_optimizer(
    recipe: Recipe, factors: Sequence[float] = (), roles: Sequence[Role] = ()
) -> Any:
    """For each variable: the factor of its rate, and its role."""
    given: dict[str, object] = {
        "learning_rate": recipe.lr,
        "momentum": recipe.momentum,
        "nesterov": recipe.nesterov or None,
        "weight_decay": recipe.weight_decay,
    }
    make: Any = Muon
    if recipe.optimizer == "muon":
        given["roles"] = roles
    else:
        make = getattr(keras.optimizers, _OPTIMIZERS[recipe.optimizer])

    class WithFactors(make):  # type: ignore[misc]
        def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
            # Keras's guide to writing an optimizer finds a variable's place so.
            factor = factors[self._get_variable_index(variable)]
            super().update_step(gradient, variable, learning_rate * factor)

    make = WithFactors if set(factors) - {1} else make
    return make(**{name: value for name, value in given.items() if value is not None})


class TrainingStep:
    """A model with its losses and its optimizer.

    A batch holds `input0`, ... and `labels0`, ..., the `share` that each example has in the loss
    (0 for padding), and `known0`, ... where augmentation has left positions without a label.
    Where examples are mixed, it has `other_labels0`, `other_known0`, and their share `mix0`.
    """

    def __init__(
        self,
        scoring: ScoringModel,
        recipe: Recipe,
        precision: str,
        factors: Mapping[str, float] = {},
    ) -> None:
        """`factors` are for the rates of some nodes."""
        self._scoring = scoring
        self._smoothing = recipe.label_smoothing
        self.model = scoring.model
        self.trained = list(self.model.trainable_variables)
        found = declarations(self.model, scoring.graph)
        owned = [found[id(each)] for each in self.trained]
        heads = {head_of(scoring.graph, output.node) for output in scoring.graph.outputs}
        self.optimizer = make_optimizer(
            recipe,
            [factors.get(owner, 1) for owner, _ in owned],
            [Role(weight, owner in heads) for owner, weight in owned],
        )
        self.settings = self.optimizer.get_config()
        self.peak_rate = recipe.lr or float(f"{self.settings['learning_rate']:.6g}")
        self.precision = precision
        if precision == "mixed_float16":
            self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
        self.optimizer.build(self.trained)
        self.variables = [*self.model.variables, *self.optimizer.variables]
        """All that changes in training, the seeds of dropout included."""

    def loss(self, batch: Batch, penalty_share: float = 1) -> tuple[Tensor, Tensor]:
        """What to take the gradient of, and the tally."""
        objectives, tally = self._forward(batch, training=True)
        loss = ops.sum(objectives * batch["share"])
        for penalty in self.model.losses:
            loss = loss + penalty_share * ops.cast(penalty, "float32")
        return self.optimizer.scale_loss(loss), tally

    def measure(self, batch: Batch) -> Tensor:
        return self._forward(batch, training=False)[1]

    def _forward(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        """Each example's objective, and the tally."""
        tasks = self._scoring.tasks
        inputs = [batch[f"input{index}"] for index in range(len(self.model.inputs))]
        figures = []
        for index, scores in enumerate(self._scoring(inputs, training)):
            labelled = partial(self._figures, tasks[index], scores, training)
            own = labelled(batch[f"labels{index}"], batch.get(f"known{index}"))
            if (mix := batch.get(f"mix{index}")) is not None:
                other = labelled(batch[f"other_labels{index}"], batch.get(f"other_known{index}"))
                own = [a + mix * (b - a) for a, b in zip(own, other, strict=True)]
            figures.append(own)
        objectives, losses, hits = zip(*figures, strict=True)
        counted = ops.stack([reduce(add, losses), hits[main_task(tasks)]])
        return reduce(add, objectives), ops.sum(counted * ops.sign(batch["share"]), axis=1)

    def _figures(
        self, task: Task, scores: Tensor, training: bool, labels: Tensor, known: Tensor | None
    ) -> list[Tensor]:
        """By example: one output's objective, its loss, and its hits."""
        known = _both(known, task.known(labels))
        losses = task.losses(scores, labels, self._smoothing if training else 0)
        return [
            task.weight * _by_example(task.objective(scores, labels, losses), known),
            task.weight * _by_example(losses, known),
            _by_example(task.hits(scores, labels), known),
        ]


def _both(known: Tensor | None, labelled: Tensor | None) -> Tensor | None:
    return labelled if known is None else known if labelled is None else known * labelled


def _by_example(values: Tensor, known: Tensor | None) -> Tensor:
    """The mean over the positions that have a label."""
    axes = tuple(range(1, len(values.shape)))
    if known is None:
        return ops.mean(values, axes) if axes else values
    return ops.sum(values * known, axes) / ops.maximum(ops.sum(known, axes), 1)
