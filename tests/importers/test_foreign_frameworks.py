"""Foreign rows of PyTorch, Keras and LiteRT models, against their sources' own counts."""

import json

import numpy as np
import pytest

import netspec
from netspec import ModelError
from netspec.training.model import build_model
from tests.importers.converting import shake_weights


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def keras():
    import keras

    return keras


def module_of(torch, forward, **parts):
    module = type("Net", (torch.nn.Module,), {"forward": forward})()
    for name, part in parts.items():
        setattr(module, name, part)
    return module


def windows(self, x):
    rows = self.stem(x).permute(0, 2, 3, 1).reshape(-1, 4, 6)
    mixed = self.mix(self.mix(rows).sin()) @ (self.table * 2)
    return self.head((mixed @ rows.transpose(1, 2)).reshape(x.shape[0], -1))


def recurrent(self, x):
    return self.head(self.gru(self.stem(x).flatten(2).transpose(1, 2))[0].flatten(1))


def in_place(self, x):
    maps = self.stem(x)
    maps[:, ::3] = self.patch(x)
    return maps


def shared(self, x):
    return self.mix(self.stem(x).permute(0, 2, 3, 1)).sin() @ self.mix.weight


def twice(self, x):
    return self.stem(x) * self.stem.bias.view(-1, 1, 1)


def among_examples(self, x):
    rows = self.stem(x).flatten(1)
    return (rows @ rows.T).softmax(-1) @ rows


def without_gradients(self, x):
    import torch

    maps = self.stem(x)
    with torch.no_grad():
        squares = maps @ maps
    return maps + squares


@pytest.mark.parametrize(
    "forward", [windows, recurrent, in_place, shared, twice, among_examples, without_gradients]
)
def test_pytorchs_counts(torch, forward):
    from torch.utils.flop_counter import FlopCounterMode

    nn = torch.nn
    parts = {
        windows: {
            "mix": nn.Linear(6, 6),
            "table": nn.Parameter(torch.ones(6, 6)),
            "head": nn.Linear(64, 2),
        },
        recurrent: {"gru": nn.GRU(6, 4, batch_first=True), "head": nn.Linear(64, 2)},
        in_place: {"patch": nn.Conv2d(3, 2, 3)},
        shared: {"mix": nn.Linear(6, 6)},
    }
    module = module_of(torch, forward, stem=nn.Conv2d(3, 6, 3), **parts.get(forward, {}))
    analysis = netspec.analyze(netspec.load_model(module, "6x6x3", foreign=True))
    with FlopCounterMode(display=False) as counter:
        module(torch.zeros(1, 3, 6, 6))
    assert analysis.totals.params == sum(each.numel() for each in module.parameters())
    assert analysis.totals.flops == counter.get_total_flops()
    assert analysis.at_least == ()
    with pytest.raises(ModelError, match="cannot import"):
        netspec.import_model(module, input_shape="6x6x3")


def test_a_zoos_recurrent_model_is_counted_and_refused_by_name(torch):
    from netspec.importers.torch.zoos import _made

    def forward(self, x):
        return self.lstm(x.permute(0, 2, 3, 1).reshape(-1, 4, 3))[0].reshape(len(x), -1)

    def make():
        return module_of(torch, forward, lstm=torch.nn.LSTM(3, 2, batch_first=True))

    module = _made("zoo:lstm", make, pretrained=False)
    totals = netspec.analyze(netspec.load_model(module, "5x4x3", foreign=True)).totals
    assert (totals.params, totals.macs) == (8 * (3 + 2 + 2), 20 * 8 * (3 + 2))
    with pytest.raises(ModelError, match=r"\(lstm\): netspec has no such layer"):
        netspec.import_model(module, input_shape="5x4x3")


def test_a_pytorch_model_is_cut_after_a_module(torch):
    nn = torch.nn
    body = nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU())
    module = module_of(torch, lambda self, x: self.body(x).sin(), body=body)
    graph = netspec.load_model(module, "6x6x3", until="body")
    assert str(graph.nodes[-1].layer) == "conv(6, 3x3, act=relu)"


def test_a_branch_has_an_unknown_cost(torch):
    def forward(self, x):
        maps = self.stem(x)
        return torch.cond(maps.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (maps,))

    module = module_of(torch, forward, stem=torch.nn.Conv2d(3, 6, 3))
    analysis = netspec.analyze(netspec.load_model(module, "6x6x3", foreign=True))
    assert (analysis.totals.macs, analysis.unknown) == (162 * 16, {"cond": ("MACs",)})


def test_a_shape_that_depends_on_the_data(torch):
    module = module_of(torch, lambda self, x: self.stem(x).nonzero(), stem=torch.nn.Conv2d(3, 6, 3))
    analysis = netspec.analyze(netspec.load_model(module, "6x6x3", foreign=True))
    assert (analysis.totals.macs, analysis.unknown) == (162 * 16, {"nonzero": ("shape",)})


def test_keras_layers_that_the_language_lacks(keras, tmp_path):
    layers = keras.layers
    x = keras.Input((5,), dtype="int32")
    y = layers.Embedding(11, 6)(x)
    y = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(y)
    y = layers.MultiHeadAttention(2, 3)(y, y)
    y = layers.TimeDistributed(layers.Dense(7))(y)
    model = keras.Model(x, layers.GRU(2)(y))
    (path := tmp_path / "m.json").write_text(model.to_json())
    analysis = netspec.analyze(path)
    lstm, attention = 2 * 5 * (6 + 4) * 16, 4 * 5 * 8 * 6 + 2 * 5 * 5 * 6
    assert analysis.totals.params == model.count_params()
    assert analysis.totals.macs == lstm + attention + 5 * 8 * 7 + 5 * (7 + 2) * 6
    assert (analysis.rows[-1].shape, analysis.at_least) == ((2,), ())


def test_a_custom_layer_has_the_weights_in_its_file(keras, tmp_path):
    class Mixer(keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight((3,))
            self.inner, self.drop = keras.layers.Dense(4), keras.layers.Dropout(0.1)
            self.inner.build(shape)

        def call(self, x):
            return self.drop(self.inner(x * self.gain))

    x = keras.Input((3,))
    model = keras.Model(x, keras.ops.exp(keras.layers.Dense(2)(Mixer(name="mixer")(x))))
    model.save(path := tmp_path / "m.keras")
    analysis = netspec.analyze(path)
    assert (analysis.totals.params, analysis.totals.macs) == (3 + 16 + 10, 8)
    assert analysis.unknown == {"mixer": ("MACs",)}
    (path := tmp_path / "m.json").write_text(model.to_json())
    assert "params" in netspec.analyze(path).at_least


def with_lambda(keras, function, **stated):
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((8, 8, 3)),
            layers.Lambda(function, name="code", **stated),
            layers.Conv2D(4, 3, name="conv"),
            layers.Flatten(),
            layers.Dense(2),
        ]
    )


def test_a_lambda_has_the_shape_that_the_file_records(keras, tmp_path):
    model = with_lambda(keras, lambda x: x[:, 2:])
    model.save(path := tmp_path / "m.keras")
    analysis = netspec.analyze(path)
    assert analysis.totals.params == model.count_params()
    assert analysis.totals.macs == 108 * 24 + 96 * 2
    assert analysis.unknown == {"code": ("MACs",)}


@pytest.mark.parametrize(("function", "macs"), [(lambda x: x / 2, 4176), (lambda x: x[:, 2:], 0)])
def test_only_the_weights_can_show_that_a_lambda_keeps_its_shape(keras, tmp_path, function, macs):
    import h5py

    model = with_lambda(keras, function)
    model.save(path := tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:  # as Keras 2 writes it, without shapes
        config = json.loads(file.attrs["model_config"])
        for layer in config["config"]["layers"]:
            layer.pop("build_config", None)
        file.attrs["model_config"] = json.dumps(config)
    analysis = netspec.analyze(path)
    assert (analysis.totals.params, analysis.totals.macs) == (model.count_params(), macs)
    assert len(analysis.graph.warnings) == bool(macs)


SMALL = """net Small {
  input(8x8x3, range=(0, 1))
  conv(4, 3x3, stride=2, pad=same, act=relu)
  residual { depthwise(3x3, pad=same, act=relu6) }
  deconv(2, 2x2, stride=2)
  maxpool(2x2)
  flatten
  dense(5, act=softmax)
}"""


@pytest.mark.parametrize("int8", [False, True])
def test_a_tflite_file_has_the_figures_of_its_spec(keras, tmp_path, int8):
    if keras.backend.backend() != "tensorflow":
        pytest.skip("the converter is TensorFlow's")
    tf = pytest.importorskip("tensorflow")
    pytest.importorskip("ai_edge_litert")
    graph, path = netspec.loads(SMALL), tmp_path / "m.tflite"
    shake_weights(model := build_model(graph))  # the converter drops a bias of zeros
    fixed = keras.Input((8, 8, 3), batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(fixed, model(fixed)))
    if int8:
        examples = np.random.default_rng(0).random((4, 1, 1, 8, 8, 3), "f4")
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: map(list, examples)
    path.write_bytes(converter.convert())
    ours, theirs = netspec.analyze(path), netspec.analyze(graph)
    assert (ours.totals.params, ours.totals.macs) == (theirs.totals.params, theirs.totals.macs)
    assert [layer.op for layer in ours.foreign.values()] == ["TRANSPOSE_CONV"]
    with pytest.raises(ModelError, match="import the model that it was converted from"):
        netspec.import_model(path)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ModelError, match="cut short or damaged"):
        netspec.analyze(path)
