"""Places buffers in one block of memory, as TensorFlow Lite Micro's greedy planner does."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

_ALIGNMENT = 16


class Buffer(NamedTuple):
    size: int
    first: int
    last: int
    """The first and the last step that need it."""


def aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def planned_size(buffers: Sequence[Buffer]) -> int:
    """The largest goes first, and of equals the later one, each into the lowest gap that fits."""
    sizes = [aligned(each.size) for each in buffers]
    taken: list[list[tuple[int, int]]] = [[] for _ in range(max(b.last for b in buffers) + 1)]
    begun: list[list[tuple[int, int]]] = [[] for _ in taken]
    top = 0
    for size, index in sorted(zip(sizes, range(len(sizes)), strict=True), reverse=True):
        _, first, last = buffers[index]
        start = 0
        # A buffer that overlaps this one is there at its first step, or begins at a later one.
        for low, high in sorted(chain(taken[first], *begun[first + 1 : last + 1])):
            if low - start >= size:
                break
            start = max(start, high)
        place = (start, start + size)
        for step in (begun[first], *taken[first : last + 1]):
            step.append(place)
        top = max(top, start + size)
    return top


def alive_by_step(buffers: Sequence[Buffer]) -> list[int]:
    changes = [0] * (max(each.last for each in buffers) + 2)
    for size, first, last in buffers:
        changes[first] += size
        changes[last + 1] -= size
    return [*accumulate(changes[:-1])]
