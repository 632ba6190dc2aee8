"""Runs contenders in turn, so that a noisy machine slows them all alike, and compares them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

NETSPEC = Path(sys.executable).with_name("netspec")
PEERS = Path(__file__).with_name("peers")

_Result = TypeVar("_Result")


class Finished(NamedTuple):
    seconds: float
    mebibytes: float
    output: str


class Finding(NamedTuple):
    """One row of the results. `met` is None where there is no goal."""

    work: str
    measured: str
    goal: str = ""
    met: bool | None = None


def process(
    *command: object, status: int = 0, cwd: Path | None = None, **environment: str
) -> Finished:
    """Run a command in a fresh process, which must end with `status`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            [*map(str, command)],
            stdout=output,
            stderr=errors,
            cwd=cwd,
            env=os.environ | environment,
        )
        _, ending, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(ending)
        output.seek(0)
        errors.seek(0)
        if child.returncode != status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()[-3000:]}")
        # A child's peak starts at its parent's size, so this process holds on to little.
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Finished(seconds, peak, output.read(10_000))


def interleave(
    contenders: Mapping[str, Callable[[], _Result]], rounds: int
) -> dict[str, list[_Result]]:
    results: dict[str, list[_Result]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(contender())
    return results


def seconds(runs: Sequence[Finished]) -> list[float]:
    return [run.seconds for run in runs]


def ratio(
    work: str,
    above: Sequence[float],
    below: Sequence[float],
    unit: str = "s",
    at_least: float | None = None,
    at_most: float | None = None,
) -> Finding:
    """The median of the ratios of each round, with their range and the medians behind them."""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    middle = median(ratios)
    sides = " / ".join(_rounded(median(side)) for side in (above, below))
    measured = f"{middle:.2f}x ({min(ratios):.2f}–{max(ratios):.2f}); {sides} {unit}"
    if at_least:
        return Finding(work, measured, f"≥ {at_least:g}x", middle >= at_least)
    if at_most:
        return Finding(work, measured, f"≤ {at_most:g}x", middle <= at_most)
    return Finding(work, measured)


def amount(work: str, values: Sequence[float], unit: str, at_most: float) -> Finding:
    middle = median(values)
    measured = f"{_rounded(middle)} {unit} ({_rounded(min(values))} to {_rounded(max(values))})"
    return Finding(work, measured, f"≤ {at_most:g} {unit}", middle <= at_most)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
