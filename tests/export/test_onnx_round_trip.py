"""An exported ONNX file imports as the net that it came from."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import netspec
from netspec import catalogue
from netspec.codegen.onnx.model import onnx_model
from netspec.importers.formats import read_model
from netspec.ir import layers
from tests.codegen.samples import SAMPLES
from tests.export.nets import by_definition, difference, random_batch, random_text, random_weights
from tests.export.test_onnx_target import LAYOUTS
from tests.importers.test_round_trip import is_simplified, structure
from tests.support import net

FOR_TRAINING = layers.Regularized.for_training | {"init"}
LARGE = 3e7


def at_inference(graph):
    """Without initializers and penalties, which a file does not hold."""

    def bare(layer):
        fields = type(layer).model_fields
        return layer.model_copy(update={k: fields[k].default for k in FOR_TRAINING & {*fields}})

    nodes = (node._replace(layer=bare(node.layer)) for node in graph.nodes)
    return graph.changed(nodes=tuple(nodes))


def is_respelled(graph):
    """Whether a statement does nothing, or flattens in a way that `import` writes otherwise."""
    for node in graph.nodes[1:]:
        before = graph.by_name[node.inputs[0] if node.inputs else node.name]
        idle = node.kind in ("flatten", "slice") and node.shape == before.shape
        pooled = node.kind == "flatten" and isinstance(before.layer, layers.GlobalPool)
        if idle or pooled or (node.kind == "reshape" and len(node.shape) == 1):
            return True
    return is_simplified(graph)


def exported(graph, folder):
    model = onnx_model(graph, random_weights(graph))
    onnx.save(model, folder / "net.onnx")
    return model, folder / "net.onnx"


def assert_same_net(graph, again):
    seen = {}
    assert structure(at_inference(again), seen) == structure(at_inference(graph), seen)
    assert netspec.analyze(again).totals == netspec.analyze(graph).totals


def answers_of(path, batch):
    imported = read_model(path, None)
    return by_definition(imported.graph, {k: read() for k, read in imported.weights.items()}, batch)


def assert_comes_back(graph, folder):
    _, path = exported(graph, folder)
    again, batch = netspec.load_model(path), random_batch(graph)
    expected = by_definition(graph, random_weights(graph), batch)
    assert difference(answers_of(path, batch), expected) < 1e-5
    assert netspec.analyze(again).totals.params == netspec.analyze(graph).totals.params
    if not is_respelled(graph):
        assert_same_net(graph, again)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (netspec.analyze(name).totals.params > LARGE))
        for name in catalogue.shipped()
    ],
)
def test_shipped_spec(name, tmp_path):
    graph = netspec.load(name)
    model, path = exported(graph, tmp_path)
    onnx.checker.check_model(path, full_check=True)
    # ONNX normalises over the last axis, where its convolutions do not have the channels.
    if not any(node.kind == "layernorm" for node in graph.nodes):
        assert "Transpose" not in {each.op_type for each in model.graph.node}
    assert_same_net(graph, netspec.load_model(path))
    path.unlink()


@pytest.mark.parametrize("name", SAMPLES | LAYOUTS)
def test_known_traps(name, tmp_path):
    assert_comes_back(net((SAMPLES | LAYOUTS)[name]), tmp_path)


@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 2000), marks=pytest.mark.slow)], ids=len
)
def test_random_nets(seeds, tmp_path):
    for seed in seeds:
        assert_comes_back(netspec.loads(random_text(seed)), tmp_path)


def test_labels_and_what_the_input_expects_come_back(tmp_path):
    graph = net("""photo: input(6x6x3, range=(0, 255), mean=[100, 110, 120], bgr=true)
        stem: conv(2, 3, act=scaled_tanh); S2: subsample(2); flatten; head: dense(2)""")
    again = netspec.load_model(exported(graph, tmp_path)[1])
    assert [node.name for node in again.nodes] == [node.name for node in graph.nodes]
    assert again.inputs[0].layer == graph.inputs[0].layer


def test_operators_that_a_tool_has_changed_outweigh_their_mark(tmp_path):
    model, path = exported(net("input(3); rescale(2)"), tmp_path)
    model.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.float32(5)[...]))
    onnx.save(model, path)
    assert netspec.load_model(path).nodes[-1].layer == layers.Rescale(factor=5)


@pytest.mark.parametrize("text", ["{", '{"kind": "later"}', '{"kind": "rescale"}'])
def test_a_mark_that_cannot_be_read_is_passed_over(text, tmp_path):
    model, path = exported(net("input(3); rescale(2)"), tmp_path)
    model.graph.node[-1].metadata_props[0].value = text
    onnx.save(model, path)
    assert netspec.load_model(path).nodes[-1].layer == layers.Rescale(factor=2)
