"""Pairs the items of two sequences in order, so that few are left over or differ."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from operator import eq

_SHORT_GAP = 100

Keys = Sequence[Sequence[Hashable]]
"""For each item: the things that it may be matched by, the best evidence first."""


def align(before: Keys, after: Keys) -> list[tuple[int, int]]:
    """The indices of the pairs. What one key leaves unpaired is tried with the next."""
    levels = []
    for level in range(len(before[0])):
        codes: dict[Hashable, int] = {}
        old, new = (
            [codes.setdefault(keys[level], len(codes)) for keys in side] for side in (before, after)
        )
        levels.append((old, new))
    return list(_pairs(levels, range(len(before)), range(len(after)), whole=True))


def _pairs(
    levels: list[tuple[list[int], list[int]]], left: range, right: range, whole: bool = False
) -> Iterator[tuple[int, int]]:
    if not (levels and left and right):
        return
    (old, new), *weaker = levels
    i, j = left.start, right.start
    for a, b in _equal_items(old[left.start : left.stop], new[right.start : right.stop], whole):
        yield from _pairs(weaker, range(i, left[a]), range(j, right[b]))
        yield left[a], right[b]
        i, j = left[a] + 1, right[b] + 1
    yield from _pairs(weaker, range(i, left.stop), range(j, right.stop))


def _equal_items(old: list[int], new: list[int], whole: bool) -> Iterator[tuple[int, int]]:
    """Of the equally short edit scripts, the one that pairs items earliest.

    So a repeat that is added comes whole, after those that both sides have.
    """
    head = _common(old, new)
    tail = _common(reversed(old[head:]), reversed(new[head:]))
    old_end, new_end = len(old) - tail, len(new) - tail
    middle = _common_runs(old[head:old_end], new[head:new_end], whole)
    runs = [
        (0, 0, head),
        *((head + a, head + b, n) for a, b, n in middle),
        (old_end, new_end, tail),
    ]
    i = j = 0
    for old_start, new_start, length in runs:
        for step in range(length):
            a, b = old_start + step, new_start + step
            if (a == i or b == j) and old[i] == new[j]:
                a, b = i, j
            yield a, b
            i, j = a + 1, b + 1


def _common(old: Iterable[int], new: Iterable[int]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _common_runs(old: list[int], new: list[int], whole: bool) -> list[tuple[int, int, int]]:
    """Where each run of equal items starts on either side, and its length."""
    if set(old).isdisjoint(new):
        return []  # as after a single edit, which is spared the import
    from rapidfuzz.distance import Indel, Levenshtein

    if whole or min(len(old), len(new)) > _SHORT_GAP:
        # Substitutions keep far-off lookalikes apart. The hint starts the search in a narrow band.
        edits = Levenshtein.editops(old, new, score_hint=1)
    else:
        edits = Indel.editops(old, new)
    return [(run.a, run.b, run.size) for run in edits.as_matching_blocks()]
