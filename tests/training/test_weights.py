import numpy as np
import pytest

import netspec
from netspec.training.model import build_model
from netspec.training.weights import labelled_layers, load_weights

SPEC = """
block stage { conv(4, 3, pad=same); batchnorm(act=relu) }
net Small(classes=3, extra=false, headless=false) {
  input(6x6x1)
  body: repeat 2 { stage }
  pooled: global_avgpool
  features: here
  if extra { hidden: dense(4) }
  if not headless { head: dense(classes) }
}
"""


def made(**settings):
    graph = netspec.loads(SPEC, **settings)
    return build_model(graph), graph


def same_weights(first, second, name):
    pairs = zip(*(model.get_layer(name).get_weights() for model in (first, second)), strict=True)
    return all(np.array_equal(*pair) for pair in pairs)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, (model, _) = tmp_path_factory.mktemp("run"), made()
    model.save(folder / "model.keras")
    model.save_weights(folder / "w.weights.h5")
    return model, folder


@pytest.mark.parametrize("name", ["", "model.keras", "w.weights.h5"])
def test_every_kind_of_source(trained, name):
    model, graph = made()
    report = load_weights(model, graph, trained[1] / name)
    assert all(same_weights(model, trained[0], layer.name) for layer in model.layers)
    assert (len(report.loaded), report.fresh, report.unused) == (5, (), ())


def test_a_layer_that_no_longer_fits_must_be_named(trained):
    model, graph = made(classes=7, extra=True)
    with pytest.raises(netspec.ModelError) as refusal:
        load_weights(model, graph, trained[1])
    assert "`hidden` is not in the file" in str(refusal.value)
    assert "`head` needs 4x7 + 7, but the file has 4x3 + 3" in str(refusal.value)
    assert "--fresh hidden --fresh head" in str(refusal.value)
    assert not same_weights(model, trained[0], "stage1_conv1")

    report = load_weights(model, graph, trained[1], fresh=["hidden", "head"])
    assert same_weights(model, trained[0], "stage1_conv1")
    assert "Starting afresh: hidden, head" in str(report)


def test_a_named_layer_starts_afresh_even_if_it_fits(trained):
    model, graph = made()
    load_weights(model, graph, trained[1], fresh=["stage2"])
    assert not same_weights(model, trained[0], "stage2_conv1")


def test_weights_that_nothing_takes_are_reported(trained):
    assert "unused: head" in str(load_weights(*made(headless=True), trained[1]))


def test_labels_lead_to_their_layers():
    model, graph = made()
    assert len(labelled_layers(model, graph, ["body"])) == 4
    assert labelled_layers(model, graph, ["features"]) == labelled_layers(model, graph, ["body"])
    found = labelled_layers(model, graph, ["stage2.conv1", "head"])
    assert [layer.name for layer in found.values()] == ["stage2_conv1", "head"]
    with pytest.raises(netspec.ModelError, match="did you mean `body`"):
        labelled_layers(model, graph, ["bodyy"])
    with pytest.raises(netspec.ModelError, match="holds no layer with weights"):
        labelled_layers(model, graph, ["pooled"])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("cut.weights.h5", "cut short"),
        ("m.onnx", "netspec import MODEL"),
        ("absent.weights.h5", "there is no weights file"),
    ],
)
def test_unusable_files(trained, tmp_path, name, reason):
    if "absent" not in name:
        (tmp_path / name).write_bytes((trained[1] / "w.weights.h5").read_bytes()[:2000])
    with pytest.raises(netspec.ModelError, match=reason):
        load_weights(*made(), tmp_path / name)
