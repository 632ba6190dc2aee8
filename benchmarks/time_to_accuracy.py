"""How much sooner the default recipe reaches an accuracy. Each round has its own seed.

The times are those of training alone, with the first epoch's tracing and without validation.
BODIES may name other nets of nets/cases.net.
"""

import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import mean

from benchmarks.cases import SPEC, fashion_file
from benchmarks.contenders import Trained, by_netspec, by_peer
from benchmarks.measuring import Finding, ratio

_BODIES = os.environ.get("BODIES", "plain strided separable").split()
_EPOCHS = (1, 2, 3, 4, 6, 8, 10)
_LONGEST_LECTURE = 30

Runs = list[Trained]


def sooner(folder: Path, rounds: int) -> Iterator[Finding]:
    """netspec is given more and more epochs, until its mean test accuracy is the peer's."""
    data = fashion_file(folder / "fashion.npz")
    for body in _BODIES:
        net = (SPEC, f"--set=body={body}", "--data", data)
        fit = partial(by_peer, "plain_fit", *net, "--set=optimizer=adam", "--batch=128")

        @cache
        def ours(epochs: int, net: tuple[object, ...] = net) -> Runs:
            return _seeds(partial(by_netspec, *net, "--epochs", epochs), rounds)

        for peer, options, goal in (("plain Keras", (), 10), ("tuned Keras", ("--tuned",), 3)):
            theirs = _seeds(partial(fit, "--epochs=10", *options), rounds)
            target = _accuracy(theirs)
            epochs = next((n for n in _EPOCHS if _accuracy(ours(n)) >= target), _EPOCHS[-1])
            work = f"`{body}`: ten epochs of {peer}, over {epochs} of netspec"
            yield from _compared(work, theirs, ours(epochs), goal, target)


def mnist(folder: Path, rounds: int) -> Iterator[Finding]:
    """The script stops after the first epoch that has 99% on the test part."""
    if not (data := os.environ.get("MNIST")):
        yield Finding("99% on MNIST", "not measured: set MNIST to the path of mnist.pkl.gz")
        return
    lecture = partial(by_peer, "lecture_script", data, "--epochs", _LONGEST_LECTURE, "--until=0.99")
    theirs, ours = _in_turn(lecture, partial(by_netspec, "fast_mnist", "--data", data), rounds)
    yield from _compared(
        "99% on MNIST: the lecture's script, over `fast_mnist`", theirs, ours, 20, 0.99
    )


def fashion(folder: Path, rounds: int) -> Iterator[Finding]:
    train = partial(by_netspec, "--data", fashion_file(folder / "fashion.npz"))
    resnet = partial(train, "resnet_cifar", "--set=shape=28x28x1", "--epochs=10")
    theirs, ours = _in_turn(resnet, partial(train, "fast_fashion"), rounds)
    work = "Ten epochs of `resnet_cifar`, over `fast_fashion`"
    yield from _compared(work, theirs, ours, 4, _accuracy(theirs))


def _seeds(train: Callable[..., Trained], rounds: int) -> Runs:
    return [train("--seed", seed) for seed in range(rounds)]


def _in_turn(
    first: Callable[..., Trained], second: Callable[..., Trained], rounds: int
) -> tuple[Runs, ...]:
    pairs = [(first("--seed", seed), second("--seed", seed)) for seed in range(rounds)]
    return tuple(map(list, zip(*pairs, strict=True)))


def _accuracy(runs: Runs) -> float:
    return mean(run.accuracy for run in runs)


def _compared(work: str, theirs: Runs, ours: Runs, goal: float, target: float) -> Iterator[Finding]:
    times = ([run.training_seconds for run in runs] for runs in (theirs, ours))
    yield ratio(work, *times, at_least=goal)
    each = " / ".join(", ".join(f"{run.accuracy:.2%}" for run in runs) for runs in (theirs, ours))
    yield Finding("… test accuracy", each, f"mean ≥ {target:.2%}", _accuracy(ours) >= target)
