"""Whole jobs on files: predicting a folder, memory for masks, and identifying examples."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import NETSPEC, PEERS, Finding, interleave, process, ratio, seconds
from netspec.data.examples import Examples
from netspec.data.pools import Pool
from netspec.data.preprocessing import Fitting

_PHOTOS = Path(__file__).with_name("nets") / "photos.net"
_SEGMENTER = """
net Spots {
  input(64x64x3); conv(8, 3x3, pad=same, act=relu); conv(2, 1x1, act=softmax)
  train(batch=32, epochs=1)
}
"""


def _picture(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    """Smooth patches under a little grain, which compress as a photo does."""
    patches = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
    smooth = np.asarray(patches.resize(size, Image.Resampling.BICUBIC))
    return Image.fromarray((smooth * 0.9 + random.integers(0, 24, smooth.shape)).astype(np.uint8))


def predicting(folder: Path, rounds: int) -> Iterator[Finding]:
    """10,000 JPEG files of 500x375: whole commands, each from a cold start."""
    random = np.random.default_rng(0)
    (folder / "new").mkdir()
    for number in range(200):
        (folder / f"train/{number % 10}").mkdir(parents=True, exist_ok=True)
        _picture(random, (500, 375)).save(file := folder / f"train/{number % 10}/{number}.jpg")
        for copy in range(50):
            (folder / f"new/{number}-{copy}.jpg").write_bytes(file.read_bytes())
    run, new = folder / "run", folder / "new"
    process(NETSPEC, "train", _PHOTOS, "--data", folder / "train", "--epochs", 1, "--out", run)
    contenders = {
        "netspec": partial(process, NETSPEC, "predict", run, new, "--format", "csv"),
        "keras": partial(process, sys.executable, PEERS / "keras_predict.py", run, new),
    }
    own, peer = map(seconds, interleave(contenders, rounds).values())
    yield ratio("`predict` on 10,000 JPEG files, beside Keras", peer, own, at_least=2)


def masks(folder: Path, rounds: int) -> Iterator[Finding]:
    random, peaks = np.random.default_rng(0), []
    (folder / "spots.net").write_text(_SEGMENTER)
    for name in ("images", "masks"):
        (folder / "data" / name).mkdir(parents=True)
    for first, count in ((0, 2_000), (2_000, 20_000)):
        for number in range(first, count):
            image = _picture(random, (64, 64))
            image.save(folder / f"data/images/{number}.jpg")
            mask = image.getchannel(0).point(lambda level: 255 * (level > 200))
            mask.save(folder / f"data/masks/{number}.png")
        train = (NETSPEC, "train", folder / "spots.net", "--data", folder / "data")
        peaks.append(
            [process(*train, "--out", folder / f"{count}-{n}").mebibytes for n in range(rounds)]
        )
    work = "Peak memory for 20,000 images and masks, over that for 2,000"
    yield ratio(work, peaks[1], peaks[0], "MiB", at_most=1.2)


def identifying(folder: Path, rounds: int) -> Iterator[Finding]:
    """The look at each example, which also finds its extremes, beside a run of one epoch."""
    random = np.random.default_rng(0)
    pixels, labels = random.integers(0, 256, (60_000, 28, 28), np.uint8), np.arange(60_000) % 10
    kinds = {
        "8-bit": pixels,
        "divided by 255": pixels / np.float32(255),
        "other floats": random.random(pixels.shape, np.float32),
    }
    for name, x in kinds.items():
        np.savez(folder / "data.npz", x=x, y=labels)
        train = (NETSPEC, "train", "lenet_keras", "--data", folder / "data.npz", "--epochs", 1)
        runs, looks = [], []
        for number in range(rounds):
            runs.append(process(*train, "--out", folder / f"{name}-{number}").seconds)
            start = time.perf_counter()
            Pool(Examples(name, (x,), ()), [Fitting(name="x", shape=(28, 28, 1))], None)
            looks.append(time.perf_counter() - start)
        work = f"Identifying 60,000 images, {name}, over one epoch of `lenet_keras`"
        yield ratio(work, looks, runs, at_most=0.05)
