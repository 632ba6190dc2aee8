import subprocess
import sys

import pytest

import netspec
from tests.support import spec_of


@pytest.fixture
def spec(tmp_path):
    path = tmp_path / "small.net"
    path.write_text("net Small(n=3) {\n  input(4)\n  dense(n)\n  expect params < 20\n}\n")
    return path


def test_the_module_goes_to_standard_output(cli, spec):
    assert cli("build", spec) == (0, netspec.build(spec), "")


def test_a_setting_changes_the_module_and_is_noted(cli, spec):
    source = cli("build", spec, "--set", "n=2").stdout
    assert source == netspec.build(spec, n=2)
    assert "layers.Dense(2," in source
    assert "# Built with n=2" in source


def test_a_failed_expectation_leaves_the_file_alone(cli, spec, tmp_path):
    module = tmp_path / "model.py"
    module.write_text("earlier")
    status, stdout, stderr = cli("build", spec, "--set", "n=4", "-o", module)
    assert (status, stdout, module.read_text()) == (1, "", "earlier")
    assert "the expectation `params < 20` fails" in stderr
    assert "small.net:4:" in stderr


@pytest.mark.parametrize("target", ["main.net", "sub/../main.net", "link.py", "blocks.net"])
def test_the_spec_and_the_files_it_uses_are_never_overwritten(cli, tmp_path, target):
    texts = {"main.net": 'use "blocks.net"\n' + spec_of("input(2)"), "blocks.net": "let n = 1\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "sub").mkdir()
    (tmp_path / "link.py").symlink_to("main.net")
    status, _, stderr = cli("build", tmp_path / "main.net", "-o", tmp_path / target)
    assert status == 1
    assert "would be overwritten" in stderr
    assert {name: (tmp_path / name).read_text() for name in texts} == texts


def test_an_awkward_path_changes_nothing_in_the_module(cli, spec, tmp_path):
    expected = netspec.build(spec)
    odd = spec.rename(tmp_path / 'a """ \\N [b] 卷\n.net')
    module = tmp_path / "new folder" / "modèle.py"
    assert cli("build", odd, "-o", module) == (0, "", "")
    assert module.read_text().rpartition("\n\n# netspec ")[0] == expected


def test_a_place_that_cannot_be_written_is_an_error(cli, spec, tmp_path):
    status, _, stderr = cli("build", spec, "-o", tmp_path)
    assert status == 1
    assert f"cannot write {tmp_path}" in stderr


def test_building_imports_no_framework():
    command = [sys.executable, "-X", "importtime", "-m", "netspec", "build", "lenet5"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "lark" in imported
    assert not imported & {"numpy", "keras", "tensorflow"}


def test_to_chooses_the_framework(cli, spec):
    status, source, _ = cli("build", spec, "--to", "torch", "--set", "n=2")
    assert (status, source) == (0, netspec.build(spec, to="torch", n=2))
    assert "nn.Linear(4, 2)" in source
    assert "keras" not in source.lower()
    assert cli("build", spec, "--to", "jax").status == 2
    with pytest.raises(netspec.SpecError, match="there is no target `pytorch`"):
        netspec.build(spec, to="pytorch")


def test_a_parameter_called_to_can_still_be_set(cli, spec):
    spec.write_text("net N(to=3) { input(4); dense(to) }")
    assert "layers.Dense(5," in netspec.build(spec, to=5)
    assert "nn.Linear(4, 3)" in netspec.build(spec, to="torch")
    assert "nn.Linear(4, 5)" in netspec.build(netspec.load(spec, to=5), to="torch")
    assert "nn.Linear(4, 5)" in cli("build", spec, "--set", "to=5", "--to", "torch").stdout
