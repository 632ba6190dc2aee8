"""Whole commands in fresh processes, beside the peers and beside the bare imports."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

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
from netspec import catalogue

python = partial(partial, process, sys.executable)
netspec = partial(partial, process, NETSPEC)


def peers(folder: Path, rounds: int) -> Iterator[Finding]:
    # ResNet-50 without weights, which is the quickest file for onnx-tool to read.
    onnx = find_spec("onnx")
    assert onnx
    model = Path(str(onnx.origin)).parent / "backend/test/data/light/light_resnet50.onnx"
    process(sys.executable, PEERS / "light_vit.py", vit := folder / "vit.onnx")
    runs = interleave(
        {
            "table": netspec("analyze", "resnet"),
            "JSON": netspec("analyze", "resnet", "--format", "json"),
            "onnx-tool": python("-m", "onnx_tool", "-i", model),
            "ONNX": netspec("analyze", model),
            "torchinfo": python(PEERS / "torchinfo_summary.py"),
            "Keras": python(PEERS / "keras_summary.py", "resnet"),
            "ViT": netspec("analyze", "vit"),
            "onnx-tool ViT": python("-m", "onnx_tool", "-i", vit),
            "Keras ViT": python(PEERS / "keras_summary.py", "vit"),
            "LeNet": netspec("analyze", "lenet5"),
            "Keras LeNet": python(PEERS / "keras_summary.py", "lenet"),
        },
        rounds,
    )
    for peer, ours, work, goal in (
        ("onnx-tool", "table", "`analyze resnet`", 4),
        ("onnx-tool", "JSON", "`analyze resnet --format json`", 4),
        ("onnx-tool ViT", "ViT", "`analyze vit`", 4),
        ("torchinfo", "table", "`analyze resnet`", 2),
        ("Keras", "table", "`analyze resnet`", 30),
        ("Keras", "JSON", "`analyze resnet --format json`", 30),
        ("Keras ViT", "ViT", "`analyze vit`", 30),
        ("Keras LeNet", "LeNet", "`analyze lenet5`", 20),
        ("onnx-tool", "ONNX", "`analyze resnet50.onnx`", 1),
    ):
        yield ratio(f"{peer} / {work}", seconds(runs[peer]), seconds(runs[ours]), at_least=goal)
    for ours, net in (("table", "resnet"), ("ViT", "vit")):
        yield amount(f"Memory of `analyze {net}`", [run.mebibytes for run in runs[ours]], "MiB", 60)


def zoo(folder: Path, rounds: int) -> Iterator[Finding]:
    runs = interleave(
        {
            "netspec": netspec("analyze", "torchvision:resnet50"),
            "torchinfo": python(PEERS / "torchinfo_torchvision.py"),
        },
        rounds,
    )
    work = "`analyze torchvision:resnet50` / torchinfo on the same model"
    yield ratio(work, seconds(runs["netspec"]), seconds(runs["torchinfo"]), at_most=1.3)


def commands(folder: Path, rounds: int) -> Iterator[Finding]:
    copy = shutil.copy(catalogue.shipped()["resnet"], folder)
    goals = {
        "`build`": (netspec("build", "resnet"), 1.5),
        "`fmt`": (netspec("fmt", copy), 1.5),
        "`diff`": (netspec("diff", "resnet", "densenet"), 1.5),
        "`--help`": (netspec("--help"), 1.5),
        "`draw`": (netspec("draw", "resnet", "-o", folder / "resnet.svg"), 3),
    }
    nets = {
        "LeNet-5": ["lenet5"],
        "ResNet-152": ["resnet", "--set", "depth=152"],
        "DenseNet-121": ["densenet"],
    }
    jobs = ("analyze", "build")
    runs = interleave(
        {
            # These libraries load their parts on first use, so the parts are named.
            "imports": python(
                "-c", "import lark, typer, rich.console; from pydantic import BaseModel"
            ),
            **{name: command for name, (command, _) in goals.items()},
            **{job + net: netspec(job, *spec) for job in jobs for net, spec in nets.items()},
        },
        3 * rounds,
    )
    for name, (_, goal) in goals.items():
        work = f"{name} / importing lark, pydantic, typer and rich"
        yield ratio(work, seconds(runs[name]), seconds(runs["imports"]), at_most=goal)
    for job in jobs:
        for net in ("ResNet-152", "DenseNet-121"):
            pairs = zip(runs[job + net], runs[job + "LeNet-5"], strict=True)
            extra = [large.seconds - small.seconds for large, small in pairs]
            yield amount(f"`{job}`: {net} less LeNet-5", extra, "s", 0.15)


def sweep(folder: Path, rounds: int) -> Iterator[Finding]:
    # Keras would need a quarter of an hour for 1,000 settings, so it builds the first ten.
    runs = interleave(
        {
            "netspec": python(PEERS / "sweep.py", "netspec", 1000),
            "keras": python(PEERS / "sweep.py", "keras", 10),
        },
        min(rounds, 3),
    )
    theirs, ours = ([1000 * float(run.output) for run in runs[n]] for n in ("keras", "netspec"))
    work = "Keras / `netspec.analyze()`, for each of 1,000 settings of ResNet-50"
    yield ratio(work, theirs, ours, "ms", at_least=50)
