"""Repeats the figures of docs/training.md. Each run is a process of its own.

python benchmarks/accuracy/check.py lenet5 --mnist mnist.pkl.gz --jobs 2
"""

import argparse
import hashlib
import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import sets

import netspec
from netspec.catalogue import shipped

SEEDS = (0, 1, 2)


class Job(NamedTuple):
    title: str
    spec: str
    options: dict
    settings: dict | None = None
    recipe: str = ""
    """In place of the spec's own."""
    goal: float = 0
    """The least test accuracy."""


def lenet5(given, scratch):
    """The shipped recipe, with and without augmentation."""
    for seed in SEEDS:
        yield Job(f"mnist-5k, seed {seed}", "lenet5", {"seed": seed}, goal=0.97)
        full = {"data": given.mnist, "seed": seed}
        yield Job(f"MNIST, seed {seed}", "lenet5", full, goal=0.9906)
        yield Job(f"MNIST, seed {seed}, no augmentation", "lenet5", full | {"augment": False})


def recipes(given, scratch):
    """Candidates for LeNet-5's recipe, scored on MNIST's validation part."""
    affine = "shift(1.5), rotate(10), zoom(0.1)"
    candidates = [
        ("shift(1)", 0.002, 0.1, 16, 64),
        ("shift(1)", 0.008, 0.03, 32, 64),
        ("shift(1.5)", 0.008, 0.03, 32, 64),
        (affine, 0.008, 0.03, 32, 64),
        (affine, 0.008, 0.03, 64, 64),
        (affine, 0.004, 0.05, 64, 64),
        (affine, 0.016, 0.01, 64, 64),
        (affine, 0.008, 0.03, 128, 64),
    ]
    for count in (3600, 50_000):
        data = sets.mnist_without_test(given.mnist, scratch / f"{count}.npz", count)
        for augment, lr, decay, temperature, batch in candidates:
            varied = (
                f"augment=[{augment}], lr={lr}, weight_decay={decay}, batch={batch},"
                f" loss=cross_entropy({temperature})"
            )
            fixed = "fit=pad, optimizer=adamw, schedule=cosine, epochs=30, label_smoothing=0.1"
            yield Job(f"{count}: {varied}", "lenet5", {"data": data}, recipe=f"{varied}, {fixed}")


def lecture(given, scratch):
    """The lecture's LeNet with the lecture's recipe."""
    for seed in SEEDS:
        yield Job(f"lenet_keras, seed {seed}", "lenet_keras", {"data": given.mnist, "seed": seed})


def fashion(given, scratch):
    """ResNet-20 on Fashion-MNIST."""
    options = {"data": given.fashion, "epochs": 30}
    yield Job("ResNet-20, Fashion-MNIST", "resnet_cifar", options, {"shape": "28x28x1"}, goal=0.92)


def overfit(given, scratch):
    """Large nets learn a few images by heart."""
    images = {"data": sets.digit_folder(scratch / "digits")}
    recipe = "lr=2e-4, schedule=cosine, warmup=1, batch=16, epochs=25"
    yield Job("AlexNet", "alexnet", images, {"classes": 10}, recipe, goal=0.99)
    yield Job("GoogLeNet", "googlenet", images, {"classes": 10, "aux": True}, recipe, goal=0.99)
    masks = {"data": sets.digit_masks(scratch / "masks.npz"), "epochs": 12}
    yield Job("U-Net", "unet", masks, goal=0.99)


def repeat(given, scratch):
    """Pairs of runs with one seed, whose weights must have the same digest."""
    images = {"data": sets.noise(scratch / "noise.npz", 256, (224, 224, 3), 10), "epochs": 2}
    for _ in range(2):
        yield Job("LeNet-5", "lenet5", {"epochs": 2})
        yield Job("ResNet-18", "resnet", images, {"depth": 18, "classes": 10}, "batch=32")


CHECKS = {check.__name__: check for check in (lenet5, recipes, lecture, fashion, overfit, repeat)}


def run(job, out):
    text = shipped()[job.spec].read_text(encoding="utf-8")
    if job.recipe:
        text = re.sub(r"(?ms)^  train\(.*\)$", f"  train({job.recipe})", text)
    start = perf_counter()
    graph = netspec.loads(text, **job.settings or {})
    metrics = netspec.train(graph, out=out, own_process=True, **job.options).metrics
    seconds = perf_counter() - start

    import keras

    weights = keras.saving.load_model(out / "model.keras").get_weights()
    digest = hashlib.sha256(b"".join(each.tobytes() for each in weights)).hexdigest()[:8]
    met = metrics.test_accuracy >= job.goal
    return met, (
        f"{job.title}: error {1 - metrics.test_accuracy:.2%}{'' if met else ' MISSED'},"
        f" loss {metrics.test_loss:.4f}, {metrics.images_per_second:,.0f} images/s,"
        f" {seconds:.0f} s, {metrics.device_name}, {metrics.backend}, {metrics.precision},"
        f" weights {digest}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--mnist", type=Path, default="mnist.pkl.gz")
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go side by side")
    given = parser.parse_args()
    spawn, failures = multiprocessing.get_context("spawn"), 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(given.jobs, spawn, max_tasks_per_child=1) as pool,
    ):
        jobs = [job for name in given.checks for job in CHECKS[name](given, Path(scratch))]
        running = {pool.submit(run, job, Path(scratch, str(n))): job for n, job in enumerate(jobs)}
        for done in as_completed(running):
            error = done.exception()
            met, line = (False, f"{running[done].title}: {error}") if error else done.result()
            failures += not met
            print(line, flush=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
