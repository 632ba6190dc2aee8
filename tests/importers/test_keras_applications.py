"""keras.applications: Keras's own counts, and with weights its outputs."""

import numpy as np
import pytest

import netspec
from tests.importers.converting import assert_close, imported_model, outputs_of, shake_weights

keras = pytest.importorskip("keras")

FAMILIES = [
    *("VGG16", "ResNet50", "ResNet50V2", "InceptionV3", "InceptionResNetV2", "Xception"),
    *("DenseNet121", "MobileNet", "MobileNetV2", "MobileNetV3Small", "NASNetMobile"),
    *("EfficientNetB0", "EfficientNetV2B0", "ConvNeXtTiny"),
]


def families(*quick):
    return [
        name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in FAMILIES
    ]


@pytest.mark.parametrize("name", families("VGG16", "ResNet50", "EfficientNetB0", "MobileNetV2"))
def test_counts(name, tmp_path):
    size = 299 if "ception" in name else 224
    with keras.StatelessScope(initialize_variables=False):
        model = getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3))
    (tmp_path / "m.json").write_text(model.to_json())
    text = netspec.import_model(tmp_path / "m.json")
    analysis = netspec.analyze(netspec.loads(text))
    counts = [
        sum(int(np.prod(weight.shape)) for weight in weights)
        for weights in (model.trainable_weights, model.non_trainable_weights)
    ]
    assert [analysis.totals.params, analysis.totals.frozen] == counts
    assert analysis.passed
    assert "from " not in text.partition("\nnet ")[2] or name == "NASNetMobile"
    if name == "ResNet50":
        assert len(text.splitlines()) < 100


def give_signal(model, images):
    """With the statistics that it starts with, a deep net gives every image the same output."""
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0
        if all(len(weight.shape) <= 1 for weight in layer.weights):
            shake_weights(layer)
    model(images, training=True)


@pytest.mark.parametrize("name", families("MobileNetV3Small"))
def test_outputs(name, tmp_path):
    keras.utils.set_random_seed(0)
    size = 96 if "ception" in name else 64
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(size, size, 3), classes=10, classifier_activation=None
    )
    random = np.random.default_rng(0)
    images = random.uniform(0, 1, (8, size, size, 3)) * random.uniform(50, 255, (8, 1, 1, 3))
    images = images.astype("float32")
    give_signal(model, images)
    model.save(tmp_path / "m.keras")
    (expected,) = outputs_of(model, [images[:2]])
    assert np.abs(expected[0] - expected[1]).max() > 0.01 * np.abs(expected).max()
    actual = outputs_of(imported_model(tmp_path / "m.keras")[1], [images[:2]])
    assert_close(actual, [expected])
    np.testing.assert_allclose(actual[0], expected, rtol=0, atol=1e-4)
