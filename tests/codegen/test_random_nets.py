import pytest
from hypothesis import given, settings

import netspec
from tests.codegen.agreement import (
    assert_same_figures,
    assert_same_values,
    assert_trains,
    random_model,
)
from tests.strategies import KINDS, one_layer, specs

pytestmark = pytest.mark.filterwarnings("ignore:You are using a softmax over axis")

MANY_ARGUMENTS = ("conv", "depthwise", "deconv", "filter", "maxpool", "avgpool", "upsample")


def assert_agrees(text):
    graph = netspec.loads(text)
    model = random_model(graph)
    assert_same_figures(graph, model)
    assert_same_values(graph, model)
    return graph, model


@pytest.mark.parametrize("kind", KINDS)
def test_each_layer_computes_its_definition(kind):
    @settings(max_examples=25 if kind in MANY_ARGUMENTS else 6)
    @given(one_layer(kind))
    def check(text):
        assert_agrees(text)

    check()


@settings(max_examples=50)
@given(specs())
def test_random_nets_agree_with_keras_and_train(text):
    assert_trains(*assert_agrees(text))


@pytest.mark.slow
@settings(max_examples=1500)
@given(specs())
def test_many_random_nets_agree_with_keras_and_train(text):
    assert_trains(*assert_agrees(text))
