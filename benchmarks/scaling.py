"""Each command on ten times the work, and how quickly a runaway spec is refused."""

import random
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import NETSPEC, Finding, Finished, amount, process, ratio, seconds

_RUNAWAYS = (
    "net A { input(4); repeat 10 ** 12 { relu } }",
    "net A { input(4); repeat 200_000 { relu } }",
    "net A { input(4); repeat 999 { repeat 999 { repeat 999 { } } } }",
    "net A { input(9 ** 9 ** 9) }",
    "block f() { relu; f }\nnet A { input(4); f }",
    "block f(n) { if n { f(n - 1); f(n - 1) } else { relu } }\nnet A { input(4); f(99) }",
    "net A { input(" + "(" * 5000 + "4" + ")" * 5000 + ") }",
    'use "runaway.net"',
)
_ONNX_CHAIN = """
import sys
from onnx import helper, save
count = int(sys.argv[2])
nodes = [
    helper.make_node(("Relu", "Tanh", "Elu")[n % 3], [f"t{n}"], [f"t{n + 1}"]) for n in range(count)
]
ends = [[helper.make_tensor_value_info(f"t{n}", 1, [1, 4, 8, 8])] for n in (0, count)]
save(helper.make_model(helper.make_graph(nodes, "chain", *ends)), sys.argv[1])
"""
_TORCH_CHAIN = """
from torch import nn
def net():
    units = [[nn.Conv2d(8, 8, 3, padding=1), nn.ReLU()] for _ in range({layers} // 2)]
    return nn.Sequential(*sum(units, []))
"""
_ARRAYS = """
import numpy as np
rows = np.loadtxt("new.csv", np.float32, delimiter=",", skiprows=1)
np.save("new.npy", rows[:, :-1])
np.savez("new.npz", x=rows[:, :-1], y=rows[:, -1].astype(int))
"""
_ROWS = "net Rows { input(8); dense(16, act=relu); dense(3, act=softmax); train(batch=512) }"
_FAMILY = """
net Family(width=8, depth=1) {{
  input(8x8x8); repeat depth {{ conv(width, 3x3, pad=same, act=relu) }}; global_avgpool; dense(4)
  search(width=range(1, {settings} // 10 + 1), depth=range(1, 11))
}}
"""


class Series(NamedTuple):
    """Commands that run in order, in a folder for `size` and in one for ten times that."""

    size: int
    unit: str
    prepare: Callable[[Path, int], None]
    commands: tuple[str, ...]


def _spec(layers: int, inserted: str = "") -> str:
    """Written out in full, with widths that vary, so that no cache or fold makes it easy."""
    units = [
        f"  residual {{ unit({8 + n % 97}); conv(8, 1x1) }}\n  relu\n" for n in range(layers // 5)
    ]
    units.insert(len(units) // 2, inserted)
    block = "block unit(width) { conv(width, 3x3, pad=same); batchnorm(act=relu) }\n\n"
    return f"{block}net Long(last=8) {{\n  input(8x8x8)\n{''.join(units)}  conv(last, 1x1)\n}}\n"


def _nets(place: Path, layers: int) -> None:
    (place / "net.net").write_text(_spec(layers))
    (place / "other.net").write_text(_spec(layers, "  dropout(0.1)\n"))
    (place / "chain.py").write_text(_TORCH_CHAIN.format(layers=layers))
    process(sys.executable, "-c", _ONNX_CHAIN, place / "chain.onnx", layers)


def _family(place: Path, settings: int) -> None:
    (place / "family.net").write_text(_FAMILY.format(settings=settings))


def _tables(place: Path, rows: int) -> None:
    draw = random.Random(0)
    (place / "rows.net").write_text(_ROWS)
    for name in ("old.csv", "new.csv"):
        with (place / name).open("w") as table:
            print(*"abcdefgh", "label", sep=",", file=table)
            for row in range(rows):
                print(*(draw.randrange(1000) / 8 for _ in range(8)), row % 3, sep=",", file=table)
    process(sys.executable, "-c", _ARRAYS, cwd=place)


def _runs(place: Path, runs: int) -> None:
    first = place.parent / "first"
    if not first.exists():
        _tables(place, 100)
        process(NETSPEC, "train", "rows.net", "--data", "old.csv", "--out", first, cwd=place)
    for number in range(runs):
        shutil.copytree(first, place / f"runs/{number}")


SERIES = (
    Series(
        2_000,
        "layers",
        _nets,
        (
            "analyze net.net",
            "analyze net.net --explain",
            "analyze net.net --batch 32",
            "analyze net.net --dtype int8",
            *(f"analyze net.net --format {name}" for name in ("json", "csv", "markdown", "latex")),
            "build net.net",
            "build net.net --to torch",
            "fmt net.net",
            "diff net.net other.net",
            "draw net.net -o net.svg",
            "report net.net -o net.html",
            "import chain.onnx",
            "search net.net --no-train --over last=8,16",
        ),
    ),
    # These build the net in a framework, which takes a hundred times as long for each layer.
    Series(
        30,
        "layers",
        _nets,
        (
            *(f"export net.net -o net.{suffix}" for suffix in ("onnx", "safetensors", "tflite")),
            "analyze net.tflite",
            "import chain.py:net --input 8x8x8",
        ),
    ),
    Series(1_000, "settings", _family, ("search family.net --no-train",)),
    Series(
        10_000,
        "examples",
        _tables,
        (
            "train rows.net --data old.csv --epochs 1 --out run",
            "evaluate run --data new.csv",
            "evaluate run --data new.npz",
            "predict run new.csv --format csv",
            "predict run new.npy --format csv",
        ),
    ),
    Series(20, "runs", _runs, ("compare runs/*",)),
)


def _run(command: str, place: Path) -> Finished:
    """A word with a star stands for the paths that match, as in a shell."""
    words = [sorted(place.glob(word)) if "*" in word else [word] for word in command.split()]
    return process(NETSPEC, *(each for word in words for each in word), cwd=place)


def growth(folder: Path, rounds: int) -> Iterator[Finding]:
    for index, (size, unit, prepare, commands) in enumerate(SERIES):
        # A command may read what an earlier one wrote, so each round has its own folders.
        places = {}
        for number in range(rounds):
            for each in (size, 10 * size):
                place = places[number, each] = folder / f"{index}-{number}-{each}"
                place.mkdir()
                prepare(place, each)
        for command in commands:
            runs = [_run(command, place) for place in places.values()]
            small, large = runs[::2], runs[1::2]
            work = f"`{command}`, {10 * size:,} / {size:,} {unit}"
            yield ratio(f"{work}: time", seconds(large), seconds(small), at_most=11)
            sizes = ([run.mebibytes for run in runs] for runs in (large, small))
            yield ratio(f"{work}: memory", *sizes, unit="MiB", at_most=11)


def refusals(folder: Path, rounds: int) -> Iterator[Finding]:
    path, runs = folder / "runaway.net", []
    for text in _RUNAWAYS:
        path.write_text(text)
        runs.append(process(NETSPEC, "analyze", path, status=1))
    yield amount("The slowest refusal of a runaway spec", [max(seconds(runs))], "s", 2)
    yield amount("Its largest memory", [max(run.mebibytes for run in runs)], "MiB", 476)
