import csv
import io
import json
import os
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

import netspec
from netspec import catalogue
from tests.support import spec_of

NETSPEC = [sys.executable, "-m", "netspec"]
FORMATS = ["table", "json", "csv", "markdown", "latex"]
SLIDES = {
    "C1": "28x28x6 4,704 6 156 122,304 117,600",
    "S2": "14x14x6 1,176 12 5,880",
    "C3": "10x10x16 1,600 60 1,516 151,600 150,000",
    "S4": "5x5x16 400 32 2,000",
    "C5": "1x1x120 120 1,920 48,120 48,120 48,000",
    "F6": "84 84 10,164 10,164 10,080",
    "Total": "60,000 340,908 326,520",
}


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def write(tmp_path):
    def written(body, name="case.net"):
        (tmp_path / name).write_text(spec_of(body), encoding="utf-8")
        return tmp_path / name

    return written


def test_lenet5_has_the_figures_of_the_slides(cli, snapshot):
    status, table, errors = cli("analyze", "lenet5")
    assert (status, errors) == (0, "")
    for name, figures in SLIDES.items():
        line = next(line for line in table.splitlines() if line.startswith(name))
        assert " ".join(line.split()).endswith(figures)
    assert table == snapshot


@pytest.mark.parametrize("spec", catalogue.shipped())
def test_every_shipped_spec_fits_eighty_columns_and_two_screens(cli, spec):
    status, table, _ = cli("analyze", spec)
    assert status == 0
    assert max(map(cell_len, table.splitlines())) <= 80
    assert len(table.splitlines()) <= 100
    assert "\x1b" not in table


@pytest.mark.parametrize("width", [1, 30, 60, 80, 120, 200])
def test_no_width_cuts_a_number(cli, monkeypatch, width):
    layers = json.loads(cli("analyze", "vgg", "--format", "json").stdout)["layers"]
    monkeypatch.setenv("COLUMNS", str(width))
    words = set(cli("analyze", "vgg", "--explain").stdout.split())
    figures = {layer[key] for layer in layers for key in ("params", "macs", "connections")} - {0}
    assert {f"{figure:,}" for figure in figures | {138_357_544}} <= words


def test_a_wide_terminal_gets_every_column_and_a_line_for_each_row(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    lines = cli("analyze", "resnet").stdout.splitlines()
    titles = "Layer Kind Shape Neurons Kernels Params Share Connections MACs Share Field Stride"
    assert lines[2].split() == titles.split()
    assert lines[5].split()[-7:] == ["9,536", "<0.1%", *["118,013,952"] * 2, "3.1%", "7", "2"]


def test_wide_letters_and_long_names_keep_the_columns_in_line(cli, write):
    long = "long" * 45
    table = cli("analyze", write(f"input(8); 隐藏层: dense(111); {long}: dense(7)")).stdout
    ends = {
        cell_len(line.partition(figure)[0] + figure)
        for line in table.splitlines()
        for figure in ("Params", " 999", " 784")
        if figure in line
    }
    assert len(ends) == 1
    assert max(map(cell_len, table.splitlines())) <= 80
    assert long in table.replace("\n", "")


def test_depth_folds_calls_and_explain_shows_their_sums(cli):
    folded = cli("analyze", "lenet5", "--depth", "1").stdout
    assert folded == cli("analyze", "lenet5").stdout
    assert "unit1.conv_bn1" not in cli("analyze", "resnet").stdout
    assert "unit1.conv_bn1.conv1" in cli("analyze", "resnet", "--depth", "3").stdout
    assert "9,408 + 128 = 9,536" in cli("analyze", "resnet", "--depth", "1", "--explain").stdout


def test_json_follows_the_contract(cli):
    data = json.loads(cli("analyze", "lenet5", "--format", "json").stdout)
    c1 = {"name": "C1", "kind": "conv", "inputs": ["input1"], "shape": [28, 28, 6]}
    c1 |= {"neurons": 4704, "kernels": 6, "params": 156, "frozen": 0, "connections": 122304}
    c1 |= {"macs": 117600, "receptive_field": [5, 5], "total_stride": [1, 1]}
    totals = {"params": 60000, "frozen": 840, "connections": 340908, "macs": 326520}
    whole = {"text": "params == 60_000", "status": "passed", "actual": 60000}
    assert data["net"] == "LeNet5"
    assert c1.items() <= data["layers"][1].items()
    assert data["layers"][-1]["receptive_field"] is None
    assert data["outputs"] == [{"name": "Output", "layer": "Output", "shape": [10]}]
    assert (totals | {"flops": 653040, "depth": 7}).items() <= data["totals"].items()
    assert any(whole.items() <= each.items() for each in data["expectations"])
    assert data["diagnostics"] == []


def test_json_lists_every_layer_with_arithmetic_and_memory(cli):
    options = (
        "--format",
        "json",
        "--depth",
        "1",
        "--explain",
        "--batch",
        "2",
        "--dtype",
        "float16",
    )
    data = json.loads(cli("analyze", "resnet", *options).stdout)
    assert sum(layer["kind"] == "conv" for layer in data["layers"]) == 53
    assert data["layers"][1]["explain"]["params"] == "64·(7·7·3) = 9,408"
    assert data["memory"]["weights"] == 2 * (25_557_032 + 53_120)


def test_json_carries_warnings(cli, write):
    status, text, errors = cli("analyze", write("input(4)\ndense(1, act=softmax)"), "--format=json")
    (warning,) = json.loads(text)["diagnostics"]
    assert (status, warning["severity"], warning["line"]) == (0, "warning", 3)
    assert warning["message"] in errors


@pytest.mark.parametrize("depth", [(), ("--depth", "1")])
def test_csv_is_bare_figures_that_add_up(cli, depth):
    text = cli("analyze", "resnet", "--format", "csv", "--batch", "3", *depth).stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert sum(int(row["params"]) for row in rows) == 25_557_032
    assert rows[0]["activation_bytes"] == str(224 * 224 * 3 * 3 * 4)
    assert any(row["kind"] == "block" for row in rows) == bool(depth)


def test_memory_states_its_method(cli):
    text = cli("analyze", "lenet5", "--batch", "256").stdout
    assert re.search(rf"Weights +{60_840 * 4 / 1024:.1f} KiB", text)
    assert re.search(rf"Activations +{256 * 4 * (4704 + 1176) / 2**20:.1f} MiB", text)
    assert "alive at once" in text
    assert "Training" not in cli("analyze", "lenet5", "--dtype", "int8").stdout


def test_a_dtype_alone_shows_the_memory_from_python_too():
    text = netspec.table(netspec.analyze("lenet5"), "json", dtype="float16")
    assert json.loads(text)["memory"]["weights"] == 60_840 * 2


@pytest.mark.parametrize("format", FORMATS)
def test_a_failed_expectation_gives_the_result_an_error_and_status_one(cli, write, format):
    spec = write("input(4); dense(2)\nexpect params == 11, depth == 1")
    status, text, errors = cli("analyze", spec, "--format", format)
    assert status == 1
    assert "dense1" in text
    assert format == "csv" or ("failed" in text and "passed" in text)
    assert "case.net:3:8" in errors
    assert "params is 10" in errors


def test_set_skips_exact_expectations(cli):
    status, text, _ = cli("analyze", "alexnet", "--set", "classes=10")
    assert status == 0
    assert "AlexNet(classes=10)" in text
    assert re.search(r"skipped +shape == 1000 \(is 10\)", text)


@pytest.mark.parametrize("format", FORMATS)
def test_an_error_leaves_standard_output_empty(cli, write, format):
    specs = write("input(2x2x1); conv(1, 3)"), "lenet5", write("input(4); dens(2)", "b.net")
    status, text, errors = cli("analyze", *specs, "--format", format)
    assert (status, text) == (1, "")
    assert "case.net" in errors
    assert "b.net" in errors


@pytest.mark.parametrize(
    "options",
    [
        ("--depth", "-1"),
        ("--batch", "0"),
        ("--batch", "9" * 400),
        ("--format", "xml"),
        ("--dtype=x",),
    ],
)
def test_wrong_usage(cli, options):
    assert cli("analyze", "lenet5", *options)[:2] == (2, "")


def test_several_specs_stand_side_by_side(cli):
    text = cli("analyze", "lenet5", "lenet_keras", "vgg").stdout
    assert re.search(r"Parameters +60,000 +155,606 +138,357,544\n", text)
    data = json.loads(cli("analyze", "lenet5", "vgg", "--format", "json").stdout)
    assert [each["net"] for each in data] == ["LeNet5", "VGG"]
    every = cli("analyze", *catalogue.shipped(), "--batch", "1").stdout
    assert max(map(len, every.splitlines())) <= 80


def test_nets_of_one_name_are_told_apart_and_stay_text_in_csv(cli, write, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    specs = [write("input(4)", name).name for name in ("=1+1.net", "b.net")]
    rows = csv.DictReader(io.StringIO(cli("analyze", *specs, "--format", "csv").stdout))
    assert [row["net"] for row in rows] == ["'=1+1.net", "b.net"]


def test_an_ascii_stream_gets_plain_signs_and_no_framework_is_imported(write):
    spec = write("input(8x8x1); 卷积: conv(2, 3)")
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [*NETSPEC, "analyze", spec, "--explain"], env=environment, capture_output=True, check=True
    )
    assert "(8 - 3 + 2*0)/1 + 1 = 6" in done.stdout.decode("ascii")
    assert rb"\u5377\u79ef" in done.stdout
    assert not re.search(rb"\| +(numpy|keras|tensorflow|rich\.table)\b", done.stderr)


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*NETSPEC, "analyze", "lenet5"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(cli, monkeypatch, no_color, coloured):
    plain = cli("analyze", "lenet5").stdout
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = cli("analyze", "lenet5").stdout
    assert ("\x1b[" in text) == coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", text) == plain


def test_watch_follows_used_files_and_survives_errors(cli, tmp_path, monkeypatch):
    spec, used = tmp_path / "main.net", tmp_path / "used.net"
    spec.write_text('use "used.net"\nnet N { input(1); dense(width) }')
    steps = iter(
        [
            lambda: used.write_text("let width = 111"),
            lambda: used.write_text("let width = ("),
            lambda: used.write_text("let width = 4321"),
            spec.unlink,
            lambda: spec.write_text("net Again { input(1) }"),
        ]
    )
    sleeps = iter(range(100))

    def sleep(seconds):
        # A change is made in one sleep, and the watcher lets it settle in the next.
        if next(sleeps) % 2 == 0:
            step = next(steps, None)
            if step is None:
                raise KeyboardInterrupt
            step()

    monkeypatch.setattr("netspec.api.watching.time.sleep", sleep)
    status, text, errors = cli("analyze", spec, "--watch")
    assert status == 0
    assert re.findall(r"([\d,]+) parameters", text) == ["222", "8,642", "0"]
    assert errors.count("error:") == 3
    assert errors.count("Watching") == 6


@pytest.mark.parametrize("command", ["analyze lenet5", "build lenet5", "diff lenet5 vgg"])
def test_an_input_shape_for_specs_is_refused_and_not_ignored(cli, command):
    finished = cli(*command.split(), "--input", "64x64x1")
    assert (finished.status, finished.stdout) == (2, "")
    assert "for model files" in finished.stderr
