"""Each command on 2,000 layers and on 20,000, and how quickly a runaway spec is refused."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import NETSPEC, Finding, amount, interleave, process, ratio, seconds

_COMMANDS = (
    "analyze net.net",
    "analyze net.net --explain",
    "analyze net.net --batch 32",
    *(f"analyze net.net --format {name}" for name in ("json", "csv", "markdown", "latex")),
    "build net.net",
    "fmt net.net",
    "diff net.net other.net",
    "draw net.net -o net.svg",
    "report net.net -o net.html",
    "import net.onnx",
)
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


def _spec(layers: int, inserted: str = "") -> str:
    """Written out in full, with widths that vary, so that no cache or fold makes it easy."""
    units = [
        f"  residual {{ unit({8 + n % 97}); conv(8, 1x1) }}\n  relu\n" for n in range(layers // 5)
    ]
    units.insert(len(units) // 2, inserted)
    block = "block unit(width) { conv(width, 3x3, pad=same); batchnorm(act=relu) }\n\n"
    return f"{block}net Long {{\n  input(8x8x8)\n{''.join(units)}}}\n"


def growth(folder: Path, rounds: int) -> Iterator[Finding]:
    places = {layers: folder / str(layers) for layers in (2_000, 20_000)}
    for layers, place in places.items():
        place.mkdir()
        (place / "net.net").write_text(_spec(layers))
        (place / "other.net").write_text(_spec(layers, "  dropout(0.1)\n"))
        process(sys.executable, "-c", _ONNX_CHAIN, place / "net.onnx", layers)
    for command in _COMMANDS:
        contenders = {
            str(layers): partial(
                process, NETSPEC, *(place / w if "." in w else w for w in command.split())
            )
            for layers, place in places.items()
        }
        small, large = interleave(contenders, min(rounds, 3)).values()
        work = f"`{command}`, 20,000 / 2,000 layers"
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
