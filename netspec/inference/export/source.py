"""What is exported: a net, its weights, and all that they have settled."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from netspec.backend import load_keras, seeded
from netspec.data.examples import Array
from netspec.data.preprocessing import Fitting, expected_by
from netspec.data.scaling import Scaling
from netspec.diagnostics import TrainingError
from netspec.inference.single import fittings_for
from netspec.ir.graph import Graph
from netspec.ir.recipe import Recipe
from netspec.runs.folder import Run
from netspec.runs.matching import Weights
from netspec.runs.origin import Origin
from netspec.tasks import Task, tasks_of
from netspec.training.lineage import class_names_of
from netspec.training.model import build_model
from netspec.training.weights import assign, weights_of


class Source:
    """Without `weights` it has the seeded ones of `run`. `run` is one whose data suits the net."""

    def __init__(
        self,
        graph: Graph,
        weights: Weights | None = None,
        origin: Origin | None = None,
        run: Run | None = None,
    ) -> None:
        self.graph, self.origin, self.run = graph, origin or Origin(), run
        self._given = weights

    @cached_property
    def weights(self) -> Weights:
        return weights_of(self.model, self.graph) if self._given is None else self._given

    @cached_property
    def model(self) -> Any:
        """The Keras model with these weights, which every export must agree with."""
        with seeded(0):
            model = build_model(self.graph)
        assign(model, self.graph, self._given or {})
        return model

    def __call__(self, batch: Sequence[Array]) -> list[Array]:
        """The answer of `model`, which makes a source a `Runner`."""
        keras = load_keras()
        outputs = self.model(list(batch) if len(batch) > 1 else batch[0], training=False)
        return [keras.ops.convert_to_numpy(each) for each in keras.tree.flatten(outputs)]

    @cached_property
    def fittings(self) -> list[Fitting]:
        """The way to each input. Where no training has settled it, images have 8 bits."""
        found = []
        fittings = fittings_for(self.graph, self.origin)
        for node, fitting in zip(self.graph.inputs, fittings, strict=True):
            scaling, expected = fitting.scaling, expected_by(self.graph, node)
            if not self.origin.preprocessing:
                takes_pixels = len(node.shape) == 3 or (expected.layer.range and fitting.is_square)
                scaling = Scaling(kind="8-bit", white=255) if takes_pixels else Scaling()
            if expected.is_stated or not self.origin.preprocessing:
                scaling = scaling.expecting(expected)
            found.append(fitting.model_copy(update={"scaling": scaling}))
        return found

    @cached_property
    def tasks(self) -> list[Task]:
        """With the class names of the weights. None at all for a net that cannot be trained."""
        try:
            tasks = tasks_of(self.graph, self.graph.recipe or Recipe())
        except TrainingError:
            return []
        names = class_names_of(self.graph, tasks, self.origin.tasks, self._given or {})
        return [task.changed(class_names=names.get(task.name, ())) for task in tasks]
