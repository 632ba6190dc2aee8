"""A net whose block calls are replayed is the net that running them gives."""

import pytest

from netspec import SpecError, catalogue
from netspec.elaborate import Template

BLOCKS = """
block wide(n) { dense(n) }
block joined(other) { add(other) }
block marked() { dense(2); output }
block checked() { inner: dense(2); expect inner: params <= 99 }
block twice() { once: dense(here.channels); reuse(once) }
block aside() { start: here; relu; from start }
block merged() { start: here; relu; sum: add(start) }
block fresh() { input(3) }
"""


def facts(graph):
    nodes = [(n.name, n.layer, n.inputs, n.shape, n.shares, n.span) for n in graph.nodes]
    return nodes, graph.outputs, graph.expectations, graph.recipe


def outcome(make, settings):
    try:
        return facts(make(settings))
    except SpecError as error:
        return error.diagnostics[0][:2]


@pytest.mark.parametrize("name", catalogue.shipped())
def test_a_shipped_spec(name):
    path = catalogue.shipped()[name]
    template = Template(path.read_text(encoding="utf-8"), str(path))
    assert facts(template.attempt({})) == facts(template.attempt({})) == facts(template.graph({}))


@pytest.mark.parametrize(
    "body",
    [
        "wide(x); wide(x); wide(x)",
        "a: relu; b: tanh; joined(a); joined(b)",
        "marked; marked; marked",
        "checked; checked; checked",
        "twice; twice",
        "aside; aside",
        "a: relu; merged; merged; reuse(here, a)",
        "a: fresh; fresh; fresh; concat(a)",
        "wide(x); a: wide(x); reuse(a)",
    ],
)
def test_calls_that_do_more_than_make_layers(body):
    template = Template(f"{BLOCKS}\nnet A(x=1) {{ input(2); {body} }}")
    for x in ("1", "1", "true", "2", "1.0"):
        assert outcome(template.attempt, {"x": x}) == outcome(template.graph, {"x": x})


def test_the_next_setting_runs_no_body_again():
    template = Template(catalogue.shipped()["resnet"].read_text(encoding="utf-8"))
    template.attempt({})
    units = [n for n in template.attempt({"classes": "10"}).nodes if n.name.startswith("unit")]
    assert {node.frame for node in units} == {None}
