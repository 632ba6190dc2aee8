"""Checks a generated model against the analysis and the NumPy definitions."""

from math import prod

import keras
import numpy as np

import netspec
from netspec.codegen import keras_names
from netspec.codegen.keras.weights import from_keras, to_keras
from netspec.training.model import build_model, node_tensors
from tests.codegen import oracle


def size(weights):
    return sum(prod(weight.shape) for weight in weights)


def as_arrays(tensors):
    return [
        keras.ops.convert_to_numpy(keras.ops.cast(tensor, "float32"))
        for tensor in keras.tree.flatten(tensors)
    ]


def random_inputs(graph):
    random = np.random.default_rng(0)
    arrays = [random.normal(0, 2, (2, *node.shape)).astype("float32") for node in graph.inputs]
    return arrays[0] if len(arrays) == 1 else arrays


def random_model(graph):
    """A model in which no weight has a value that could hide a mistake, such as a bias of 0."""
    keras.utils.set_random_seed(1)
    model = build_model(graph)
    random = np.random.default_rng(1)
    for layer in model.layers:
        for weight in layer.weights:
            if weight.name == "indices":
                weight.assign(random.integers(-9, 99, weight.shape))
            elif type(layer).__name__ not in ("FixedFilter", "RBF"):
                low = 0.2 if "variance" in weight.name else -1
                weight.assign(random.uniform(low, 1, weight.shape).astype(weight.dtype))
        getattr(layer, "finalize_state", list)()
    return model


def assert_declared_weights(layer, shapes, built):
    declared = [weight.trained and not layer.is_frozen for weight in layer.weights(*shapes)]
    assert declared == [weight.trainable for weight in built.weights], f"the weights of {layer}"
    arrays = built.get_weights()
    again = to_keras(layer, shapes, from_keras(layer, shapes, arrays))
    np.testing.assert_equal(again, arrays)


def assert_same_figures(graph, model):
    analysis = netspec.analyze(graph)
    names, layers = keras_names(graph), {layer.name: layer for layer in model.layers}
    tensors = node_tensors(model, graph, graph.by_name)
    for row, tensor in zip(analysis.rows, tensors, strict=True):
        assert tensor.shape == (None, *row.shape), row.name
        if not row.node.shares:
            layer = layers[names[row.name]]
            counts = size(layer.trainable_weights), size(layer.non_trainable_weights)
            assert counts == (row.cost.params, row.cost.frozen), row.name
            assert_declared_weights(row.node.layer, graph.input_shapes(row.node), layer)
    assert size(model.trainable_weights) == analysis.totals.params
    assert size(model.non_trainable_weights) == analysis.totals.frozen
    assert model.inputs == node_tensors(model, graph, (node.name for node in graph.inputs))
    assert model.outputs == node_tensors(model, graph, (each.node for each in graph.outputs))


def assert_same_values(graph, model, tolerance=1e-4):
    """Each node is judged on the inputs that Keras gave it, so errors do not add up."""
    probe = keras.Model(model.input, node_tensors(model, graph, graph.by_name))
    values = dict(
        zip(graph.by_name, as_arrays(probe(random_inputs(graph), training=False)), strict=True)
    )
    names = keras_names(graph)
    for node in graph.nodes:
        if node.inputs:
            arrays = model.get_layer(names[node.name]).get_weights()
            weights = from_keras(node.layer, graph.input_shapes(node), arrays)
            examples = zip(*(values[name].astype(float) for name in node.inputs), strict=True)
            expected = np.array([oracle.forward(node.layer, each, weights) for each in examples])
            assert values[node.name].shape == expected.shape, node.name
            slack = tolerance * max(1, np.abs(expected).max())
            np.testing.assert_allclose(values[node.name], expected, atol=slack, err_msg=node.name)


def assert_trains(graph, model, eagerly=True):
    """One step, with a weight before each input, so that gradients pass through every layer."""
    inputs = [keras.Input(node.shape) for node in graph.inputs]
    gates = [keras.layers.PReLU("ones") for _ in inputs]
    gated = [gate(tensor) for gate, tensor in zip(gates, inputs, strict=True)]
    outputs = keras.tree.flatten(model(gated if len(gated) > 1 else gated[0]))
    joined = keras.layers.concatenate([keras.layers.Flatten()(each) for each in outputs])
    whole = keras.Model(inputs if len(inputs) > 1 else inputs[0], joined)
    whole.compile(keras.optimizers.SGD(1e-4), "mae", run_eagerly=eagerly, auto_scale_loss=False)
    loss = whole.train_on_batch(random_inputs(graph), np.ones((2, joined.shape[1]), "float32"))
    assert np.isfinite(loss)
    assert all(np.isfinite(weight).all() for weight in whole.get_weights())


def assert_reloads(graph, model, path):
    model.save(path)
    again = keras.saving.load_model(path)
    assert_same_figures(graph, again)
    x = random_inputs(graph)
    for found, expected in zip(
        as_arrays(again(x, training=False)), as_arrays(model(x, training=False)), strict=True
    ):
        np.testing.assert_array_equal(found, expected)
    return again
