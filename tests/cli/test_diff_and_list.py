import csv
import io
import json
import re

import pytest

from netspec import catalogue
from tests.support import spec_of


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_a_diff_as_it_reads(cli, tmp_path, snapshot):
    bodies = {
        "a.net": "conv(8, 3); maxpool(2); conv(8, 3); lrn; flatten; dense(10); train(lr=0.1)",
        "b.net": "conv(8, 3); dropout(0.1); avgpool(2); conv(16, 3); flatten; dense(10); train()",
    }
    for name, body in bodies.items():
        (tmp_path / name).write_text(spec_of(f"input(28x28x1); {body}").replace("Case", name[0]))
    status, text, _ = cli("diff", tmp_path / "a.net", tmp_path / "b.net")
    assert (status, text) == (0, snapshot)


def test_either_side_has_its_own_settings(cli):
    text = cli("diff", "resnet", "resnet", "--set", "depth=18", "--set-b", "depth=50").stdout
    assert re.search(r"Parameters +11,689,512 +25,557,032 +\+13,867,520", text)
    assert max(map(len, text.splitlines())) <= 80
    text = cli("diff", "vgg", "vgg", "--set-a", "depth=19").stdout
    assert re.findall(r"^- (\S+)", text, re.MULTILINE) == [f"stage{n}.conv4" for n in (3, 4, 5)]


def test_an_added_block_call_is_one_line(cli):
    text = cli("diff", "googlenet", "googlenet", "--set-b", "aux=true").stdout
    assert re.findall(r"^\+ (\S+)", text, re.MULTILINE) == ["auxiliary1", "auxiliary2"]


def test_equal_nets(cli):
    assert "The nets are the same." in cli("diff", "lenet5", "lenet5").stdout


def test_diff_as_data(cli):
    arguments = ("diff", "vgg", "vgg", "--set-b", "depth=19", "--format")
    data = json.loads(cli(*arguments, "json").stdout)
    rows = list(csv.DictReader(io.StringIO(cli(*arguments, "csv").stdout)))
    assert [layer["status"] for layer in data["layers"]].count("added") == 3
    assert data["totals"]["params"] == 143_667_240 - 138_357_544
    assert sum(int(row["params_change"]) for row in rows) == data["totals"]["params"]


def test_list_shows_every_shipped_spec(cli):
    status, text, errors = cli("list")
    assert (status, errors) == (0, "")
    assert re.findall(r"^([a-z]\w*) ", text, re.MULTILINE) == list(catalogue.shipped())
    assert re.search(r"^lenet5 +60,000 +326,520 +The real LeNet-5", text, re.MULTILINE)
    assert max(map(len, text.splitlines())) <= 80


def test_list_as_json(cli):
    entries = {entry["name"]: entry for entry in json.loads(cli("list", "--format", "json").stdout)}
    assert entries["vgg"]["macs"] == 15_470_264_320
    assert all(entry["description"] for entry in entries.values())
