"""`netspec train` beside the scripts that people would write without it."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib.resources import files
from math import ceil
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

import numpy as np
from PIL import Image

import netspec
from benchmarks.contenders import Trained, by_netspec, by_peer
from benchmarks.drawing import drawn_net
from benchmarks.measuring import PEERS, Finding, interleave, process, ratio
from netspec.tasks import tasks_of

_NETS = Path(__file__).with_name("nets")
_MACS_AN_EPOCH = 8e9


class Job(NamedTuple):
    spec: str
    batch: int
    steps: int
    """In one epoch."""
    settings: Mapping[str, object] = {}
    epochs: int = 2

    def __str__(self) -> str:
        given = "".join(f" {name}={value}" for name, value in self.settings.items())
        return f"`{Path(self.spec).stem}{given}`, batch {self.batch}"

    @property
    def graph(self) -> netspec.Graph:
        return netspec.load(self.spec, **self.settings)

    def arguments(self, data: object) -> list[object]:
        given = [f"--set={name}={value}" for name, value in self.settings.items()]
        return [self.spec, *given, "--data", data, "--batch", self.batch, "--epochs", self.epochs]


Contender = Callable[[], Trained]


def lecture(folder: Path, rounds: int) -> Iterator[Finding]:
    """Two epochs of the lecture's recipe, on the mnist.pkl.gz that `MNIST` names."""
    if not (mnist := os.environ.get("MNIST")):
        yield Finding("`train lenet_keras`", "not measured: set MNIST to the path of mnist.pkl.gz")
        return
    job = Job("lenet_keras", 20, 2500)
    peers = {
        "the lecture's script": partial(by_peer, "lecture_script", mnist, "--epochs", job.epochs),
        "PyTorch": partial(by_peer, "lecture_torch", mnist, job.epochs, 0),
    }
    yield from _race(job, mnist, peers, rounds, goal=2)


def nets(folder: Path, rounds: int) -> Iterator[Finding]:
    for job, goal in (
        (Job("lenet5", 64, 62, epochs=6), 1.3),
        (Job("resnet_cifar", 128, 10), 1.3),
        (Job("mobilenet", 32, 2, {"classes": 10}), 1.3),
        (Job(str(_NETS / "grouped.net"), 32, 20), 3),
    ):
        data = _arrays(job, folder)
        peers = {"a plain `fit`": partial(by_peer, "plain_fit", *job.arguments(data))}
        yield from _race(job, data, peers, rounds, goal)


def photos(folder: Path, rounds: int) -> Iterator[Finding]:
    """JPEG files of 500x375, the usual size in ImageNet, with a photograph's amount of detail."""
    job, random = Job(str(_NETS / "photos.net"), 32, 15, epochs=3), np.random.default_rng(0)
    for part, (digits, labels) in _digits(job).items():
        for index, (digit, label) in enumerate(zip(digits, labels, strict=True)):
            ink = np.asarray(Image.fromarray(digit).resize((500, 375)))[..., None]
            grain = random.integers(48, size=(375, 500, 3))
            path = folder / part / str(label) / f"{index}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((0.8 * ink + grain).astype(np.uint8)).save(path, quality=90)
    peers = {
        "`image_dataset_from_directory`": partial(by_peer, "plain_fit", *job.arguments(folder))
    }
    yield from _race(job, folder, peers, rounds, goal=2)


def defaults(folder: Path, rounds: int) -> Iterator[Finding]:
    """Nets and batch sizes that nothing was tuned on must not be slower than a plain `fit`."""
    few = {"classes": 10}
    for job in (
        Job("alexnet", 16, 2, few),
        Job("alexnet_keras", 16, 2, few),
        Job("zfnet", 16, 2, few),
        Job("vgg", 4, 2, few),
        Job("googlenet", 8, 2, few),
        Job("resnet", 8, 2, few),
        Job("densenet", 4, 2, few),
        Job("unet", 2, 2, {"shape": "188x188x1", "filters": 32}),
        Job("typical_cnn", 32, 50),
        Job("lenet_keras", 1, 1000),
        Job("lenet_keras", 500, 8),
        Job("mobilenet", 50, 4, few | {"width": 0.25, "size": 96}),
        Job(str(_NETS / "grouped.net"), 8, 5, {"groups": 32}),
    ):
        yield _not_slower(str(job), job, folder, rounds)
    for job in (Job("lenet_keras", 20, 200), Job("resnet_cifar", 32, 10)):
        # oneDNN then runs as on a CPU without bfloat16, where the default is float32.
        work = f"{job}, AVX2 only"
        yield _not_slower(work, job, folder, rounds, "float32", ONEDNN_MAX_CPU_ISA="AVX2")


def drawn(folder: Path, rounds: int) -> Iterator[Finding]:
    """Twelve nets and batch sizes, drawn from the seed that DRAW names."""
    random, ratios = Random(int(os.environ.get("DRAW", 0))), {"float32": [], "auto": []}
    for number in range(12):
        text, batch = drawn_net(random, number)
        (spec := folder / f"drawn{number}.net").write_text(text)
        macs = netspec.analyze(spec).totals.macs
        job = Job(
            str(spec), batch, min(4000 // batch, ceil(_MACS_AN_EPOCH / macs / batch)), epochs=4
        )
        arguments = job.arguments(_arrays(job, folder))
        contenders = {
            "plain": partial(by_peer, "plain_fit", *arguments),
            **{name: partial(by_netspec, *arguments, "--precision", name) for name in ratios},
        }
        runs = interleave(contenders, rounds)
        rates = {name: median(run.rate for run in each) for name, each in runs.items()}
        for name, found in ratios.items():
            found.append(rates[name] / rates["plain"])
        measured = ", ".join(
            f"{runs[name][0].precision} {ratios[name][-1]:.2f}x" for name in ratios
        )
        body = "; ".join(line.strip() for line in text.splitlines()[1:-1])
        yield Finding(f"`{body}`, batch {batch}", f"{measured} of {rates['plain']:,.0f} images/s")
    for name, found in ratios.items():
        work = f"Rate over a plain `fit`'s, precision {name}"
        yield Finding(f"{work}: the median", f"{median(found):.2f}x", "≥ 2x", median(found) >= 2)
        yield Finding(f"{work}: the least", f"{min(found):.2f}x", "≥ 1.3x", min(found) >= 1.3)


def whole(folder: Path, rounds: int) -> Iterator[Finding]:
    """What `netspec train lenet5` spends beyond the import and its steps at the steady rate."""
    contenders = {
        "netspec": partial(by_netspec, "lenet5"),
        "import": partial(process, sys.executable, "-c", "import tensorflow, keras"),
    }
    ours, imports = interleave(contenders, rounds).values()
    pairs = zip(ours, imports, strict=True)
    least = [loading.seconds + run.examples_seen / run.rate for run, loading in pairs]
    work = "`train lenet5`, over importing TensorFlow and the steps alone"
    yield ratio(work, [run.seconds for run in ours], least, at_most=1.25)


def gpu(folder: Path, rounds: int) -> Iterator[Finding]:
    """On the back end that KERAS_BACKEND names. GPU_NETS may name some of the nets."""
    backend = os.environ.get("KERAS_BACKEND", "tensorflow")
    on_gpu = {"KERAS_BACKEND": backend, "CUDA_VISIBLE_DEVICES": "0"}
    for job, goal in (
        (Job("lenet_keras", 20, 1000, epochs=3), 10),
        (Job("alexnet", 128, 16, epochs=3), 2),
        (Job("resnet", 256, 8, epochs=3), 2),
    ):
        if job.spec not in os.environ.get("GPU_NETS", job.spec).split():
            continue
        arguments = job.arguments(_arrays(job, folder))
        train = partial(by_netspec, *arguments, "--device", "gpu", **on_gpu)
        contenders = {
            "netspec": train,
            "float32": partial(train, "--precision", "float32"),
            "plain": partial(by_peer, "plain_fit", *arguments, **on_gpu),
        }
        ours, wide, plain = interleave(contenders, rounds).values()
        yield _rates(f"{job}, {ours[0].precision}: rate over a plain `fit`", ours, plain, goal)
        yield _rates("… in float32", wide, plain)
        yield _whole_command(job, ours, plain)


def _not_slower(
    work: str, job: Job, folder: Path, rounds: int, precision: str = "auto", **environment: str
) -> Finding:
    arguments = job.arguments(_arrays(job, folder))
    contenders = {
        "netspec": partial(by_netspec, *arguments, "--precision", precision, **environment),
        "plain": partial(by_peer, "plain_fit", *arguments, **environment),
    }
    ours, plain = interleave(contenders, rounds).values()
    return _rates(f"{work}, {ours[0].precision}: rate over a plain `fit`'s", ours, plain, 1)


def _race(
    job: Job, data: object, peers: Mapping[str, Contender], rounds: int, goal: float
) -> Iterator[Finding]:
    train = partial(by_netspec, *job.arguments(data))
    contenders = {"netspec": train, "float32": partial(train, "--precision", "float32"), **peers}
    runs = interleave(contenders, rounds)
    ours = runs["netspec"]
    for peer in peers:
        # A plain `fit` can be three times slower in one process than in the next.
        runs[peer] = [max(runs[peer], key=lambda run: run.rate)] * rounds
        yield _rates(f"{job}, {ours[0].precision}: rate over {peer}", ours, runs[peer], goal)
        yield _rates("… in float32", runs["float32"], runs[peer])
        yield _whole_command(job, ours, runs[peer])
    # A step multiplies once on the way forward, and twice on the way back.
    flop = 6 * netspec.analyze(job.graph).totals.macs
    shares = (
        f"{name} {flop * median(run.rate for run in each) / _matrix_rate(each[0].precision):.0%}"
        for name, each in runs.items()
    )
    yield Finding("… share of the matrix-product rate", ", ".join(shares))
    accuracies = (f"{name} {each[0].accuracy:.1%}" for name, each in runs.items())
    yield Finding("… test accuracy", ", ".join(accuracies))


def _rates(work: str, ours: list[Trained], theirs: list[Trained], goal: float = 0) -> Finding:
    return ratio(work, [run.rate for run in ours], [run.rate for run in theirs], "images/s", goal)


def _whole_command(job: Job, ours: list[Trained], theirs: list[Trained]) -> Finding:
    times = ([run.seconds for run in runs] for runs in (theirs, ours))
    return ratio(f"… whole command, {job.epochs} epochs of {job.steps:,} steps", *times)


@cache
def _matrix_rate(precision: str) -> float:
    dtype = precision.removeprefix("mixed_")
    return float(process(sys.executable, PEERS / "matrix_rate.py", dtype).output)


def _digits(job: Job) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The three parts, from mnist-5k. Each class comes in turn."""
    stored = np.load(str(files("netspec.data") / "mnist-5k.npz"))
    count, parts = job.batch * job.steps, {}
    for part, source, size in (
        ("train", "train", count),
        ("val", "test", max(10, count // 10)),
        ("test", "test", max(10, count // 4)),
    ):
        x, y = stored[f"x_{source}"].reshape(-1, 28, 28), stored[f"y_{source}"]
        rows = np.resize(np.argsort(y, kind="stable").reshape(10, -1).T, size)
        parts[part] = x[rows], y[rows]
    return parts


def _arrays(job: Job, folder: Path) -> Path:
    """Digits at the net's size. A net with a class for each position learns where the ink is."""
    graph, arrays = job.graph, {}
    (task,), (side, _, channels) = tasks_of(graph, graph.recipe), graph.inputs[0].shape
    side = next((step.args[0] for step in graph.recipe.augment if step.name == "crop"), side)
    for part, (digits, labels) in _digits(job).items():
        arrays[f"x_{part}"] = _resized(digits, (side, side))[..., None].repeat(channels, -1)
        arrays[f"y_{part}"] = _resized(digits, task.positions) // 128 if task.positions else labels
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


def _resized(digits: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return np.stack([Image.fromarray(digit).resize(size) for digit in digits])
