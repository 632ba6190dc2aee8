import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netspec
from netspec import catalogue
from netspec.codegen.spec import write_spec
from netspec.elaborate import applying
from netspec.ir.layers import LAYERS
from tests.support import net
from tests.views.trial_layers import Blend


def assert_same_graph(graph):
    written = write_spec(graph)
    again, names = netspec.loads(written.text), written.names

    def owners(some, rename):
        groups = {}
        for node in some.nodes:
            groups.setdefault(node.shares or node.name, set()).add(rename(node.name))
        return {frozenset(group) for group in groups.values()}

    assert {names[n.name]: (n.layer, tuple(map(names.get, n.inputs))) for n in graph.nodes} == {
        n.name: (n.layer, n.inputs) for n in again.nodes
    }
    assert [names[node.name] for node in graph.inputs] == [node.name for node in again.inputs]
    assert [(names[out.node], out.objective) for out in graph.outputs] == [
        (out.node, out.objective) for out in again.outputs
    ]
    assert owners(graph, names.get) == owners(again, str)
    assert netspec.analyze(again).passed
    return written.text


@pytest.mark.parametrize("name", catalogue.shipped())
def test_a_shipped_spec_comes_back_short(name):
    assert len(assert_same_graph(netspec.load(name)).splitlines()) < 100


def test_resnet_needs_no_labels(snapshot):
    assert assert_same_graph(netspec.load("resnet")) == snapshot


def test_labels_never_hide_built_in_words():
    assert_same_graph(
        net("input(4x1); same: relu; tanh: conv(1, 3, pad=1); relu; add(same, tanh); mul(tanh)")
    )


def test_merges_nested_past_the_limit_on_brackets_get_labels():
    body = "input(4); repeat 150 { x: relu }; for earlier in x[::-1] { tanh; add(earlier) }"
    assert "add(" in assert_same_graph(net(body))


@st.composite
def tangles(draw):
    """Any graph: each step starts from any earlier tensor."""
    lines, dense = ["t0: input(2)"], []
    for step in range(1, draw(st.integers(2, 25))):
        earlier = st.integers(0, step - 1).map("t{}".format)
        merges = st.lists(earlier, min_size=1, max_size=2).map(lambda t: f"add({', '.join(t)})")
        layers = ["relu", "dense(2)", "batchnorm", "input(2)", *(f"reuse({t})" for t in dense[:1])]
        statement = draw(st.sampled_from(layers) | merges)
        dense += [f"t{step}"] * (statement == "dense(2)")
        source = draw(st.just(f"t{step - 1}") | earlier)
        lines.append(f"from {source}; t{step}: {statement}")
    ends = draw(st.lists(st.integers(0, len(lines) - 1), max_size=3, unique=True))
    return "\n".join([*lines, *(f"from t{end}; output" for end in ends)])


@settings(max_examples=300)
@given(tangles())
def test_any_graph_comes_back(body):
    assert_same_graph(net(body))


@pytest.mark.parametrize("again", ["relu; reuse(m, x)", "y: dense(3); from m; reuse(m, y)"])
def test_a_merge_shares_its_weights_but_not_its_branches(again, monkeypatch):
    monkeypatch.setitem(LAYERS, "blend", Blend)
    monkeypatch.setitem(applying.MERGES, "blend", Blend())
    graph = net(f"input(3); x: tanh; m: blend {{ branch {{ dense(3) }}; branch {{ }} }}; {again}")
    assert netspec.analyze(graph).totals.params == 3 + 12 * (1 + again.count("dense"))
    assert "reuse(m, " in assert_same_graph(graph)


def test_many_steps_down_get_a_block():
    steps = "; ".join(
        f"conv({n}, 3, stride=2, pad=1); batchnorm; conv({n}, 1); batchnorm" for n in range(1, 13)
    )
    assert "block conv_bn_down(filters)" in assert_same_graph(net(f"input(9x9x1); {steps}"))
