import pytest

from netspec.codegen import keras_names
from netspec.ir.meaning import meanings
from netspec.passes.logits import expose_logits
from tests.support import net


def layers_of(graph):
    return "; ".join(str(node.layer) for node in graph.nodes[1:])


def exposed(graph):
    return expose_logits(graph, [output.name for output in graph.outputs])


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("dense(3, act=softmax)", "dense(3)"),
        ("dense(3, act=relu); softmax", "dense(3, act=relu); linear"),
        ("batchnorm(act=sigmoid); reshape((2, 2)); flatten", "batchnorm; reshape(2x2); flatten"),
        ("dropout(0.1); softmax; dropout(0.5)", "dropout(0.1); linear; linear"),
        ("dense(3, activity_l1=1); softmax", "dense(3, activity_l1=1); linear"),
        ("a: input(4); b: dense(4, act=sigmoid); output; from a; reuse(b); output", None),
    ],
)
def test_logits_are_exposed(body, left):
    graph = net(body if left is None else f"input(4); {body}")
    result = exposed(graph)
    assert layers_of(result) == (left or "dense(4); dense(4)")
    assert {meanings(result)[output.node].kind for output in graph.outputs} == {"logits"}
    assert (result.outputs, keras_names(result)) == (graph.outputs, keras_names(graph))


@pytest.mark.parametrize(
    "body",
    [
        "dense(3, act=softmax, activity_l2=0.1)",
        "a: dense(4, act=sigmoid); reuse(a)",
        "softmax; output; dense(2); output",
        "a: softmax; flatten; output; from a; dense(2); output",
        "softmax; output; dropout(0.1); output",
        "reshape((2, 2)); softmax; global_avgpool",
        "reshape((2, 2)); softmax; flatten",
        "reshape((2, 2, 1)); sigmoid; random_flip",
        "tanh",
    ],
)
def test_an_activation_that_something_needs_stays(body):
    graph = net(f"input(4); {body}")
    assert exposed(graph).nodes == graph.nodes


def test_only_the_named_outputs_change():
    graph = net("x: input(4); softmax; a: output; from x; sigmoid; b: output")
    assert layers_of(expose_logits(graph, ["b"])) == "softmax; linear"
