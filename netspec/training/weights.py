"""Moves weights between netspec's own layout and the generated Keras model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from netspec.codegen import keras_names
from netspec.codegen.keras.weights import from_keras, to_keras
from netspec.files import replacing
from netspec.ir.graph import Graph
from netspec.ir.layers.weights import Weight
from netspec.runs.matching import Weights, weighted_nodes
from netspec.runs.origin import Origin, layers_of
from netspec.runs.weight_files import attach
from netspec.training.engines import Request, start_engine
from netspec.training.model import build_model

if TYPE_CHECKING:
    import keras


def weighted_layers(model: keras.Model, graph: Graph) -> dict[str, keras.Layer]:
    """By node name, the Keras layer of each node that has weights of its own."""
    by_name, names = {layer.name: layer for layer in model.layers}, keras_names(graph)
    return {name: by_name[names[name]] for name in weighted_nodes(graph)}


def declarations(model: keras.Model, graph: Graph) -> dict[int, tuple[str, Weight]]:
    """By a variable's `id`: the node that owns it, and which of that node's weights it is."""
    found: dict[int, tuple[str, Weight]] = {}
    for name, layer in weighted_layers(model, graph).items():
        node = graph.by_name[name]
        pairs = zip(layer.weights, node.layer.weights(*graph.input_shapes(node)), strict=True)
        found |= {id(variable): (name, weight) for variable, weight in pairs}
    return found


def assign(model: keras.Model, graph: Graph, weights: Weights) -> None:
    """Nodes that `weights` lacks keep what they have."""
    for name, layer in weighted_layers(model, graph).items():
        if name in weights:
            node = graph.by_name[name]
            arrays = to_keras(node.layer, graph.input_shapes(node), weights[name])
            # Unlike set_weights, this lets a layer refresh what it derives from its weights.
            layer.load_own_variables({str(index): each for index, each in enumerate(arrays)})


def weights_of(model: keras.Model, graph: Graph) -> Weights:
    layers, nodes = weighted_layers(model, graph), graph.by_name
    return {
        name: from_keras(nodes[name].layer, graph.input_shapes(nodes[name]), layer.get_weights())
        for name, layer in layers.items()
    }


def save_model(graph: Graph, weights: Weights, origin: Origin, path: Path) -> None:
    """The float32 model as a `.keras` file, or its weights alone as a `.weights.h5` file."""
    model = build_model(graph)
    assign(model, graph, weights)
    with replacing(path) as draft:
        (model.save if path.suffix == ".keras" else model.save_weights)(draft)
        attach(origin.model_copy(update={"layers": layers_of(graph)}), draft)


def save_weights(graph: Graph, weights: Weights, path: Path, origin: Origin | None = None) -> None:
    with start_engine(Request("cpu")).placement():
        save_model(graph, weights, origin or Origin(), path)
