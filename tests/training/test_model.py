import inspect
import sys

import keras
import numpy as np
import pytest

import netspec
from netspec.limits import own_recursion_limit
from netspec.passes.logits import expose_logits
from netspec.training.model import build_model, execute, node_tensors
from tests.support import net


def test_an_executed_module_has_its_source_for_tracebacks():
    source = netspec.build("lenet5")
    module = execute(source)
    assert inspect.getsource(module.RBF.call) in source


def test_a_net_deeper_than_pythons_recursion_limit_builds_and_clones():
    with own_recursion_limit():
        sys.setrecursionlimit(1000)
        model = build_model(net("input(2); repeat 1100 { tanh }"))
        assert len(keras.Model.from_config(model.get_config()).layers) == 1101


def test_a_deep_net_leaves_the_callers_recursion_limit(tmp_path):
    with own_recursion_limit():
        sys.setrecursionlimit(1000)
        netspec.export(net("input(2); dense(2); repeat 750 { tanh }"), tmp_path / "a.onnx")
        assert sys.getrecursionlimit() == 1000


def test_keras_set_to_channels_first_is_an_error(monkeypatch):
    monkeypatch.setattr(keras.config, "image_data_format", lambda: "channels_first")
    with pytest.raises(netspec.NetspecError, match="channels_last"):
        build_model(net("input(4x4x4); maxpool(2)"))


def same_weights(graph, model):
    twin = build_model(graph)
    for layer in twin.layers:
        if layer.weights:
            layer.set_weights(model.get_layer(layer.name).get_weights())
    return twin


def test_the_softmax_of_exposed_logits_is_the_output():
    graph = net("input(4); dense(3); batchnorm(act=softmax); dropout(0.5); y: output")
    model, x = build_model(graph), np.arange(8.0).reshape(2, 4)
    logits = same_weights(expose_logits(graph, ["y"]), model)(x)
    np.testing.assert_allclose(keras.ops.softmax(logits), model(x), rtol=1e-5)


def test_a_later_use_of_shared_weights_has_its_own_tensor():
    graph = net("input(9x1); a: conv(1, 3, stride=2, pad=1); b: reuse(a); c: reuse(a); tanh")
    model, x = build_model(graph), np.arange(9.0).reshape(1, 9, 1)
    probe = keras.Model(model.input, node_tensors(model, graph, ["c", "b"]))
    kernel = model.get_layer("a").get_weights()[0].ravel()
    rows = [x.ravel()]
    for _ in "abc":
        rows.append(np.correlate(np.pad(rows[-1], 1), kernel)[::2])
    assert [each.shape[1] for each in probe(x)] == [2, 3]
    for found, expected in zip(probe(x), (rows[3], rows[2]), strict=True):
        np.testing.assert_allclose(np.ravel(found), expected, atol=1e-5)
