"""The loop over epochs."""

import math
from time import perf_counter

import numpy as np
from keras import ops

from netspec.diagnostics import TrainingError
from netspec.runs.results import Epoch
from netspec.tasks import main_task
from netspec.training.augmentation import Preparation
from netspec.training.batch_statistics import BatchStatistics, learning_norms
from netspec.training.engines import TALLIES, Engine
from netspec.training.events import Listener, Progress
from netspec.training.feeding import Feed, inference_batch
from netspec.training.planning import Plan
from netspec.training.schedules import learning_rates
from netspec.training.step import TrainingStep


class EpochRunner:
    """Runs one epoch at a time. What is random in it follows from the seed and its number."""

    def __init__(self, plan: Plan, step: TrainingStep, engine: Engine, tell: Listener) -> None:
        analysis, data = plan.analysis, plan.data
        self._plan, self._step, self._tell = plan, step, tell
        self._has_accuracy = plan.tasks[main_task(plan.tasks)].has_accuracy
        augmented = Preparation(analysis, plan.tasks, data.preprocessing, plan.recipe.augment)
        self._training = Feed(data.train, plan.batch, augmented, analysis, engine)
        self._train = engine.steps(step, training=True)
        self._statistics = None
        if learning_norms(step.model):
            self._statistics = BatchStatistics(step.model, self._training, engine)
        self._validation = None
        if data.validation:
            batch = min(inference_batch(analysis, plan.batch), len(data.validation))
            plain = Preparation(analysis, plan.tasks, data.preprocessing)
            self._validation = Feed(data.validation, batch, plain, analysis, engine)
        self._measure = engine.steps(step, training=False)

    def end_after(self, epochs: int) -> None:
        """From here on, go as a run of so many epochs would."""
        recipe = self._plan.recipe.model_copy(update={"epochs": epochs})
        self._plan = self._plan._replace(recipe=recipe)

    def epoch(self, index: int) -> Epoch:
        """Train and validate. `index` counts from 0."""
        recipe, feed = self._plan.recipe, self._training
        rates = learning_rates(recipe, self._step.peak_rate, index, feed.steps)
        padded = np.pad(rates, (0, feed.length))
        tally, seen, start = np.zeros(TALLIES), 0, perf_counter()
        for chunk in feed.chunks(np.random.default_rng([recipe.seed, index])):
            chunk_rates = padded[chunk.first : chunk.first + feed.length]
            tally += ops.convert_to_numpy(self._train(chunk.batches, chunk_rates, chunk.steps))
            seen += chunk.examples
            seconds = perf_counter() - start
            loss, accuracy = self._means(tally / seen, index)
            share = (index + seen / len(self._plan.data.train)) / recipe.epochs
            self._tell(Progress(index + 1, share, loss, accuracy, seen / seconds))
        self._settle_statistics(index)
        val_loss, val_accuracy = self._validate(index)
        return Epoch(
            epoch=index + 1,
            loss=loss,
            accuracy=accuracy,
            val_loss=val_loss,
            val_accuracy=val_accuracy,
            lr=float(f"{rates[0]:.6g}"),
            seconds=round(seconds, 6),
            images_per_second=round(seen / seconds, 1),
        )

    def _settle_statistics(self, index: int) -> None:
        """For every epoch that may be kept, and for those whose validation would mislead."""
        recipe, statistics = self._plan.recipe, self._statistics
        may_be_kept = recipe.patience or index + 1 == recipe.epochs
        steps = (index + 1) * self._training.steps
        if statistics and (may_be_kept or statistics.are_trailing(steps)):
            statistics.recompute(np.random.default_rng([recipe.seed, index, 1]))

    def _validate(self, index: int) -> tuple[float | None, float | None]:
        if not self._validation:
            return None, None
        tally, no_rates = np.zeros(TALLIES), np.zeros(self._validation.length, np.float32)
        for chunk in self._validation.chunks():
            tally += ops.convert_to_numpy(self._measure(chunk.batches, no_rates, chunk.steps))
        return self._means(tally / len(self._plan.data.validation or ()), index)

    def _means(self, means: np.ndarray, index: int) -> tuple[float, float | None]:
        loss, accuracy = map(float, means)
        if not math.isfinite(loss):
            raise self._diverged(loss, index)
        return loss, accuracy if self._has_accuracy else None

    def _diverged(self, loss: float, index: int) -> TrainingError:
        rate = self._step.peak_rate
        notes = ["the data holds no NaN, so the weights or the activations have overflowed"]
        arrays = self._plan.data.train.arrays or ()
        floats = [each for side in arrays for each in side if each.dtype.kind == "f"]
        if (largest := max((max(each.max(), -each.min()) for each in floats), default=0)) > 100:
            notes.append(f"its values reach {largest:g}, and float data is not scaled")
        if self._step.precision == "mixed_float16":
            notes.append("float16 overflows at 65,504; --precision float32 does not")
        return TrainingError(
            f"the loss became {'NaN' if math.isnan(loss) else 'infinite'} in epoch {index + 1}",
            notes=notes,
            help=f"the learning rate {rate:g} may be too high: try --lr {rate / 10:g}, or a warmup",
        )
