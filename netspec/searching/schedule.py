"""How a search spends its time: the lengths of its rounds, and the epochs of its winner."""

import re
from itertools import accumulate, pairwise
from math import ceil, floor, inf
from statistics import mean
from time import monotonic
from typing import NamedTuple

from netspec.diagnostics import TrainingError

GROWTH = 4
"""From round to round, trials grow so much longer, and so much fewer."""

# Training the winner for longer gains more than choosing it more finely.
_WINNER_SHARE = 0.65
_FEWEST_EPOCHS = 3
_FEWEST_STEPS = 40
_MOST_CANDIDATES = 1024
# A forward pass takes about this share of a training step.
_FORWARD = 0.4
_STATISTICS_EXAMPLES = 2048
# Writing a checkpoint; and the pictures, the table and the end of the process.
_EPOCH_SECONDS, CLOSING_SECONDS = 0.05, 3
_UNITS = {"h": 3600, "m": 60, "s": 1}
_NUMBER = r"(\d+(?:\.\d+)?)"


def seconds_of(time: float | str) -> float:
    """From seconds, or from a text such as `90s`, `10m` or `1h30m`."""
    text = str(time).lower()
    text += "s" * bool(re.fullmatch(_NUMBER, text))
    parts = re.fullmatch("".join(f"(?:{_NUMBER}{unit})?" for unit in _UNITS), text)
    counts = zip(parts.groups("0"), _UNITS.values(), strict=True) if parts else ()
    if not (seconds := sum(float(count) * worth for count, worth in counts)):
        raise TrainingError(f"`{time}` is no length of time", help="write 90s, 10m or 1h30m")
    return seconds


class Clock:
    """It starts when it is made. Without a limit, nothing is ever late."""

    def __init__(self, seconds: float | None) -> None:
        self._start, self.seconds = monotonic(), seconds or inf

    @property
    def elapsed(self) -> float:
        return monotonic() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.elapsed

    def is_past(self, share: float, after: float = 0) -> bool:
        """Whether that share of the time will have gone, `after` more seconds."""
        return self.elapsed + after > share * self.seconds


class Sizes(NamedTuple):
    """The examples in each part and in a batch, and the most epochs that the winner may get."""

    train: int
    validation: int
    test: int
    batch: int
    epochs: int


class Speed(NamedTuple):
    """In seconds: building and compiling a net, and training it on one example."""

    start: float
    example: float

    def epoch(self, sizes: Sizes, examples: int = 0) -> float:
        examples = examples or sizes.train
        forward = sizes.validation + min(examples, _STATISTICS_EXAMPLES)
        return self.example * (examples + _FORWARD * forward) + _EPOCH_SECONDS

    def trial(self, sizes: Sizes, examples: int) -> float:
        epochs, each = in_epochs(examples, sizes.train)
        return self.start + epochs * self.epoch(sizes, each)

    def closing(self, sizes: Sizes) -> float:
        """From the winner's last epoch to the end. It is built and compiled again, for its test."""
        return self.start + 2 * _FORWARD * self.example * sizes.test + CLOSING_SECONDS

    def training_time(self, sizes: Sizes, left: float) -> float:
        """What a whole run that takes `left` seconds has for its epochs."""
        return left - self.start - self.closing(sizes)


class Schedule(NamedTuple):
    lengths: tuple[int, ...]
    """For each round, the examples that a trial trains on."""
    ends: tuple[float, ...]
    """For each round, the share of the time by which it is over."""
    seconds: tuple[float, ...]
    """For each round, what a trial is expected to take."""
    slowest: float = 1
    """The greatest share of the pilot's MACs that leaves the winner some epochs."""


def in_epochs(examples: int, part: int) -> tuple[int, int]:
    """A trial's length, as its epochs and the examples in each."""
    return (1, examples) if examples < part else (round(examples / part), part)


def promoted(count: int) -> int:
    """How many of those that finish a round go on."""
    return max(2, ceil(count / GROWTH))


def untimed(sizes: Sizes, candidates: int) -> Schedule:
    """The last round takes a quarter of the winner's length."""
    lengths = _lengths(sizes, len(_counts(candidates)), inf)
    ends = [(1 - _WINNER_SHARE) * (place + 1) / len(lengths) for place in range(len(lengths))]
    return Schedule(lengths, tuple(ends), (0,) * len(lengths))


def timed(sizes: Sizes, candidates: int, speed: Speed, elapsed: float, total: float) -> Schedule:
    """As many candidates as get a trial that trains for as long as it takes to start one."""
    free = speed.training_time(sizes, total - elapsed)
    slowest = min(1, max(0, _WINNER_SHARE * free) / (_FEWEST_EPOCHS * speed.epoch(sizes)))
    speed = speed._replace(example=speed.example * (slowest or 1))
    epochs = max(1, min(sizes.epochs, floor(_WINNER_SHARE * free / speed.epoch(sizes))))
    for_trials, sizes = free - epochs * speed.epoch(sizes), sizes._replace(epochs=epochs)

    def costs(count: int, first: float) -> list[float]:
        counts = _counts(count)
        lengths = _lengths(sizes, len(counts), first)
        return [n * speed.trial(sizes, each) for n, each in zip(counts, lengths, strict=False)]

    first = speed.start / speed.example
    options = range(2, min(candidates, _MOST_CANDIDATES) + 1)
    if not (count := max((n for n in options if sum(costs(n, first)) <= for_trials), default=0)):
        return Schedule((), (), (), slowest)
    while first < sizes.train * epochs and sum(costs(count, 1.1 * first)) <= for_trials:
        first *= 1.1
    lengths, spent = _lengths(sizes, len(_counts(count)), first), costs(count, first)
    ends = [(elapsed + for_trials * each / sum(spent)) / total for each in accumulate(spent)]
    return Schedule(lengths, tuple(ends), tuple(speed.trial(sizes, n) for n in lengths), slowest)


def _counts(candidates: int) -> list[int]:
    counts = [candidates]
    while counts[-1] > GROWTH:
        counts.append(promoted(counts[-1]))
    return counts


def _lengths(sizes: Sizes, rounds: int, first: float) -> tuple[int, ...]:
    """A round that could be no longer than the one before it is left out."""
    whole = sizes.train * sizes.epochs
    first = min(first, whole / GROWTH**rounds)
    least = min(whole, _FEWEST_STEPS * sizes.batch)
    wanted = (max(least, round(first * GROWTH**place)) for place in range(rounds))
    return tuple(dict.fromkeys(a * b for a, b in (in_epochs(n, sizes.train) for n in wanted)))


class Pace:
    """Tells the winner's run, before each epoch, how many more it has time for."""

    def __init__(self, clock: Clock, speed: Speed, sizes: Sizes) -> None:
        self._clock = clock
        self._epoch, self._closing = speed.epoch(sizes), speed.closing(sizes)
        self._starts: list[float] = []

    def __call__(self) -> int:
        self._starts.append(self._clock.elapsed)
        # The first epoch includes compiling.
        recent = [end - start for start, end in pairwise(self._starts[1:][-4:])]
        epoch = mean(recent) if recent else self._epoch
        # A machine that has slowed down will be slower to close too.
        closing = self._closing * min(2, max(1, epoch / self._epoch))
        return floor((self._clock.left - closing) / epoch)
