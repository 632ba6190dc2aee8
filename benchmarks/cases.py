"""Unlike jobs for a recipe, made from Fashion-MNIST and the digits that ship with netspec."""

import os
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from netspec.data.readers.archives import idx_files, read_idx

SPEC = Path(__file__).with_name("nets") / "cases.net"
FASHION = Path(os.environ.get("FASHION", "/usr/share/datasets/fashion-mnist"))
"""The folder of its four IDX files. The default is where Debian's package puts them."""

_SCORED = 2000
Examples = tuple[np.ndarray, np.ndarray]


class Case(NamedTuple):
    settings: Mapping[str, object]
    source: Callable[[int], Examples]
    examples: int
    after: "Case | None" = None
    """The case whose weights it starts from."""

    def arrays(self) -> dict[str, np.ndarray]:
        """The same examples validate and test for every seed."""
        sizes = {"val": _SCORED, "test": _SCORED, "train": self.examples}
        x, y = self.source(sum(sizes.values()))
        ends = np.cumsum([*sizes.values()])[:-1]
        return {
            f"{side}_{part}": some
            for side, values in (("x", x), ("y", y))
            for part, some in zip(sizes, np.split(values, ends), strict=True)
        }


@cache
def fashion(part: str = "train") -> Examples:
    examples = read_idx(FASHION, idx_files(FASHION)).parts[part]
    return examples.inputs[0].reshape(-1, 28, 28), examples.labels[0]


def fashion_file(path: Path) -> Path:
    """All of it, with the last tenth of its training part for validation."""
    arrays = {}
    for side, train, test in zip("xy", fashion(), fashion("test"), strict=True):
        parts = {"train": train[:54_000], "val": train[54_000:], "test": test}
        arrays |= {f"{side}_{name}": each for name, each in parts.items()}
    np.savez(path, **{k: each[..., None] if k[0] == "x" else each for k, each in arrays.items()})
    return path


def clothes(count: int) -> Examples:
    return fashion()[0][:count], fashion()[1][:count]


def digits(count: int) -> Examples:
    stored = np.load(str(files("netspec.data") / "mnist-5k.npz"))
    x, y = (np.concatenate([stored[f"{side}_train"], stored[f"{side}_test"]]) for side in "xy")
    rows = np.random.default_rng(0).permutation(len(y))[:count]
    return x[rows].reshape(-1, 28, 28), y[rows]


def mislabelled(count: int) -> Examples:
    """A fifth of the training labels are random."""
    (x, y), random = clothes(count), np.random.default_rng(0)
    is_random = (random.random(count) < 0.2) & (np.arange(count) >= 2 * _SCORED)
    return x, np.where(is_random, random.integers(10, size=count), y)


def shapes_in_noise(count: int) -> Examples:
    """Signals of 96 steps, in each of which one of ten short curves stands somewhere."""
    random = np.random.default_rng(0)
    curves, labels = random.normal(size=(10, 6)), random.integers(10, size=count)
    x = random.normal(0, 0.5, (count, 96)).astype(np.float32)
    for signal, label in zip(x, labels, strict=True):
        length = random.integers(14, 26)
        start = random.integers(96 - length)
        signal[start : start + length] += np.interp(
            np.linspace(0, 5, length), range(6), curves[label]
        )
    return x[..., None], labels


def ink_on_clothes(count: int) -> Examples:
    """The mask is the digit that has been drawn over a piece of clothing."""
    ink = np.resize(digits(count)[0], (count, 28, 28))
    return np.maximum(clothes(count)[0], ink // 4 * 3), (ink > 127).astype(np.uint8)


def turned(source: Callable[[int], Examples], count: int) -> Examples:
    """The target is the angle by which an image has been turned, in degrees."""
    angles = np.random.default_rng(0).uniform(-45, 45, count).astype(np.float32)
    pairs = zip(source(count)[0], angles, strict=True)
    return np.stack([Image.fromarray(x).rotate(a, Image.BILINEAR) for x, a in pairs]), angles


def brightness(count: int) -> Examples:
    """The targets are the mean levels of an image's upper and lower half."""
    x = clothes(count)[0]
    return x, x.reshape(count, 2, -1).mean(axis=-1, dtype=np.float32)


_PRETRAINED = Case({"body": "strided"}, clothes, 6000)

CHOSEN_ON = {
    "plain": Case({"body": "plain"}, clothes, 3000),
    "batch norm": Case({"body": "strided"}, clothes, 3000),
    "residual": Case({"body": "skips"}, clothes, 2000),
    "depthwise": Case({"body": "separable"}, clothes, 2000),
    "attention": Case({"body": "transformer"}, clothes, 2000),
    "signals": Case({"body": "waves", "shape": "96x1"}, shapes_in_noise, 2000),
    "segmentation": Case({"body": "hourglass", "outputs": 2}, ink_on_clothes, 200),
    "regression": Case(
        {"body": "plain", "outputs": 1, "gives": "linear"}, partial(turned, clothes), 2000
    ),
    "200 examples": Case({"body": "plain"}, digits, 200),
    "fine-tuning": Case({"body": "strided"}, digits, 300, after=_PRETRAINED),
    "a wide last layer": Case({"body": "wide_head"}, clothes, 3000),
    "wrong labels": Case({"body": "plain"}, mislabelled, 3000),
}
CHECKED_ON = {
    "deep, without norms": Case({"body": "deep"}, digits, 1000),
    "tanh and sigmoid": Case({"body": "perceptron"}, clothes, 3000),
    "wrong labels, with norms": Case({"body": "skips"}, mislabelled, 2000),
    "300 signals": Case({"body": "waves", "shape": "96x1"}, shapes_in_noise, 300),
    "50 examples": Case({"body": "strided"}, digits, 50),
    "two targets": Case({"body": "skips", "outputs": 2, "gives": "linear"}, brightness, 1000),
}
