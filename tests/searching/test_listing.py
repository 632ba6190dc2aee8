"""`search --no-train`, against `analyze` on every setting."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import product

import pytest

import netspec
from netspec.searching import space

SPEC = """
net Small(width=4, stages=1, lr=0.01, unused=0) {
  input(8x8x1)
  repeat stages { conv(width, 3x3, act=relu) }
  flatten
  dense(3, act=softmax)
  expect ram <= 2800, macs <= 10K, params == 1
  search(width=[2, 4, 8, 8], stages=range(1, 5), lr=[0.003, 1e-2], unused=[0, 1])
  train(lr=lr)
}
"""


@pytest.fixture
def spec(tmp_path):
    (path := tmp_path / "small.net").write_text(SPEC)
    return path


def test_each_setting_is_listed_or_counted_once(cli, spec):
    fitting, causes = [], Counter()
    for width, stages, lr in product([2, 4, 8], range(1, 5), [0.003, 0.01]):
        settings = {"width": width, "stages": stages, "lr": lr, "unused": 0}
        if 8 - 2 * stages < 1:
            causes["no valid net"] += 2
            continue
        analysis = netspec.analyze(spec, **settings)
        totals, needs = analysis.totals, analysis.footprint
        if totals.macs > 10_000 or needs.ram > 2800:
            causes["`macs <= 10K`" if totals.macs > 10_000 else "`ram <= 2800`"] += 2
        else:
            figures = {"params": totals.params, "macs": totals.macs}
            fitting.append(
                {"settings": settings, **figures, "ram": needs.ram, "flash": needs.flash}
            )
    found = json.loads(cli("search", spec, "--no-train", "--format", "json").stdout)
    assert len(causes) == 3
    assert found["candidates"] == fitting
    # conv(2, 3x3) on 8x8x1, then 72 values to 3 units.
    assert (fitting[0]["params"], fitting[0]["macs"]) == (20 + 219, 36 * 18 + 216)
    assert (found["size"], found["sampled"], found["repeats"]) == (48, False, len(fitting))
    for cause, count in causes.items():
        assert [d["settings"] for d in found["dropped"] if d["cause"].startswith(cause)] == [count]


@pytest.mark.parametrize("format", ["table", "json", "csv", "markdown", "latex"])
def test_every_format_has_the_figures_and_is_what_the_api_gives(cli, spec, format):
    result = cli("search", spec, "--no-train", "--format", format)
    assert (result.status, result.stderr) == (0, "")
    assert "864" in result.stdout
    assert result.stdout == netspec.table(netspec.candidates(spec), format)


def test_csv_has_a_column_for_each_parameter_and_figure(cli, tmp_path):
    (path := tmp_path / "a.net").write_text(
        "net A(params=1, act=relu) { input(2); dense(params, act=act) }"
    )
    over = ["--over", "params=3", "--over", "act=[tanh, gelu]"]
    text = cli("search", path, "--no-train", "--format", "csv", *over).stdout
    first, second = csv.DictReader(io.StringIO(text))
    assert [*first.items()][:4] == [
        ("settings.params", "3"),
        ("act", "tanh"),
        ("params", "9"),
        ("macs", "6"),
    ]
    assert (bool(first["ram"]), second["ram"]) == (True, "")  # a microcontroller has no gelu


def test_settings_load_the_net_that_was_counted():
    text = """net A(size=3, act=relu, widths=[1], bias=true, n=1) {
      input(9x9x1); for w in widths { conv(w * n, size, act=act, bias=bias) }
    }"""
    over = {
        "size": [(1, 3), 2],
        "act": ["leaky_relu(0.25)"],
        "widths": [[2], [2, 3]],
        "bias": [False],
    }
    listing = netspec.candidates(netspec.loads(text, n=2), over=over)
    assert listing.candidates[1].settings == {
        "size": "1x3",
        "act": "leaky_relu(0.25)",
        "widths": [2, 3],
        "bias": False,
        "n": 2,
    }
    assert [each.params for each in listing.candidates] == [12, 12 + 72, 16, 16 + 96]
    for each in listing.candidates:
        settings = json.loads(json.dumps(each.settings))
        assert netspec.analyze(netspec.loads(text, **settings)).totals.macs == each.macs


@pytest.mark.parametrize(
    ("body", "values", "kept"),
    [
        ("conv(2, x)", "[3, 3x3, 5]", [3, 5]),
        ("conv(2, 3, pad=x)", "[same, 1, valid]", ["same", "valid"]),
        ("if x { a: relu } else { b: relu }", "[0, 1]", [0]),
        ("rescale(2, offset=x)", "[-1, -2]", [-1, -2]),
        ("a: relu; b: tanh; elu; add([a, b][x])", "[0, 1]", [0, 1]),
        ("relu; train(batch=max(x, 2))", "[1, 2, 3]", [1, 3]),
        ("relu; output(weight=x)", "[1, 2]", [1, 2]),
    ],
)
def test_only_equal_nets_with_equal_recipes_are_repeats(body, values, kept):
    net = netspec.loads(f"net A(x=1) {{ input(6x6x1); {body} }}")
    for seed in range(3):
        listing = netspec.candidates(net, over={"x": values}, seed=seed)
        assert [each.settings["x"] for each in listing.candidates] == kept


def test_set_takes_a_parameter_out_of_the_search(cli, spec):
    arguments = ["--set", "stages=1", "--over", "width=2,3", "--format", "json"]
    found = json.loads(cli("search", spec, "--no-train", *arguments).stdout)
    assert (found["size"], [*found["choices"]]) == (8, ["width", "lr", "unused"])
    assert {each["settings"]["stages"] for each in found["candidates"]} == {1}


def test_a_huge_space_is_sampled_and_says_so(cli, tmp_path, monkeypatch):
    names = "abcdef"
    (path := tmp_path / "a.net").write_text(
        f"net A({', '.join(f'{n}=1' for n in names)}) {{ input(1)\n"
        f"for n in [{', '.join(names)}] {{ dense(n) }}\n"
        f"search({', '.join(f'{n}=range(1, 10_001)' for n in names)}) }}"
    )
    one, again, other = (netspec.candidates(path, sample=40, seed=seed) for seed in (1, 1, 2))
    assert (one.size, one.examined, len(one.candidates)) == (10**24, 40, 40)
    assert one == again != other
    assert max(each.settings["a"] for each in one.candidates) > 5000
    assert "over 1e23 settings. Of a sample of 40, 40 fit." in netspec.table(one)
    monkeypatch.setattr(space, "_MOST_STEPS", 1000)
    assert 1 < netspec.candidates(path).examined < 40


def test_a_sample_has_no_setting_twice():
    net = netspec.loads("net A(n=1) { input(1); dense(n) }")
    listing = netspec.candidates(net, over={"n": range(1, 31)}, sample=29)
    assert (len(listing.candidates), listing.repeats, listing.is_sampled) == (29, 0, True)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("lenet5 --no-train", 1, "has no parameter with choices"),
        ("resnet --no-train", 1, "--over depth=LIST"),
        ("resnet --no-train --over dept=18", 1, "did you mean `depth`?"),
        ("resnet --no-train --over depth=7,8", 1, "is not one of 18, 34"),
        ("resnet --no-train --over depth=18 --set depth=34", 1, "both to --set and to --over"),
        ("resnet --no-train --over depth", 2, "is not NAME=LIST"),
        ("resnet8 --no-train --over classes=5000", 1, "no setting of `ResNet8` fits"),
        ("resnet8 --trials 1 --over classes=5000", 1, "1 setting: `ram <= 64KiB` fails"),
        ("model.onnx --no-train", 1, "a model has no parameters to search"),
        ("tiny_search --no-train --time 5m", 2, "no use with --no-train"),
        ("tiny_search", 1, "needs a limit"),
        ("tiny_search --time soon", 1, "`soon` is no length of time"),
    ],
)
def test_a_mistake_is_named(cli, tmp_path, monkeypatch, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").touch()
    result = cli("search", *arguments.split())
    assert result.status == status
    assert words in result.stderr


def test_listing_loads_no_framework(spec):
    command = [sys.executable, "-m", "netspec", "search", spec, "--no-train", "--format", "csv"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True, text=True)
    assert "netspec.searching.space" in done.stderr
    assert not re.search(r"\| +(numpy|keras|tensorflow|optuna|sqlalchemy)\b", done.stderr)
