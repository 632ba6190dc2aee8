import inspect
import sys

import keras
import pytest

import netspec
from netspec.training.model import build_model, execute
from tests.support import net


def test_an_executed_module_has_its_source_for_tracebacks():
    source = netspec.build("lenet5")
    module = execute(source)
    assert inspect.getsource(module.RBF.call) in source


def test_a_net_deeper_than_pythons_recursion_limit_builds_and_clones():
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    try:
        model = build_model(net("input(2); repeat 1100 { tanh }"))
        assert len(keras.Model.from_config(model.get_config()).layers) == 1101
    finally:
        sys.setrecursionlimit(limit)


def test_keras_set_to_channels_first_is_an_error(monkeypatch):
    monkeypatch.setattr(keras.config, "image_data_format", lambda: "channels_first")
    with pytest.raises(netspec.NetspecError, match="channels_last"):
        build_model(net("input(4x4x4); maxpool(2)"))
