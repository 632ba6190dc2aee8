"""No command that writes a file replaces somebody's work, or gives a file a misleading name."""

import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import netspec
from tests.importers.onnx_models import write_onnx

MINE = "net Mine { input(8x8x1); conv(4, 3x3  # not finished\n"
WRITERS = [
    ("import m.onnx -o", "mine.net"),
    ("import m.onnx --weights", "mine.weights.h5"),
    ("build lenet5 -o", "mine.py"),
    ("draw lenet5 -o", "mine.svg"),
    ("draw lenet5 -o", "mine.dot"),
    ("report lenet5 -o", "mine.html"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_onnx(Path("m.onnx"), "N,4", "y = MatMul(x, w)", w=(4, 2))


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_work_is_replaced_only_with_force(cli, command, name):
    Path(name).write_text(MINE)
    status, _, stderr = cli(*command.split(), name)
    assert (status, "--force" in stderr, Path(name).read_text()) == (1, True, MINE)
    assert cli(*command.split(), name, "--force").status == 0
    assert Path(name).read_bytes() != MINE.encode()
    assert cli(*command.split(), name).status == 0  # the same command again


@pytest.mark.parametrize(("command", "name"), WRITERS[2:])
def test_what_netspec_made_of_another_net_is_replaced(cli, command, name):
    assert cli(*command.replace("lenet5", "m.onnx").split(), name).status == 0
    assert cli(*command.split(), name).status == 0
    assert "LeNet5" in Path(name).read_text()


@pytest.mark.parametrize("command", ["import m.onnx", "build lenet5", "report lenet5"])
def test_a_suffix_suits_its_content_even_with_force(cli, command):
    assert "is no name for" in cli(*command.split(), "-o", "x.onnx", "--force").stderr
    assert not Path("x.onnx").exists()


def test_a_link_does_not_hide_a_spec(cli):
    Path("mine.net").write_text(MINE)
    Path("link.py").symlink_to("mine.net")
    assert cli("build", "lenet5", "-o", "link.py").status == 1
    assert Path("mine.net").read_text() == MINE


def test_the_module_of_a_run_stays(cli):
    Path("run.json").write_text("{}")
    Path("model.py").write_text(netspec.build("m.onnx"))
    assert "belongs to a run" in cli("build", "lenet5", "-o", "model.py").stderr
    assert cli("build", "lenet5", "-o", "other.py").status == 0


def test_refused_weights_leave_no_spec(tmp_path):
    Path("w.weights.h5").write_text(MINE)
    with pytest.raises(netspec.NetspecError, match="would be overwritten"):
        netspec.import_model("m.onnx", "m.net", weights="w.weights.h5")
    assert {each.name for each in tmp_path.iterdir()} == {"m.onnx", "w.weights.h5"}


@pytest.mark.parametrize(
    ("function", "name"), [("import_model", "a.net"), ("draw", "a.svg"), ("report", "a.html")]
)
def test_the_api_is_as_careful(function, name):
    Path(name).write_text(MINE)
    with pytest.raises(netspec.NetspecError, match="would be overwritten"):
        getattr(netspec, function)("m.onnx", name)
    getattr(netspec, function)("m.onnx", name, force=True)
    assert Path(name).read_text() != MINE


def test_standard_output_needs_no_suffix(cli):
    assert cli("import", "m.onnx", "-o", "-").stdout == netspec.import_model("m.onnx")
    command = [sys.executable, "-m", "netspec", "build", "lenet5", "-o", "/dev/stdout"]
    assert subprocess.check_output(command, text=True) == netspec.build("lenet5")
    with Path("log.txt").open("w") as log:
        subprocess.run(command, stdout=log, check=True)
    assert Path("log.txt").read_text() == netspec.build("lenet5")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("draw m.onnx", f"a.{suffix}") for suffix in ("svg", "dot", "png", "pdf")),
        *(("run conv_example matrix.txt", f"a.{suffix}") for suffix in ("svg", "jpg")),
    ],
)
def test_a_picture_is_replaced_only_while_it_is_as_netspec_made_it(cli, command, name):
    arguments, file = (*command.split(), "-o", name), Path(name)
    assert [cli(*arguments).status for _ in range(2)] == [0, 0]
    if file.suffix in (".png", ".jpg"):
        Image.open(file).rotate(90).save(file)
    else:
        file.write_bytes(file.read_bytes().replace(b"1", b"2", 1))
    mine = file.read_bytes()
    assert (cli(*arguments).status, file.read_bytes()) == (1, mine)


@pytest.mark.parametrize(("command", "name"), [("build", "a.py"), ("report", "a.html")])
def test_an_edited_module_or_report_stays(cli, command, name):
    arguments, file = (command, "m.onnx", "-o", name), Path(name)
    assert cli(*arguments).status == 0
    made = file.read_bytes()
    for mine in (made + b"x = 1\n", made[:-200] + b" " + made[-200:]):
        file.write_bytes(mine)
        assert (cli(*arguments).status, file.read_bytes()) == (1, mine)
