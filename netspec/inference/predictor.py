"""A trained net, applied to batches of examples."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil

import numpy as np
from keras import ops

from netspec.analysis import Analysis, Row
from netspec.data.examples import Array
from netspec.data.parts import Part
from netspec.data.preprocessing import Preprocessing
from netspec.ir.shapes import Shape
from netspec.runs.matching import Weights
from netspec.tasks import Task, main_task
from netspec.tasks.base import Tensor
from netspec.training.augmentation import Preparation
from netspec.training.engines import Batch, Engine
from netspec.training.fast_layers import with_variants
from netspec.training.feeding import inference_batch
from netspec.training.scoring import ScoringModel
from netspec.training.weights import assign


class Predictor:
    """The model comes from the spec, so nothing in a run's folder is run as code."""

    def __init__(
        self,
        analysis: Analysis,
        weights: Weights,
        tasks: Sequence[Task],
        preprocessing: Preprocessing,
        batch: int,
        engine: Engine,
    ) -> None:
        self.scoring = ScoringModel(analysis.graph, [task.as_saved() for task in tasks])
        assign(self.scoring.model, self.scoring.graph, weights)
        self.tasks = self.scoring.tasks
        self._prepare = Preparation(analysis, self.tasks, preprocessing)
        self.analysis = analysis
        self.batch = inference_batch(analysis, batch)
        self._model = with_variants(self.scoring.model, self.scoring.graph, engine.devices)
        # TensorFlow would take the predictors of many runs for one that it traces too often.
        self._scores = engine.compile_reader(partial(self._scored), self._model.variables)

    @property
    def output_row(self) -> Row:
        return self.analysis.by_name[self.analysis.graph.outputs[main_task(self.tasks)].node]

    @property
    def covered(self) -> Shape:
        """The middle of the input that the main output's positions stand for."""
        row, sides = self.output_row, self.analysis.graph.inputs[0].shape[:-1]
        spans = (
            round(n * stride) for n, stride in zip(row.shape, row.total_stride or (), strict=False)
        )
        return tuple(map(min, spans, sides)) or sides

    def prepared(self, inputs: Sequence[Array], labels: Sequence[Array] = ()) -> Batch:
        return self._prepare(map(ops.convert_to_tensor, inputs), map(ops.convert_to_tensor, labels))

    def scores(
        self, inputs: Sequence[Array], labels: Sequence[Array] = ()
    ) -> tuple[list[Tensor], list[Tensor]]:
        """For examples as a `Part` gives them: each output's scores, and its labels."""
        scores, wanted = self._scores(list(inputs), list(labels))
        return scores, wanted

    def _scored(self, inputs: list[Array], labels: list[Array]) -> tuple[list[Tensor], ...]:
        batch = self.prepared(inputs, labels)
        given = self.scoring.packed([batch[f"input{index}"] for index in range(len(inputs))])
        scores = self.scoring.scores(self._model(given, training=False))
        return scores, [batch[f"labels{index}"] for index in range(len(labels))]

    def over(self, part: Part) -> Iterator[tuple[list[Tensor], list[Tensor]]]:
        count, size = len(part), min(self.batch, len(part))
        # A last batch of the same size needs no second compilation.
        order = np.arange(ceil(count / size) * size) % count
        for number, (inputs, labels) in enumerate(part.batches(order, size)):
            real = min(size, count - number * size)
            scores, wanted = self.scores(inputs, labels)
            yield [each[:real] for each in scores], [each[:real] for each in wanted]
