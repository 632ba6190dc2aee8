"""One forward pass of a net on one example."""

from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np

from netspec.backend import load_keras, seeded
from netspec.data.examples import Array
from netspec.data.single import Input
from netspec.diagnostics import DataError, SpecError, TrainingError, counted, did_you_mean, listed
from netspec.inference.single import fittings_for, net_input
from netspec.ir.graph import Graph
from netspec.ir.layers import Concat, Rbf
from netspec.ir.recipe import Recipe
from netspec.ir.shapes import shape_text
from netspec.runs.matching import Weights, match
from netspec.runs.origin import Origin
from netspec.runs.weight_files import read_weights
from netspec.tasks import tasks_of
from netspec.training.engines import Request, start_engine
from netspec.training.lineage import class_names_of
from netspec.training.model import build_model, node_tensors
from netspec.training.weights import assign

_RANDOM = "the weights are random, as before training; --weights loads trained ones"


class Result(NamedTuple):
    """What one input, output or layer held, without the batch axis."""

    name: str
    values: Array
    channels: tuple[str, ...] = ()
    """A name for each entry of the last axis."""
    ranking: tuple[int, ...] = ()
    """For a classifier's output: the classes, likeliest first."""


class Forward(NamedTuple):
    """A forward pass. `results` has one for each output, or one for the layer that was named."""

    inputs: tuple[Result, ...]
    results: tuple[Result, ...]
    notes: tuple[str, ...]
    """Where the weights came from, unless the spec fixes them all."""

    @property
    def random(self) -> bool:
        return _RANDOM in self.notes

    @property
    def outputs(self) -> list[Array]:
        return [result.values for result in self.results]

    def __repr__(self) -> str:
        shapes = (f"{result.name}: {shape_text(result.values.shape)}" for result in self.results)
        return f"<Forward {'; '.join([*shapes, *self.notes])}>"


def forward(
    graph: Graph, given: Sequence[Input], weights: str | PathLike[str] | None, layer: str | None
) -> Forward:
    if len(given) != len(graph.inputs):
        wanted = listed((f"`{n.name}` ({shape_text(n.shape)})" for n in graph.inputs), "and")
        raise DataError(f"{graph.name} takes {wanted}, but is given {counted(len(given), 'input')}")
    nodes = [(o.name, o.node) for o in graph.outputs] if layer is None else [_find(graph, layer)]
    file = None if weights is None else read_weights(weights)
    loaded, origin = file and match(file, graph), file.origin if file else Origin()
    fittings = zip(given, graph.inputs, fittings_for(graph, origin), strict=True)
    examples = [net_input(each, graph, node, fitting) for each, node, fitting in fittings]

    values = _compute(
        graph, examples, [node for _, node in nodes], loaded.weights if loaded else {}
    )
    notes = (str(loaded),) if loaded else (_RANDOM,) if has_random_weights(graph) else ()
    results = [
        Result(name, array, _channel_names(graph, node))
        for (name, node), array in zip(nodes, values, strict=True)
    ]
    if layer is None:
        results = _ranked(results, graph, origin, loaded.weights if loaded else {})
    inputs = (Result(node.name, x) for node, x in zip(graph.inputs, examples, strict=True))
    return Forward(tuple(inputs), tuple(results), notes)


def _find(graph: Graph, name: str) -> tuple[str, str]:
    """The name, and the node that gives the result of that label, block call, layer or output."""
    nodes = {output.name: output.node for output in graph.outputs}
    nodes |= {node.name: node.name for node in graph.nodes}
    nodes |= {label: region.result for label, region in graph.regions.items()}
    if nodes.get(name) not in graph.by_name:
        help = did_you_mean(name, nodes) or "`netspec analyze` lists the names"
        raise SpecError(f"{graph.name} has no label or layer `{name}`", help=help)
    return name, nodes[name]


def has_random_weights(graph: Graph) -> bool:
    """Whether the spec leaves any to chance, as it does not those of a `filter`."""
    return any(
        node.layer.centers == "random"
        if isinstance(node.layer, Rbf)
        else any(each.trained for each in node.layer.weights(*graph.input_shapes(node)))
        for node in graph.nodes
    )


def _compute(
    graph: Graph, examples: list[Array], nodes: list[str], weights: Weights
) -> list[Array]:
    with start_engine(Request()).placement(), seeded(0):
        keras, model = load_keras(), build_model(graph)
        assign(model, graph, weights)
        probe = keras.Model(model.inputs, node_tensors(model, graph, nodes))
        batch = [example[None] for example in examples]
        tensors = keras.tree.flatten(probe(batch, training=False))
        return [keras.ops.convert_to_numpy(tensor)[0] for tensor in tensors]


def _channel_names(graph: Graph, name: str) -> tuple[str, ...]:
    """The maps of a `concat` are called after the branches that they come from."""
    node = graph.by_name[name]
    if not isinstance(node.layer, Concat):
        return tuple(map(str, range(node.shape[-1])))
    labels = {region.result: label for label, region in graph.regions.items()}
    return tuple(
        labels.get(source, source) + (f" {index}" if width > 1 else "")
        for source in node.inputs
        for width in graph.by_name[source].shape[-1:]
        for index in range(width)
    )


def _ranked(results: list[Result], graph: Graph, origin: Origin, loaded: Weights) -> list[Result]:
    """The results, with the classes of each classifier in order and under the run's names."""
    try:
        tasks = tasks_of(graph, graph.recipe or Recipe())
    except TrainingError:
        return results
    names = class_names_of(graph, tasks, origin.tasks, loaded)
    ranked = []
    for result, task in zip(results, tasks, strict=True):
        if task.classes and not task.positions and result.values.size > 1:
            scores = result.values.ravel() * (1 if task.gives == "distances" else -1)
            result = result._replace(
                ranking=tuple(np.argsort(scores, kind="stable").tolist()),
                channels=tuple(names.get(task.name) or result.channels),
            )
        ranked.append(result)
    return ranked
