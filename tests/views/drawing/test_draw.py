"""What a picture shows, and `netspec draw`."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pygraphviz
import pypdf
import pytest
import typst
from PIL import Image

import netspec
from netspec.views.drawing.captions import rounded
from tests.support import net, spec_of
from tests.views.drawing.geometry import SVG, Geometry

AWKWARD = """<b>&amp; "it's" \\N ]]>"""


def seen(spec, **options):
    return Geometry(netspec.draw(spec, **options).svg)


def counts(spec, **options):
    return [word for word in seen(spec, **options).words if word[0] == "×" and word != "×"]


def bodies(geometry):
    return {body.name.partition(":")[0]: body for body in geometry.bodies if body.name}


def test_lenet5_has_its_shapes_on_the_edges_and_a_colour_for_each_kind():
    picture = seen("lenet5")
    shapes = ["32×32×1", "28×28×6", "14×14×6", "10×10×16", "5×5×16", "1×1×120", "120", "84", "10"]
    assert [word for word in picture.words[2:] if word[0].isdigit()] == shapes
    assert "C1: conv 5×5, 6" in picture.words
    fills = {
        name: body.owner.find(f"{SVG}rect").get("fill") for name, body in bodies(picture).items()
    }
    assert fills["C1"] == fills["C3"]
    assert len({fills[name] for name in ("input1", "C1", "S2", "flatten1", "F6")}) == 5


def test_branches_stand_side_by_side():
    boxes = bodies(seen("filters"))
    assert boxes["blur"].right < boxes["edges"].left < boxes["vertical_edges"].left
    assert boxes["blur"].top == boxes["edges"].top


@pytest.mark.parametrize("style", ["graph", "maps"])
def test_resnet152_shows_each_stage_once_after_its_first_unit(style):
    # The paper's stages have 3, 8, 36 and 3 units, and the first of each has a projection.
    assert counts(netspec.load("resnet", depth=152), style=style) == ["×2", "×7", "×35", "×2"]


def test_resnet152_is_one_page_that_can_be_read(tmp_path):
    netspec.draw(netspec.load("resnet", depth=152), tmp_path / "r.pdf")
    (page,) = pypdf.PdfReader(tmp_path / "r.pdf").pages
    scale_on_a4 = min(842 / page.mediabox.width, 595 / page.mediabox.height)
    assert 9 * scale_on_a4 > 5.5
    assert "×35" in page.extract_text()


def test_depth_folds_blocks():
    at = {depth: set(bodies(seen("resnet_cifar", depth=depth))) for depth in (1, 2, 3)}
    assert {"stem", "basic1"} <= at[1]
    assert {"stem.conv1", "basic1.conv_bn1"} <= at[2] - at[1]
    assert "basic1.conv_bn1.conv1" in at[3] - at[2]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("repeat 5000 { conv(4, 1) }", ["×5,000"]),
        ("conv(4, 1); relu; conv(4, 1); relu; conv(4, 1); relu", ["×3"]),
        ("repeat 3 { repeat 2 { conv(4, 1) }; lrn }", ["×3", "×2"]),
        ("add { repeat 8 { branch { conv(4, 1) } } }", ["×8 side by side"]),
        ("add { repeat 2 { branch { conv(4, 1) } } }", []),
        ("conv(4, 1); conv(4, 1, bias=false); conv(4, 1)", []),
        ("first: conv(4, 1); second: conv(4, 1)", []),
        # Equal layers, but wired in another way, or with a result that is read elsewhere.
        ("x: here; repeat 3 { conv(4, 1); add(x) }", []),
        ("repeat 3 { tap: conv(4, 1) }; mul(tap[0])", ["×2"]),
        ("repeat 3 { conv(4, 1); output }", []),
    ],
)
def test_only_equal_repeats_are_drawn_once(body, expected):
    assert counts(net(f"input(8x8x4)\n{body}")) == expected


def test_a_repeat_that_changes_the_size_says_so_and_is_drawn_out_as_maps():
    graph = net("input(32x32x1); repeat 3 { conv(4, 3, pad=same); maxpool(2) }")
    assert "(32…8)×(32…8)×4" in seen(graph).words
    assert {"16×16×4", "8×8×4", "4×4×4"} <= set(seen(graph, style="maps").words)


def test_shared_weights_are_named():
    graph = net("input(8x8x4); first: conv(4, 1); relu; reuse(first)")
    assert any("shares first" in word for word in seen(graph).words)


def test_maps_are_sized_and_counted_by_their_shapes():
    piles = bodies(seen("lenet5", style="maps"))
    faces = [
        piles[n].owner.findall(f"{SVG}g/{SVG}polygon") for n in ("input1", "C1", "S2", "C3", "S4")
    ]
    assert [len(maps) for maps in faces] == [1, 6, 6, 16, 16]
    xs = [[float(pair.split(",")[0]) for pair in maps[0].get("points").split()] for maps in faces]
    sides = [max(x) - min(x) for x in xs]
    assert sides == sorted(set(sides), reverse=True)


def test_alexnet_has_two_towers_as_maps():
    piles = bodies(seen("alexnet", style="maps"))
    for layer in ("lower{}.conv1", "lower{}.pool2", "upper{}.conv3", "upper{}.pool5"):
        upper, lower = piles[layer.format(1)], piles[layer.format(2)]
        assert upper.left == pytest.approx(lower.left, abs=0.5)
        assert upper.bottom < lower.top
    assert piles["fc6"].left > piles["upper1.pool5"].right


@pytest.mark.parametrize(
    ("number", "text"), [(0, "0"), (156, "156"), (999_800, "1M"), (25_557_032, "25.6M")]
)
def test_rounded(number, text):
    assert rounded(number) == text


def test_dot_holds_the_same_net(cli, tmp_path):
    assert cli("draw", "resnet_cifar", "-o", tmp_path / "r.dot", "--depth", 2).status == 0
    dot = pygraphviz.AGraph(tmp_path / "r.dot")
    assert [cluster.graph_attr["label"] for cluster in dot.subgraphs()].count("basic1–3 ×3") == 1
    assert [dot.in_degree(n) for n in dot if n.attr["label"] == "add"] == [2] * 5
    assert [n.attr["label"] for n in dot if not dot.out_degree(n)] == ["output"]
    assert {edge.attr["label"].strip() for edge in dot.edges()} >= {"32×32×3", "8×8×64", "10"}


@pytest.mark.parametrize("suffix", ["svg", "pdf", "dot"])
def test_names_stay_text(tmp_path, suffix):
    plain = net("input(4)")
    node = plain.nodes[0]._replace(name=AWKWARD)
    output = plain.outputs[0]._replace(node=AWKWARD)
    graph = netspec.Graph(name=AWKWARD + "\x07", nodes=(node,), outputs=(output,))
    path = tmp_path / f"picture.{suffix}"
    netspec.draw(graph, path)
    if suffix == "pdf":
        assert AWKWARD in pypdf.PdfReader(path).pages[0].extract_text()
        return
    svg = path.read_bytes() if suffix == "svg" else pygraphviz.AGraph(path).draw(None, "svg", "dot")
    assert f"{AWKWARD}\\x07" in [t.text for t in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@pytest.fixture
def no_fonts(monkeypatch):
    fonts = typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda: fonts(include_system_fonts=False))


def test_png_has_text_where_no_font_is_installed(no_fonts, tmp_path):
    netspec.draw("lenet5", tmp_path / "l.PNG")
    image = Image.open(tmp_path / "l.PNG").convert("L")
    picture = seen("lenet5")
    scale = image.width / picture.page.right
    assert scale == pytest.approx(3, abs=0.01)
    for text in picture.texts:
        assert image.crop([round(scale * edge) for edge in text[:4]]).getextrema()[0] < 120


def test_a_script_that_no_font_has_is_refused(no_fonts, tmp_path):
    with pytest.raises(netspec.NetspecError, match="no installed font has `卷`"):
        netspec.draw(net("卷: input(4)"), tmp_path / "x.pdf")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("for n in range(2100) { conv(n + 1, 1) }", "2,102 boxes"),
        ("x: here; repeat 100 { conv(4, 1); add(x) }", "a shortcut passes"),
    ],
)
def test_a_depth_too_large_to_read_is_refused_but_its_dot_is_not(tmp_path, body, cause):
    graph = net(f"input(8x8x4)\n{body}")
    with pytest.raises(netspec.NetspecError, match=cause):
        netspec.draw(graph, tmp_path / "x.svg", depth=1)
    netspec.draw(graph, tmp_path / "x.dot")
    assert os.listdir(tmp_path) == ["x.dot"]


LONG = {
    "a chain": "for n in range(2100) { conv(n + 1, 1) }",
    "units": "for n in range(200) { residual { conv(n + 1, 1); conv(4, 1) }; relu }",
    "long shortcuts": "x: here; repeat 100 { conv(4, 1); add(x) }",
    "branches": "concat { for n in range(600) { branch { conv(n + 1, 1) } } }",
    "a late input, two outputs": """for n in range(300) { conv(n + 1, 1) }; a: relu; output
        input(8x8x1); for n in range(300) { conv(n + 1, 1) }; add(a); output""",
}


@pytest.mark.parametrize("style", ["graph", "maps"])
@pytest.mark.parametrize("case", LONG)
def test_by_default_a_long_net_is_drawn_in_runs(case, style):
    graph = net(f"input(8x8x4)\n{LONG[case]}")
    svg = netspec.draw(graph, style=style).svg
    boxes = [each for each in ElementTree.fromstring(svg).iter() if each.get("data-start")]
    spans = sorted((int(box.get("data-start")), int(box.get("data-stop"))) for box in boxes)
    assert [n for span in spans for n in range(*span)] == list(range(len(graph.nodes)))
    assert len(boxes) <= 30
    assert Geometry(svg).faults() == []


def test_a_run_says_what_it_holds():
    svg = netspec.draw(net("input(1x1x1); for n in range(599) { conv(1, 1, l2=n + 1) }")).svg
    # 600 layers make runs of 25, and each of these layers has a weight and a bias.
    assert ">25 layers<" in svg
    assert ">conv25–49 · 50 params<" in svg


def test_a_notebook_says_why_there_is_no_picture():
    graph = net("input(1); for n in range(1100) { dense(n + 1); output }")
    assert "the picture would have" in graph._repr_svg_()


def test_deep_calls_are_folded():
    text = "block b(n) { conv(n + 1, 1); if n > 0 { b(n - 1) } }\n" + spec_of(
        "input(2x2x1); b(190)"
    )
    assert len(seen(netspec.loads(text), depth=500).frames) == 23


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["-o", "x.jpg"], ".svg, .png, .pdf or .dot"), (["-o", "x.dot", "--style", "maps"], "DOT")],
)
def test_wrong_usage(cli, options, cause):
    status, _, stderr = cli("draw", "lenet5", *options)
    assert status == 2
    assert cause in stderr


@pytest.mark.parametrize("command", ["draw", "report"])
@pytest.mark.parametrize("target", ["main.svg", "used.svg"])
def test_an_input_is_not_overwritten(cli, tmp_path, command, target):
    texts = {"main.svg": 'use "used.svg"\n' + spec_of("input(side)"), "used.svg": "let side = 4\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    status, _, stderr = cli(command, tmp_path / "main.svg", "-o", tmp_path / target)
    assert (status, "would be overwritten" in stderr) == (1, True)
    assert (tmp_path / target).read_text() == texts[target]


@pytest.mark.parametrize(("command", "file"), [("draw", "out.svg"), ("report", "out.html")])
def test_a_failed_expectation_fails_the_command_once_the_file_is_written(
    cli, tmp_path, command, file
):
    (tmp_path / "a.net").write_text(spec_of("input(4); dense(2); expect params == 9"))
    status, _, stderr = cli(command, tmp_path / "a.net", "-o", tmp_path / file)
    assert (status, "params is 10" in stderr) == (1, True)
    assert "dense 2" in (tmp_path / file).read_text(encoding="utf-8")


@pytest.mark.parametrize(("command", "file"), [("draw", "out.svg"), ("report", "out.html")])
def test_a_model_file(cli, tmp_path, command, file):
    import onnx
    import onnx.parser

    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        pool (float[N, 3, H, W] x) => (float[N, 3, A, B] y) {
            y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    finished = cli(command, tmp_path / "m.onnx", "--input", "8x6x3", "-o", tmp_path / file)
    assert finished.status == 0, finished.stderr
    assert "4×3×3" in (tmp_path / file).read_text(encoding="utf-8")


def test_drawing_needs_no_numpy_and_no_program(tmp_path):
    script = """if True:
        import sys, netspec
        for suffix in ("svg", "png", "pdf", "dot"):
            netspec.draw("lenet5", f"lenet5.{suffix}")
        assert not {"numpy", "keras", "tensorflow"} & set(sys.modules)"""
    environment = os.environ | {"PATH": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert len(os.listdir(tmp_path)) == 4
