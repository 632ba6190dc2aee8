"""Without an extra, a command says how to install it."""

import shlex
import sys

import pytest

ONNX = ["onnx>=1.18", "onnxruntime>=1.22", "protobuf"]
LITERT = ["ai-edge-litert>=2", "flatbuffers"]
ZOO = ["timm>=1", "torch>=2.9", "torchvision"]


@pytest.mark.parametrize(
    ("arguments", "missing", "extra", "packages"),
    [
        ("analyze model.onnx", "onnx", "onnx", ONNX),
        ("export lenet5 -o a.onnx", "onnxruntime", "onnx", ONNX),
        ("analyze model.tflite", "ai_edge_litert", "litert", LITERT),
        ("export lenet5 -o a.tflite", "ai_edge_litert", "litert", LITERT),
        ("export lenet5 -o a.safetensors", "torch", "torch", ["torch>=2.9"]),
        ("analyze timm:resnet18", "timm", "zoo", ZOO),
        ("import torchvision:resnet18", "torchvision", "zoo", ZOO),
        ("search tiny_search --trials 1", "optuna", "search", ["optuna>=5", "sqlalchemy"]),
        ("lsp --stdio", "pygls", "lsp", ["lsprotocol", "pygls>=2"]),
    ],
)
def test_a_missing_extra_has_an_install_line_that_needs_no_clone(
    cli, tmp_path, monkeypatch, arguments, missing, extra, packages
):
    monkeypatch.chdir(tmp_path)
    models = {tmp_path / "model.onnx", tmp_path / "model.tflite"}
    for model in models:
        model.touch()
    monkeypatch.setitem(sys.modules, missing, None)
    status, stdout, stderr = cli(*arguments.split())
    assert (status, stdout) == (1, "")
    assert f"needs {missing}" in stderr
    assert shlex.split(stderr.partition(f"`{extra}`: ")[2]) == ["pip", "install", *packages]
    assert set(tmp_path.iterdir()) == models


def test_a_file_that_imports_a_missing_pytorch_gets_its_install_line(cli, tmp_path, monkeypatch):
    (tmp_path / "m.py").write_text("import torch")
    monkeypatch.setitem(sys.modules, "torch", None)
    stderr = cli("analyze", f"{tmp_path}/m.py:make").stderr
    assert "m.py:1 raised ModuleNotFoundError" in stderr
    assert 'pip install "torch>=2.9"' in stderr
