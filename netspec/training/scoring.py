"""The model that losses are taken of: the net's own, but with logits wherever it can give them."""

from collections.abc import Sequence
from typing import Any

import keras

from netspec.backend import changed
from netspec.codegen import generate
from netspec.codegen.keras.naming import named_steps
from netspec.ir.graph import Graph
from netspec.ir.meaning import meanings
from netspec.passes.logits import expose_logits
from netspec.tasks import Task
from netspec.tasks.base import Tensor
from netspec.training.model import execute


class ScoringModel:
    def __init__(self, graph: Graph, tasks: Sequence[Task], precision: str = "float32") -> None:
        squashed = [t.name for t in tasks if t.classes and t.gives in ("probabilities", "flags")]
        self.graph = expose_logits(graph, squashed)
        found = meanings(self.graph)
        self.tasks = tuple(
            task.changed(gives="logits")
            if task.name in squashed and found[output.node].kind == "logits"
            else task
            for task, output in zip(tasks, graph.outputs, strict=True)
        )
        module = execute(generate(self.graph))
        with changed(keras.config.set_dtype_policy, precision, keras.config.dtype_policy()):
            self.model = module.build_model()
        ends = {output.node for output in graph.outputs}
        raw = _before_learning(graph)
        for node, steps in named_steps(self.graph):
            for name, _ in steps if node.name in raw else steps[-1:] * (node.name in ends):
                self.model.get_layer(name).dtype_policy = "float32"

    def __call__(self, inputs: Sequence[Tensor], training: bool = False) -> list[Tensor]:
        return self.scores(self.model(self.packed(inputs), training=training))

    @staticmethod
    def packed(inputs: Sequence[Tensor]) -> Any:
        return list(inputs) if len(inputs) > 1 else inputs[0]

    def scores(self, outputs: Any) -> list[Tensor]:
        """From what `model` gives."""
        pairs = zip(self.tasks, keras.tree.flatten(outputs), strict=True)
        return [task.scores(output) for task, output in pairs]


def _before_learning(graph: Graph) -> set[str]:
    """The nodes that prepare the inputs. In 16 bits, 1001 less 1000 would be 0."""
    inputs, found = {node.name for node in graph.inputs}, set[str]()
    for node in (each for each in graph.nodes if each.inputs):
        weights = node.layer.weights(*graph.input_shapes(node))
        if {*node.inputs} - inputs <= found and not any(each.effect for each in weights):
            found.add(node.name)
    return found
