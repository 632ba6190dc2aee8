"""The report's confusion matrix of a run."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from netspec.tasks.scores import Score

_MOST_CLASSES = 40
_MOST_PAIRS = 5


class Pair(NamedTuple):
    true: str
    predicted: str
    times: int
    out_of: int
    """The size of the true class."""


class Confusion(NamedTuple):
    names: list[str]
    rows: list[list[int]]
    most_wrong: int
    """The largest count off the diagonal."""
    pairs: list[Pair]
    """The commonest mistakes, among all the classes."""
    tied: int
    """How many further pairs are confused as often as the last of those."""


def confusion(score: "Score") -> Confusion:
    """Of many classes, those that take part in the most mistakes."""
    matrix = score.confusion
    columns = [sum(column) for column in zip(*matrix, strict=True)]
    wrong = [sum(row) + columns[n] - 2 * row[n] for n, row in enumerate(matrix)]
    kept = sorted(sorted(range(len(matrix)), key=lambda n: -wrong[n])[:_MOST_CLASSES])
    names, sizes = score.class_names, [*map(sum, matrix)]
    pairs = [
        Pair(names[true], names[predicted], times, sizes[true])
        for true, row in enumerate(matrix)
        for predicted, times in enumerate(row)
        if times and true != predicted
    ]
    pairs.sort(key=lambda pair: (-pair.times, pair.out_of))
    return Confusion(
        [names[n] for n in kept],
        [[matrix[true][predicted] for predicted in kept] for true in kept],
        max((matrix[a][b] for a in kept for b in kept if a != b), default=0),
        pairs[:_MOST_PAIRS],
        sum(pair.times == pairs[_MOST_PAIRS - 1].times for pair in pairs[_MOST_PAIRS:]),
    )
