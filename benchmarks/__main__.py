"""Measures netspec beside its peers and prints a Markdown table: `python -m benchmarks`."""

import argparse
import compileall
import tempfile
from importlib import import_module
from pathlib import Path

import netspec

GROUPS = {
    "peers": "cold_start",
    "zoo": "cold_start",
    "commands": "cold_start",
    "sweep": "cold_start",
    "growth": "scaling",
    "refusals": "scaling",
    "edits": "editor",
    "onnx": "exporting",
    "lecture": "training",
    "nets": "training",
    "photos": "training",
    "defaults": "training",
    "drawn": "training",
    "whole": "training",
    "recipe": "recipe",
    "sooner": "time_to_accuracy",
    "mnist": "time_to_accuracy",
    "fashion": "time_to_accuracy",
    "predicting": "jobs",
    "masks": "jobs",
    "identifying": "jobs",
    "listing": "searching",
    "search": "searching",
    "hyperband": "searching",
    "gpu": "training",
    "torchvision": "torch_module",
}
"""Each group is the function of that name in the module given here."""

ROUNDS = {"onnx": 3, "lecture": 2, "nets": 2, "photos": 2, "defaults": 1, "gpu": 1}
ROUNDS |= {"drawn": 1, "growth": 1, "recipe": 3, "sooner": 3, "mnist": 3, "fashion": 3}
ROUNDS |= {"predicting": 3, "masks": 1, "identifying": 2, "listing": 3, "search": 1, "hyperband": 1}
"""The slow groups take fewer than the usual five."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = f"some of {', '.join(GROUPS)}; by default all but gpu"
    parser.add_argument("groups", nargs="*", help=names)
    parser.add_argument("--rounds", type=int, help="how often each contender runs")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {', '.join(unknown)}")
    # pip compiles what it installs, the peers included, but not an editable install.
    compileall.compile_dir(Path(netspec.__file__).parent, quiet=1)
    print("| Work | Median (range) | Goal | |\n|---|---|---|---|")
    for group in options.groups or [name for name in GROUPS if name != "gpu"]:
        measure = getattr(import_module(f"benchmarks.{GROUPS[group]}"), group)
        rounds = options.rounds or ROUNDS.get(group, 5)
        with tempfile.TemporaryDirectory() as folder:
            for work, measured, goal, met in measure(Path(folder), rounds):
                verdict = {True: "met", False: "**missed**", None: ""}[met]
                print(f"| {work} | {measured} | {goal} | {verdict} |", flush=True)


main()
