"""Imports a model with its weights, and runs the result as a user of stock Keras would."""

import numpy as np

import netspec
from netspec.training.model import build_model


def imported_model(path, **options):
    """The spec's graph, and its generated model with the imported weights."""
    weights = path.with_suffix(".weights.h5")
    graph = netspec.loads(netspec.import_model(path, weights=weights, **options))
    model = build_model(graph)
    model.load_weights(weights)
    return graph, model


def outputs_of(model, inputs):
    import keras

    results = model(inputs[0] if len(inputs) == 1 else inputs, training=False)
    return [keras.ops.convert_to_numpy(each) for each in keras.tree.flatten(results)]


def assert_close(actual, expected, tolerance=1e-4):
    """Within `tolerance` of the largest value, which must depend on the example."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def statements(graph):
    return [str(node.layer) for node in graph.nodes]


def shake_weights(model, seed=0):
    """Weights that differ from their starting values everywhere, so that none can be mixed up."""
    random = np.random.default_rng(seed)
    for weight in model.weights:
        if "float" in weight.dtype:
            noise = random.uniform(0.05, 0.3, weight.shape)
            signed = noise * random.choice([-1, 1], weight.shape)
            weight.assign(weight.numpy() + (noise if "variance" in weight.path else signed))
    for layer in getattr(model, "layers", [model]):
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()
