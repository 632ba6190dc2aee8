"""`netspec compare`, on copies of stored runs."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest

import netspec

STORED = Path(__file__).parent


def edit(path, change):
    fields = json.loads(path.read_text())
    change(fields)
    path.write_text(json.dumps(fields))


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """`b` is `a` with a parameter of its own, and another rate and score."""
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        shutil.copytree(STORED / "format-1", name)
        spec = Path(name, "spec/bars.net")
        spec.write_text(re.sub(r"net (\w+)", r"net \1(spare=1, same=2)", spec.read_text(), count=1))
    edit(Path("b/run.json"), lambda run: run["settings"].update(spare="7"))
    edit(Path("b/run.json"), lambda run: run["recipe"].update(lr=0.125))
    edit(Path("b/metrics.json"), lambda metrics: metrics.update(test_accuracy=0.25))
    return "a", "b"


def test_only_what_differs_is_shown_beside_the_figures(cli, runs):
    result = cli("compare", *runs)
    rows = {line.split("  ")[0]: line.split()[-2:] for line in result.stdout.splitlines()}
    assert (rows["spare"], rows["train: lr"][1], rows["Test accuracy"][1]) == (
        ["1", "7"],
        "0.125",
        "25.00%",
    )
    assert rows["Parameters"] == [f"{netspec.analyze('a').totals.params:,}"] * 2
    assert not {"same", "train: batch", "Device"} & rows.keys()
    assert "do not compare" not in result.stdout
    assert result.stdout == netspec.table(netspec.compare(*runs))


def test_it_has_every_format(cli, runs):
    found = json.loads(cli("compare", *runs, "--format", "json").stdout)
    assert found["differences"] == {"settings": ["spare"], "recipe": ["lr"]}
    assert found["runs"][1]["scores"]["test_accuracy"] == 0.25
    rows = csv.DictReader(io.StringIO(cli("compare", *runs, "--format", "csv").stdout))
    assert [(row["run"], row["settings.spare"]) for row in rows] == [("a", "1"), ("b", "7")]
    for format in ("markdown", "latex"):
        assert "25.00" in cli("compare", *runs, "--format", format).stdout


def test_an_unfinished_run_and_other_test_data_are_pointed_out(cli, runs):
    result = cli("compare", "a", STORED / "format-1-unfinished")
    text = " ".join(result.stdout.split())
    assert (result.status, "has not finished" in text, "do not compare" in text) == (0, True, True)


def test_a_folder_that_is_no_run_is_refused(cli, runs):
    result = cli("compare", "a", "a/spec")
    assert (result.status, result.stdout) == (1, "")
    assert "a/spec is no run folder" in result.stderr
