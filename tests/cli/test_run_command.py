import json
import random
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import netspec
from netspec.data.single import SAMPLES, read_matrix
from netspec.inference.forward import has_random_weights
from netspec.training.weights import save_weights
from netspec.views.feature_sheet import tiles_of
from netspec.views.text.forward_text import forward_json, forward_text
from tests.support import net

SLIDES_RESULT = [[0, -2, -1], [2, 2, 4], [-1, 0, 0]]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_worked_example(cli):
    assert cli("run", "conv_example", "matrix.txt") == (
        0,
        " 0  -2  -1\n 2   2   4\n-1   0   0\n",
        "",
    )
    printed = json.loads(cli("run", "conv_example", "matrix.txt", "--format", "json").stdout)
    assert printed["outputs"] == [[[[value] for value in row] for row in SLIDES_RESULT]]


def test_the_signal_fades(cli):
    expected = np.convolve(np.loadtxt(SAMPLES / "signal.txt"), [1, 0.5, 0.25])[:8]
    assert list(map(float, cli("run", "signal", "signal.txt").stdout.split())) == list(expected)


def test_a_file_comes_before_a_sample_and_set_applies(cli, tmp_path):
    (tmp_path / "signal.txt").write_text("4, 0, 0")
    assert cli("run", "signal", "signal.txt", "--set", "length=3").stdout == "4  2  1\n"


@pytest.mark.parametrize("shape", [(5, 5), (5, 5, 1), (1, 5, 5, 1)])
def test_npy(shape):
    np.save("m.npy", np.loadtxt(SAMPLES / "matrix.txt", int).reshape(shape))
    assert netspec.run("conv_example", "m.npy").outputs[0][..., 0].tolist() == SLIDES_RESULT


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1\t-2.5\r\n\r\n3\t4\r\n",
        "My matrix\n1;−2,5\n3;4",
        "1 -2,5\n3 4",
        "[[ 1.  -2.5]\n [ 3.   4. ]]",
        "# 2 rows\n[1, -2.5],  # the first\n[3, 4],",
    ],
)
def test_a_matrix_as_people_write_it(tmp_path, text):
    (tmp_path / "m.txt").write_bytes(text.encode())
    assert read_matrix(tmp_path / "m.txt").tolist() == [[1, -2.5], [3, 4]]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("1 2\n3 4", [], "m.txt holds 2x2 values, but the net's input `input1` takes 5x5x1"),
        ("1 2\n3", [], "m.txt:2: this row has 1 value, but the others have 2"),
        ("1 2\n3 x", [], "m.txt:2: 'x' is not a finite number, in column 2"),
        ("", [], "m.txt has no rows of numbers"),
        ("", ["m.txt"], "takes `input1` (5x5x1), but is given 2 inputs"),
        ("", ["--layer", "filtr1"], "did you mean `filter1`?"),
        ("", ["-o", "maps.doc"], "must end with .png"),
    ],
)
def test_bad_input(cli, tmp_path, text, arguments, message):
    (tmp_path / "m.txt").write_text(text)
    status, stdout, stderr = cli("run", "conv_example", "m.txt", *arguments)
    assert (status, stdout) == (1, "")
    assert message in stderr


def test_filters_on_the_photograph(cli):
    result = netspec.run("filters", "photo.png", sheet="maps.png")
    tiles = tiles_of(result)
    assert [tile.caption for tile in tiles] == ["input1", "blur", "edges", "vertical_edges"]
    photo = np.asarray(Image.open(SAMPLES / "photo.png")) / 255
    blurred = (photo[99:102, 99:102] * np.outer([1, 2, 1], [1, 2, 1])).sum() / 16
    assert tiles[1].values[100, 100] == pytest.approx(blurred, abs=1e-5)
    with Image.open("maps.png") as sheet:
        assert sheet.width > 4 * 256
    assert "too many values to print: -o FILE draws them" in forward_text(result)
    assert "print: --format json" in cli("run", "filters", "photo.png", "-o", "maps.png").stdout
    assert "would be overwritten" in cli("run", "filters", "maps.png", "-o", "maps.png").stderr


@pytest.mark.parametrize("shape", [(4,), (4, 2), (1, 1, 3), (2, 3, 2), (2, 2, 2, 2)])
def test_every_rank_is_printed_and_drawn(shape):
    values = np.arange(np.prod(shape)).reshape(shape) + 100
    result = netspec.run(net(f"input({shape}); relu"), values, sheet="maps.svg")
    printed = [int(word) for word in forward_text(result).split() if word.isdigit()]
    assert sorted(number for number in printed if number >= 100) == values.ravel().tolist()
    assert ElementTree.parse("maps.svg").getroot().tag.endswith("svg")


def test_random_weights_are_seeded_and_declared(cli):
    state = random.getstate()
    first, second = (cli("run", "lenet5", "photo.png", "--layer", "S4") for _ in range(2))
    assert first == second
    assert first.stdout.startswith("S4: 5x5x16\n")
    assert "the weights are random" in first.stderr
    assert random.getstate() == state


@pytest.mark.parametrize(
    ("layer", "is_random"),
    [("dense(2, frozen=true)", True), ("rbf(10)", True), ("rbf(10, centers=digits)", False)],
)
def test_frozen_weights_may_be_random_too(layer, is_random):
    assert has_random_weights(net(f"input(84); {layer}")) == is_random


def test_weights_and_the_likeliest_classes(tmp_path):
    graph = net("input(2); scores: dense(3, bias=false, act=softmax)")
    kernel = np.log([[1, 5, 2], [1, 1, 1]], dtype=np.float32)
    save_weights(graph, {"scores": {"kernel": kernel.T}}, tmp_path / "w.weights.h5")
    result = netspec.run(graph, [1.0, 0.0], weights="w.weights.h5")
    assert not result.random
    assert forward_text(result).split()[-6:] == ["1", "0.625", "2", "0.25", "0", "0.125"]


def test_the_nearest_rbf_centre_is_the_likeliest():
    (result,) = netspec.run("lenet5", "photo.png").results
    assert result.ranking[0] == result.values.argmin()


def test_several_inputs_and_outputs():
    graph = net("a: input(2); input(2); add(a); output; rescale(1e29); rescale(1e29); output")
    result = netspec.run(graph, [1, 0], [9, 0])
    assert json.loads(forward_json(result))["outputs"] == [[10, 0], [None, 0]]
