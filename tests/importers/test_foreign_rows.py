"""What the language cannot say is counted all the same, and never built."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import netspec
from netspec import ModelError
from netspec.cli import main
from tests.importers.converting import assert_close, imported_model, outputs_of, statements
from tests.importers.onnx_models import channels_last, check_against_runtime, write_onnx

CONV = "a = Conv<pads=[1,1,1,1]>(x, w); r = Relu(a);"
PARAMS, MACS = 4 * 3 * 3 * 3, 4 * 3 * 3 * 3 * 16


@pytest.fixture
def detector(tmp_path):
    body = f"""{CONV} b = Transpose<perm=[0,2,3,1]>(r); c = Reshape(b, s); d = Sin(c);
        e = Sin(d); f = Sin(e); y = Mul(f, anchors)"""
    constants = {"w": (4, 3, 3, 3), "s": [1, 16, 4], "anchors": (1, 16, 4)}
    return write_onnx(tmp_path / "d.onnx", "1,3,4,4", body, **constants)


@pytest.fixture
def custom(tmp_path):
    body = f"{CONV} b = my.Magic(r, m); y = Conv(b, v)"
    constants = {"w": (4, 3, 3, 3), "m": (5, 2), "v": (2, 4, 1, 1)}
    return write_onnx(tmp_path / "c.onnx", "1,3,4,4", body, **constants)


def test_a_weightless_tail_leaves_the_totals_exact(detector):
    analysis = netspec.analyze(detector)
    assert analysis.totals[:2] == (PARAMS, 16 * 4)
    assert analysis.totals.macs == MACS
    assert analysis.at_least == ()
    assert analysis.by_name["d"].node.layer.op == "Sin"
    assert analysis.by_name["d"].neurons == 64
    assert "at least" not in netspec.table(analysis)


@pytest.mark.parametrize(
    ("shape", "body", "constants", "params", "macs"),
    [
        ("2,5,3", "t = Transpose<perm=[0,2,1]>(x); y = MatMul(x, t)", {}, 0, 5 * 5 * 3),
        ("2,5,3", 'y = Einsum<equation="bik,bjk->bij">(x, x)', {}, 0, 5 * 5 * 3),
        (
            "2,5,3",
            "t = Transpose<perm=[1,0,2]>(x); y = LSTM<hidden_size=4>(t, w, r, b)",
            {"w": (1, 16, 3), "r": (1, 16, 4), "b": (1, 32)},
            48 + 64 + 32,
            5 * (48 + 64),
        ),
        (
            "2,6,3",
            "f = Reshape(x, s); m = MatMul(f, w); n = Add(m,b); g = Reshape(n,t); y = MatMul(g,v)",
            {"s": [4, 3, 3], "t": [2, 6, 7], "w": (3, 7), "b": (7,), "v": (7, 2)},
            21 + 7 + 14,
            6 * (21 + 14),
        ),
        (
            "1,3,4,4",
            "a = Conv(x, w); e = Sin(a); m = Sum(e, a); s = ReduceL2<axes=[1]>(m); y = Conv(s, v)",
            {"w": (4, 3, 1, 1), "v": (2, 1, 3, 3)},
            12 + 18,
            12 * 16 + 18 * 4,
        ),
        (
            "1,3,4,4",
            "q = QuantizeLinear(x, s, z); y = QLinearConv(q, s, z, w, s, z, s, z)",
            {"s": 0.1, "z": np.uint8(0), "w": np.ones((5, 3, 3, 3), np.uint8)},
            135,
            135 * 4,
        ),
    ],
)
def test_products_are_counted(tmp_path, shape, body, constants, params, macs):
    analysis = netspec.analyze(write_onnx(tmp_path / "m.onnx", shape, body, **constants))
    assert analysis.foreign
    assert (analysis.totals.params, analysis.totals.macs, analysis.at_least) == (params, macs, ())


def test_an_unknown_operator_makes_the_totals_lower_bounds(custom):
    analysis = netspec.analyze(custom)
    assert (analysis.totals.params, analysis.totals.macs) == (PARAMS + 10 + 8, MACS)
    assert analysis.unknown == {"b": ("shape", "MACs"), "y": ("shape", "MACs")}
    assert "at least 1,728 MACs" in repr(analysis)
    text = " ".join(netspec.table(analysis, explain=True, batch=1).split())
    assert "at least 3,456 FLOPs" in text
    assert "the shape and MACs of `b` (Magic) and `y` (Conv)" in text
    data = json.loads(netspec.table(analysis, "json"))
    assert "macs" in data["at_least"]
    assert "params" not in data["at_least"]
    assert data["layers"][2]["shape"] is None
    assert data["layers"][2]["foreign"] == {"op": "Magic", "reason": "netspec has no such layer"}
    assert "foreign" in netspec.table(analysis, dtype="int8", batch=1).partition("No ram")[2]


def test_every_view_takes_foreign_rows(custom, detector, tmp_path):
    for style in ("graph", "maps"):
        assert "at least 1,728 MACs" in netspec.draw(custom, style=style).svg
        assert "Sin" in netspec.draw(detector, style=style).svg
    netspec.draw(custom, tmp_path / "c.dot")
    netspec.report(custom, tmp_path / "c.html")
    assert "at least 1,728" in (tmp_path / "c.html").read_text()
    assert "lower bounds" in netspec.table(netspec.diff(detector, custom))
    assert netspec.diff(custom, custom).same


def test_nothing_is_built_from_foreign_rows(detector, tmp_path):
    graph = netspec.load_model(detector, foreign=True)
    for refuse in (netspec.load, netspec.build, lambda net: netspec.run(net, np.ones((4, 4, 3)))):
        for net in (detector, graph):
            with pytest.raises(ModelError, match="cannot import"):
                refuse(net)
    with pytest.raises(ModelError, match="cannot import"):
        netspec.export(graph, tmp_path / "out.onnx")


def test_the_error_groups_its_causes_and_offers_a_cut(detector):
    with pytest.raises(ModelError) as caught:
        netspec.import_model(detector)
    (error,) = caught.value.diagnostics
    assert error.notes[0] == "`d` and 2 more (Sin): netspec has no such layer"
    assert len(error.notes) <= 2
    assert error.help.endswith("--until r")


def test_a_cut_gives_the_results_of_those_nodes(detector, tmp_path):
    _, model = imported_model(detector, until=["a", "r"])
    whole = write_onnx(tmp_path / "w.onnx", "1,3,4,4", CONV[:-1], outputs="a r", w=(4, 3, 3, 3))
    x = np.random.default_rng(0).normal(size=(1, 3, 4, 4)).astype("f4")
    expected = onnxruntime.InferenceSession(whole).run(None, {"x": x})
    assert_close(outputs_of(model, [channels_last(x)]), [*map(channels_last, expected)])
    with pytest.raises(ModelError, match="cannot import 1 node"):
        netspec.import_model(detector, until="d")
    with pytest.raises(ModelError, match="--until head names no node"):
        netspec.import_model(detector, until="head")


def test_the_option_takes_several_nodes(detector, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["import", str(detector), "--until", "a", "r"])
    assert [each.name for each in netspec.loads(capsys.readouterr().out).outputs] == ["a", "r"]


def test_a_model_that_cannot_run_is_still_an_error(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", "1,3,2,2", "y = Conv(x, w)", w=(4, 3, 3, 3))
    with pytest.raises(ModelError, match="Conv"):
        netspec.analyze(path)


NORM = """m = ReduceMean<axes=[{0}]>(a); c = Sub(a, m); p = Pow(c, two);
    v = ReduceMean<axes=[{0}]>(p);
    e = Add(v, eps); d = Sqrt(e); n = Div(c, d); g = Mul(gamma, n); y = Add(g, beta)"""
GELU = """p = Mul(x, x); q = Mul(x, p); c = Mul(k, q); s = Add(x, c); u = Mul(root, s); t = Tanh(u);
    o = Add(one, t); g = Mul(x, o); y = Mul(half, g)"""
NUMBERS = {"root": 0.7978845608, "one": 1.0, "half": 0.5}


@pytest.mark.parametrize(
    ("shape", "body", "constants", "expected"),
    [
        (
            "1,2,4,5",
            """a = Conv(x, w); b = Transpose<perm=[0,3,2,1]>(a); c = Softmax<axis=3>(b);
            y = Transpose<perm=[0,3,2,1]>(c)""",
            {"w": (3, 2, 1, 1)},
            ["conv(3, 1x1, bias=false, act=softmax)"],
        ),
        (
            "1,3,4,4",
            "r = Range(start, stop, step); c = Cos(r); k = Reshape(c, s); y = Mul(x, k)",
            {"start": 0.0, "stop": 3.0, "step": 1.0, "s": [1, 3, 1, 1]},
            ["rescale"],
        ),
        (
            "1,6",
            "a = Relu(x);" + NORM.format(-1),
            {"two": 2.0, "eps": 0.01, "gamma": (6,), "beta": (6,)},
            ["relu", "layernorm(epsilon=0.01)"],
        ),
        (
            "1,6,2,3",
            "a = Relu(x);" + NORM.format(1),
            {"two": 2.0, "eps": 0.01, "gamma": (6, 1, 1), "beta": (6, 1, 1)},
            ["relu", "layernorm(epsilon=0.01)"],
        ),
        ("1,6", GELU, {"k": 0.044715, **NUMBERS}, ["gelu_tanh"]),
    ],
)
def test_idioms_become_layers(tmp_path, shape, body, constants, expected):
    graph = check_against_runtime(write_onnx(tmp_path / "m.onnx", shape, body, 12, **constants))
    found = statements(graph)[1:]
    assert [a[: len(b)] for a, b in zip(found, expected, strict=True)] == expected


def test_other_coefficients_make_no_gelu(tmp_path):
    path = write_onnx(tmp_path / "m.onnx", "1,6", GELU, k=0.05, **NUMBERS)
    assert "gelu_tanh" not in statements(check_against_runtime(path))


@pytest.mark.parametrize(("classes", "block"), [(False, "stage_unit"), (True, "Twice")])
def test_blocks_are_named_after_modules(tmp_path, classes, block):
    body = "a = Conv(x, w); b = Conv(a, v); p = Softmax<axis=1>(b); c = Conv(p, u); y = Conv(c, t)"
    kernels = dict.fromkeys("wvut", (3, 3, 1, 1)) | dict.fromkeys("vt", (3, 3, 2, 2))
    path = write_onnx(tmp_path / "m.onnx", "1,3,8,8", body, **kernels)
    model = onnx.load(path)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    for index, node in enumerate(convolutions):
        unit, part = divmod(index, 2)
        node.name = f"/stage.{unit}/conv{part}/Conv"
        if classes:
            notes = {
                "name_scopes": ["", f"stage.{unit}", f"stage.{unit}.conv{part}", "conv2d"],
                "class_hierarchy": ["my.Net", "my.Twice", "torch.nn.Conv2d", "aten.conv2d"],
            }
            for key, value in notes.items():
                node.metadata_props.add(key=f"pkg.torch.onnx.{key}", value=repr(value))
    onnx.save(model, path)
    assert f"block {block}" in netspec.import_model(path)
