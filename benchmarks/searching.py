"""`netspec search`: listing beside Keras, a file for a device, and KerasTuner's Hyperband.

FASHION names the folder of Fashion-MNIST's IDX files. SEARCH_MINUTES is the time of the search
for a device, and HYPERBAND_MINUTES the most that Hyperband may take.
"""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.cases import FASHION, fashion_file
from benchmarks.measuring import (
    NETSPEC,
    PEERS,
    Finding,
    amount,
    interleave,
    process,
    ratio,
    seconds,
)

_SPEC = "tiny_search"
_SETTINGS = ("size=range(128, 448, 8)", "classes=range(10, 510, 20)", "torchvision=false,true")
_COUNT = 40 * 25 * 2


def listing(folder: Path, rounds: int) -> Iterator[Finding]:
    """The whole command over its settings, beside ten builds in a Keras that is loaded."""
    command = (NETSPEC, "search", "resnet", "--no-train", *(f"--over={each}" for each in _SETTINGS))
    contenders = {name: partial(process, *command, "--format", name) for name in ("table", "json")}
    contenders["keras"] = partial(process, sys.executable, PEERS / "sweep.py", "keras", 10)
    runs = interleave(contenders, rounds)
    theirs = [1000 * float(run.output) for run in runs.pop("keras")]
    for name, own in runs.items():
        work = f"Keras / `search --no-train --format {name}`, for each of {_COUNT:,} ResNet-50s"
        yield ratio(work, theirs, [1000 * each / _COUNT for each in seconds(own)], "ms", 400)


def search(folder: Path, rounds: int) -> Iterator[Finding]:
    limit = 60 * float(os.environ.get("SEARCH_MINUTES", 10))
    times, files = [], []
    for seed in range(rounds):
        times.append(_search(FASHION, limit, seed, out := folder / str(seed))[0])
        export = (NETSPEC, "export", out / "best", "--int8", "-o", out / "best.tflite")
        files.append(json.loads(process(*export, "--format", "json").output))
    work = f"`search {_SPEC} --time {limit:g}s` on Fashion-MNIST"
    yield amount(work, times, "s", limit)
    yield _accuracy("Its int8 file's test accuracy", [each["accuracy"] for each in files], 0.92)
    yield amount("That file", [each["bytes"] for each in files], "bytes", 100_000)


def hyperband(folder: Path, rounds: int) -> Iterator[Finding]:
    """Both get the same three parts. netspec gets a quarter of the time that Hyperband took."""
    limit = 60 * float(os.environ.get("HYPERBAND_MINUTES", 40))
    data, own, theirs = fashion_file(folder / "fashion.npz"), [], []
    for seed in range(rounds):
        options = ("--data", data, "--seconds", limit, "--seed", seed)
        peer = json.loads(process(sys.executable, PEERS / "hyperband.py", _SPEC, *options).output)
        ending = "finished" if peer["finished"] else "was stopped"
        work = f"Hyperband, seed {seed}, {ending} after {peer['seconds']:,.0f} s"
        curve = ", ".join(f"{score:.2%} at {time:,.0f} s" for time, score in peer["curve"])
        yield Finding(f"{work} and {peer['trials']} trials: validation accuracy", curve)
        taken, best = _search(data, peer["seconds"] / 4, seed, folder / str(seed))
        work = f"`search`, seed {seed}, in a quarter of that: validation accuracy"
        yield Finding(work, f"{best['score']:.2%} at {taken:,.0f} s")
        own.append(best["test_accuracy"])
        theirs.append(peer["test_accuracy"])
    yield _accuracy("Hyperband's test accuracy", theirs)
    yield _accuracy("That of `search`, in a quarter of the time", own, median(theirs))


def _search(data: Path, limit: float, seed: int, out: Path) -> tuple[float, dict[str, Any]]:
    options = ("--data", data, "--time", f"{limit:.0f}s", "--seed", seed, "--out", out)
    taken = process(NETSPEC, "search", _SPEC, *options).seconds
    return taken, json.loads((out / "search.json").read_text(encoding="utf-8"))["best"]


def _accuracy(work: str, values: list[float], at_least: float | None = None) -> Finding:
    measured = f"{median(values):.2%} ({min(values):.2%} to {max(values):.2%})"
    if at_least is None:
        return Finding(work, measured)
    return Finding(work, measured, f"≥ {at_least:.2%}", median(values) >= at_least)
