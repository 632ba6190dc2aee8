"""What TensorFlow runs on a GPU (XLA loop, resident data, GPU variants), run on the CPU."""

import re
from itertools import product
from math import prod

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.config import disable_op_determinism

import netspec
from netspec.ir.layers import LAYERS
from netspec.training.engines import on_tensorflow
from netspec.training.engines.on_tensorflow import TensorFlowEngine
from netspec.training.hardware import Devices
from tests.codegen.samples import SAMPLES
from tests.runs.small import load_model, weights_of, write_bars, write_spec
from tests.support import net

# TensorFlow 2.22 raises an error for these on a GPU, once it is asked for repeatable kernels.
REFUSED = {"AdjustContrastv2", "MaxPoolGradWithArgmax", "ResizeNearestNeighborGrad", "Bincount"}
REFUSED |= {"SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"}
REFUSED_UNDER_XLA = REFUSED | {"MaxPoolGrad", "MaxPool3DGrad"}

WINDOWS = [
    f"input({shape}); {layer}, dilation=2, stride={stride}, pad={pad})"
    for (shape, stride, pad), layer in product(
        [("7x4", 1, "same"), ("6x5x4", 1, "same"), ("6x5x4", 2, 1), ("3x4x3x4", 1, "same")],
        ["conv(4, 2, groups=2", "depthwise(2, multiplier=2"],
    )
]
PLAIN = [
    """input(6x6x2); standardize; conv(4, 3, pad=same, dilation=2); N: batchnorm; relu; reuse(N)
    maxpool(4, stride=1); upsample(2); add { branch { elu } branch { gelu } branch { gelu_tanh } }
    conv(4, 3, groups=2); hard_silu; global_maxpool; leaky_relu; linear; mish; scaled_tanh; silu
    concat { branch { relu6 } branch { hard_sigmoid } branch { sigmoid } branch { tanh }
    branch { softmax } branch { log_softmax } }""",
    "input(4x4x4x2); maxpool(3, stride=1)",
    # XLA draws other random numbers from a seed, so here they must make no difference.
    """input(4x4x3); dropout(1e-9); spatial_dropout(1e-9); gaussian_noise(1e-9); sigmoid
    random_brightness(1e-9); random_contrast(1e-9); random_flip; global_avgpool""",
]
GROUPS = {
    "samples": [
        body.replace("droppath(0.5)", "droppath(1e-9)").replace("dropout=0.1", "dropout=1e-9")
        for name, body in SAMPLES.items()
        if name not in ("graph", "random")
    ],
    "others": [*WINDOWS, *PLAIN],
    # XLA has no kernel that turns or zooms an image.
    "without XLA": [SAMPLES["random"], WINDOWS[2], "input(5x5x2); maxpool(4)"],
}


def joined(bodies):
    """One net with a branch for each. A dense layer in front takes the gradient of its input."""

    def stem(match):
        return f"dense({prod(map(int, match[1].split('x')))}); reshape({match[1]})"

    branches = "\n".join(
        f"branch {{ {re.sub(r'input[(](.*?)[)]', stem, body)}; flatten; dense(3, act=tanh) }}"
        for body in bodies
    )
    return net(
        f"""input(8x8x1); flatten; add {{ {branches} }}; softmax
        train(optimizer=sgd, lr=0.01, batch=48, epochs=1, validation=0)"""
    )


def test_every_layer_is_in_one_of_the_nets():
    kinds = {node.kind for bodies in GROUPS.values() for node in joined(bodies).nodes}
    assert LAYERS.keys() - kinds == set()


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Switches to the GPU's path. It gives, for each function that is then compiled and run,
    whether XLA compiles it, and its operations."""
    compiled = {}

    class Watched(TensorFlowEngine):
        def compile(self, function, *, with_xla=False):
            inner = super().compile(function, with_xla=with_xla)

            def run(*arguments):
                graph = inner.get_concrete_function(*arguments).graph.as_graph_def()
                nodes = [*graph.node, *(n for f in graph.library.function for n in f.node_def)]
                seen = compiled.setdefault(
                    getattr(function, "func", function).__name__, (with_xla, set())
                )
                seen[1].update(node.op for node in nodes)
                return inner(*arguments)

            return run

    def switch():
        engine = Watched(Devices("tensorflow", "gpu", "any"), tf.distribute.get_strategy(), 0)
        monkeypatch.setattr(on_tensorflow, "start", lambda _: engine)
        return compiled

    yield switch
    disable_op_determinism()


@pytest.mark.parametrize("group", GROUPS)
def test_the_gpus_path_takes_the_steps_of_the_plain_one(group, as_on_a_gpu, tmp_path):
    graph = joined(GROUPS[group])
    options = {"data": write_bars(tmp_path), "precision": "float32"}
    plain = netspec.train(graph, **options, device="cpu", out=tmp_path / "plain")
    compiled = as_on_a_gpu()
    fast = netspec.train(graph, **options, out=tmp_path / "fast")

    with_xla, operations = compiled["loop"]
    assert with_xla == (group != "without XLA")
    assert operations.isdisjoint(REFUSED_UNDER_XLA if with_xla else REFUSED)
    assert fast.history[0].loss == pytest.approx(plain.history[0].loss, rel=1e-4)
    # A bias starts from 0, so it is a sum of gradients, and is compared on its own scale.
    for found, expected in zip(*(load_model(run).weights for run in (fast, plain)), strict=True):
        tolerance = 1e-3 * np.abs(expected).max() + 1e-8
        np.testing.assert_allclose(found, expected, atol=tolerance, err_msg=expected.path)


def test_resident_bytes_are_picked_by_xla_and_validated(as_on_a_gpu, tmp_path):
    spec, data = write_spec(tmp_path, "optimizer=sgd, augment=[shift(1)]"), write_bars(tmp_path)
    plain = netspec.train(spec, data=data, device="cpu", out=tmp_path / "plain")
    compiled = as_on_a_gpu()
    fast = netspec.train(spec, data=data, out=tmp_path / "fast")
    assert compiled["_rows"][0]
    assert "GatherV2" in compiled["_rows"][1]
    np.testing.assert_allclose(weights_of(fast.folder), weights_of(plain.folder), atol=1e-4)
    assert fast.metrics.val_loss == pytest.approx(plain.metrics.val_loss, rel=1e-4)


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_learns_under_xla(precision, as_on_a_gpu, tmp_path):
    as_on_a_gpu()
    spec, data = write_spec(tmp_path, middle="dropout(0.1)"), write_bars(tmp_path)
    run = netspec.train(spec, data=data, precision=precision, out=tmp_path / "run")
    assert run.test_accuracy > 0.9
