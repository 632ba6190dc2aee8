import keras
import numpy as np
import pytest
import tensorflow as tf

from netspec.backend import changed
from netspec.tasks import tasks_of
from netspec.training.defaults import settled
from netspec.training.engines import Request, start_engine
from netspec.training.engines.on_tensorflow import TensorFlowEngine
from netspec.training.fast_layers import with_variants
from netspec.training.fast_layers.max_pooling import SlicedMaxPool
from netspec.training.fast_layers.variant import Variant
from netspec.training.hardware import Devices
from netspec.training.model import build_model
from netspec.training.scoring import ScoringModel
from netspec.training.step import TrainingStep
from netspec.training.trainer import share_statistics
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
        "input(9x11x2); scale; maxpool(5x4, stride=2x3, pad=1, ceil=true)",
        "input(7x8x2); scale; maxpool(7x7, stride=1, pad=same)",
        "input(40x2); scale; maxpool(13, stride=6)",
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


CPU = Devices("tensorflow", "cpu", "any")


@pytest.mark.parametrize("size", [2, 3])
def test_3d_max_pooling_on_a_cpu_gives_its_gradient_to_one_of_equal_cells(size):
    graph = net(f"input({size}x{size}x{size}x1); scale(1); maxpool({size})")
    values = np.ones((1, size, size, size, 1), "float32")
    values[0, 0, 1, 1] = values[0, 1, 0, 0] = 2
    x, model = tf.constant(values), with_variants(build_model(graph), graph, CPU)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x)
    gradient = tape.gradient(y, x).numpy()
    assert (y.numpy().item(), gradient.sum(), gradient[0, 0, 1, 1, 0]) == (2, 1, 1)


def one_step(model, x, training):
    """The outputs, penalties, gradients and weights after a pass in a graph."""

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.cast(model(x, training=training), "float32")
            mix = np.random.default_rng(1).normal(size=y.shape)
            loss = tf.reduce_sum(y * mix) + sum(model.losses)
        return [y, sum(model.losses), *tape.gradient(loss, [x, *model.trainable_weights])]

    return [*tf.function(step, autograph=False)(x), *model.get_weights()]


def built_in(graph, precision):
    with changed(keras.config.set_dtype_policy, precision, keras.config.dtype_policy()):
        return build_model(graph)


def step_of(graph, precision):
    scoring = ScoringModel(graph, tasks_of(graph, graph.recipe), precision)
    return TrainingStep(scoring, settled(graph.recipe, 100, False, False), precision)


def assert_same_step(model, graph, forms, tolerance=1e-4, training=True):
    random = np.random.default_rng(0)
    start = [random.uniform(0.1, 1, each.shape) for each in model.weights]
    start = [each - 0.55 if each.ndim > 1 else each for each in start]
    x = tf.constant(random.normal(1, 2, (3, *graph.inputs[0].shape)), "float32")
    fast = with_variants(model, graph, CPU)
    assert [each.form.__name__ for each in fast.layers if isinstance(each, Variant)] == forms
    # A checkpoint lists the variables, and may be resumed on another device.
    assert list(map(id, fast.variables)) == list(map(id, model.variables))
    steps = []
    for each in (fast, model):
        model.set_weights(start)
        steps.append(one_step(each, x, training))
    for found, expected in zip(*steps, strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("body", "form"),
    [
        ("input(3x2x5); batchnorm(act=relu)", "fused_batch_norm"),
        ("input(4x3); batchnorm(center=false, momentum=0.5, epsilon=0.1)", "fused_batch_norm"),
        ("input(5); batchnorm(scale=false)", "fused_batch_norm"),
        ("input(2x3x2x4); batchnorm", "fused_batch_norm"),
        ("input(3x8); batchnorm(center=false, scale=false)", "fused_batch_norm"),
        ("input(5x6x32); conv(64, 3x3, groups=2, act=tanh, l2=0.1)", "split_groups"),
        ("input(6x5x24); conv(48, 3x2, stride=2, pad=same, groups=6, bias=false)", "split_groups"),
        ("input(9x4); conv(4, 3, dilation=2, groups=4)", "split_groups"),
        ("input(3x4x3x4); conv(6, 2, pad=1, groups=2)", "split_groups"),
        ("input(3x4x2); conv(5, 3x4, act=tanh)", "covering_as_dense"),
        ("input(4x6x3); subsample(2x2, act=scaled_tanh)", "subsample_as_product"),
        ("input(7x8x2); subsample(2x3)", "subsample_as_product"),
        ("input(3x2x7); lrn(4, alpha=0.5, beta=0.6, k=2)", "response_norm_as_product"),
        ("input(4x2); lrn(5, alpha=0.5)", "response_norm_as_product"),
    ],
)
def test_a_cpu_variant_takes_the_step_of_the_stock_layer(body, form):
    graph = net(body)
    assert_same_step(build_model(graph), graph, [form])


@pytest.mark.parametrize("precision", ["float32", "mixed_bfloat16"])
@pytest.mark.parametrize(("trainable", "training"), [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize("channels", [16, 5])
def test_fused_batch_norm_keeps_its_statistics_when_keras_does(
    trainable, training, precision, channels
):
    graph = net(f"input(4x4x{channels}); batchnorm")
    model = built_in(graph, precision)
    model.layers[-1].trainable = trainable
    tolerance = 1e-4 if precision == "float32" else 2e-2
    assert_same_step(model, graph, ["fused_batch_norm"], tolerance, training)


@pytest.mark.parametrize(
    ("body", "forms"),
    [
        ("input(6x6x4); depthwise(3x3, stride=2, pad=same)", ["depthwise_in_float32"]),
        ("input(9x4); depthwise(3, multiplier=2, dilation=2)", ["depthwise_in_float32"]),
        ("input(6x6x4); depthwise(3x3)", []),
        ("input(4x4x3); batchnorm", ["fused_batch_norm"]),
        ("input(4x4x7); lrn(3, alpha=0.5)", ["response_norm_as_product"]),
        ("input(5x5x8); conv(8, 3x3, groups=2)", ["split_groups"]),
        ("input(3x3x2); conv(5, 3x3)", ["covering_as_dense"]),
        ("input(4x6x3); subsample(2x2)", ["subsample_as_product"]),
    ],
)
def test_cpu_variants_agree_in_bfloat16_to_its_rounding(body, forms):
    graph = net(body)
    assert_same_step(built_in(graph, "mixed_bfloat16"), graph, forms, 3e-2)


def test_a_shared_layer_keeps_its_variant_at_every_size():
    graph = net(
        """input(4x4x2)
        concat {
          branch { first: conv(3, 2x2); global_avgpool }
          branch { maxpool(2x2); reuse(first); flatten }
        }"""
    )
    assert_same_step(build_model(graph), graph, ["covering_as_dense"])


def test_batch_norm_over_several_devices_stays_the_stock_layer():
    graph, devices = net("input(4x4x3); batchnorm"), CPU._replace(replicas=2)
    model = build_model(graph)
    share_statistics(model, devices)
    assert with_variants(model, graph, devices) is model


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_a_bias_gradient_of_thousands_of_terms_survives_16_bits(precision):
    graph = net("input(1000x1); conv(2, 1, init=zeros); global_avgpool; train(optimizer=sgd)")
    learner = step_of(graph, precision)
    model = learner.model
    batches = {
        "input0": tf.zeros((1, 8, 1000, 1)),
        "labels0": tf.zeros((1, 8), "int32"),
        "share": tf.fill((1, 8), 1 / 8),
    }
    start_engine(Request("cpu")).steps(learner, training=True)(batches, tf.ones(1), 1)
    # Both classes have probability 1/2, and the rate is 1.
    np.testing.assert_allclose(model.get_weights()[1], [0.5, -0.5], rtol=0.02)


def weights_after_two_steps(body, step_macs):
    graph = net(f"{body}; flatten; dense(3, act=softmax); train(optimizer=sgd)")
    keras.utils.set_random_seed(0)
    learner, random = step_of(graph, "float32"), np.random.default_rng(0)
    model = learner.model
    batches = {
        "input0": tf.constant(random.normal(size=(2, 6, 4, 4, 1)), "float32"),
        "labels0": tf.constant(random.integers(3, size=(2, 6)), "int32"),
        "share": tf.constant([[1 / 6] * 6, [0.25] * 4 + [0, 0]]),
    }
    engine = TensorFlowEngine(CPU, tf.distribute.get_strategy(), step_macs)
    tally = engine.steps(learner, training=True)(batches, tf.fill([2], 0.5), 2)
    return engine._suits_halves(model), [tally, *model.get_weights()]


@pytest.mark.parametrize(
    ("layers", "is_halved"),
    [("conv(2, 3, l2=0.1, activity_l2=0.01)", True), ("batchnorm", False), ("dropout(0.5)", False)],
)
def test_a_batch_in_halves_takes_the_step_of_the_whole(layers, is_halved, monkeypatch):
    monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: 1)
    monkeypatch.setattr(tf.config.threading, "get_inter_op_parallelism_threads", lambda: 2)
    halved, found = weights_after_two_steps(f"input(4x4x1); {layers}", step_macs=10**8)
    assert halved == is_halved
    _, expected = weights_after_two_steps(f"input(4x4x1); {layers}", step_macs=0)
    for pair in zip(found, expected, strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)
