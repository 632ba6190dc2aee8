import keras
import numpy as np
import pytest
import tensorflow as tf

from netspec.training.hardware import Devices
from netspec.training.model import build_model
from netspec.training.variants import SlicedMaxPool, with_variants
from tests.support import net


def outputs_and_gradients(model, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x)
        loss = tf.reduce_sum(y * tf.reshape(tf.range(tf.size(y), dtype="float32"), y.shape))
    return [y, *tape.gradient(loss, [x, *model.trainable_weights])]


@pytest.mark.parametrize(
    "body",
    [
        "input(7x8x2); scale; maxpool(2x2)",
        "input(7x8x2); scale; maxpool(3x3, stride=2, ceil=true)",
        "input(7x8x2); scale; maxpool(3x3, stride=2, pad=1)",
        "input(7x8x2); scale; maxpool(3x3, stride=1, pad=same)",
        "input(9x2); scale; maxpool(2, stride=3)",
    ],
)
def test_sliced_max_pooling_has_the_outputs_and_gradients_of_the_stock_layer(body):
    graph = net(body)
    model = build_model(graph)
    fast = with_variants(model, graph, Devices("jax", "gpu", "any"))
    assert isinstance(fast.layers[-1], SlicedMaxPool)
    assert fast.weights[0] is model.weights[0]
    # Few distinct values, so that windows have ties.
    values = np.random.default_rng(0).integers(-3, 2, (3, *graph.inputs[0].shape))
    x = keras.ops.convert_to_tensor(values, "float32")
    pairs = zip(outputs_and_gradients(fast, x), outputs_and_gradients(model, x), strict=True)
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-6)
