"""Attention in other tools' ONNX files, against onnxruntime."""

import pytest

import netspec
from tests.importers.onnx_models import check_against_runtime, write_onnx


def test_heads_and_a_class_token_are_spelled_out(tmp_path):
    body = """c = Conv(x, w); r = Reshape(c, row); t = Transpose<perm=[0,2,1]>(r);
        j = Concat<axis=1>(token, t); p = Add(j, places); m = MatMul(p, qkv); b = Add(m, bias);
        h = Reshape(b, heads); s = Transpose<perm=[2,0,3,1,4]>(h); q = Gather(s, zero);
        k = Gather(s, one); v = Gather(s, two); u = Transpose<perm=[0,1,3,2]>(k);
        a = MatMul(q, u); d = Div(a, root); e = Softmax<axis=-1>(d); o = MatMul(e, v);
        y = Gather<axis=2>(o, zero)"""
    constants = {"w": (4, 3, 1, 1), "token": (1, 1, 4), "places": (1, 7, 4), "qkv": (4, 12)}
    constants |= {"bias": (12,), "row": [1, 4, 6], "heads": [1, 7, 3, 2, 2], "root": 9.0}
    path = write_onnx(tmp_path / "m.onnx", "1,3,2,3", body, zero=0, one=1, two=2, **constants)
    totals = netspec.analyze(check_against_runtime(path, move_output=lambda y: y)).totals
    assert totals.params == 12 + 4 + 28 + 48 + 12
    assert totals.macs == 6 * 12 + 7 * 48 + 2 * (2 * 7 * 7 * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vit_tiny_patch16_224", {"depth": 2}),
        ("swin_tiny_patch4_window7_224", {"depths": (2, 1), "num_heads": (3, 6), "window_size": 4}),
    ],
)
def test_transformers_that_pytorch_exports(name, options, tmp_path):
    timm = pytest.importorskip("timm")
    from tests.importers.torch_models import counts, examples, shake, torch

    model, x = timm.create_model(name, img_size=32, **options), examples("32x32x3")
    shake(model, x)
    torch.onnx.export(model, (x[:1],), tmp_path / "m.onnx", opset_version=17, dynamo=False)
    graph = check_against_runtime(tmp_path / "m.onnx")
    assert netspec.analyze(graph).totals.macs == counts(model, x)[1]
