"""Counts the work of unrolling, so that a runaway spec is refused quickly."""

from collections.abc import Sequence

from netspec import limits
from netspec.diagnostics import Span, SpecError
from netspec.ir.values import Symbol
from netspec.syntax import tree

STEPS_FOR_A_PASS = 4
STEPS_FOR_A_FUNCTION = 8
STEPS_FOR_A_NEW_SHAPE = 25
STEPS_FOR_A_REPLAY = 8
STEPS_FOR_SHARING = 20
CHARACTERS_A_STEP = 16

_STEPS_FOR_A_STATEMENT: dict[type, int] = {tree.Apply: 7, tree.Labelled: 11}
_STEPS_FOR_A_CHECK = 20
_COMPOUND = (list, tuple, Symbol)


class LimitError(SpecError):
    """The spec is past a limit. Unlike other errors, this one ends the elaboration."""


class Budget:
    """The steps that are left."""

    __slots__ = ("left",)

    def __init__(self, steps: int = limits.STEPS) -> None:
        self.left = steps

    def spend(self, steps: int, span: Span) -> None:
        self.left -= steps
        if self.left < 0:
            raise LimitError(
                f"unrolling this spec takes more than the limit of {limits.STEPS:,} steps",
                span,
                help="look for a loop or a recursion that is far larger than you meant",
            )

    def weigh(self, value: object, span: Span) -> None:
        """Pay for walking a value, and refuse one that is too long or too deep."""
        if type(value) is str:
            return self.spend(len(value) // CHARACTERS_A_STEP, span)
        level, size = [value], 0
        for _ in range(limits.NESTING):
            lists = [_parts(each) for each in level if isinstance(each, _COMPOUND)]
            if not lists:
                return None
            width = sum(map(len, lists))
            size += width
            check_length(size, span)
            self.spend(2 + len(lists) + width, span)
            level = [item for each in lists for item in each]
        raise LimitError(f"lists nest past the limit of {limits.NESTING}", span)


def steps_for(statement: tree.Statement) -> int:
    """Without its expressions and its body."""
    if type(statement) is tree.Expect:
        return sum(
            _STEPS_FOR_A_CHECK + (check.span.end - check.span.start) // CHARACTERS_A_STEP
            for check in statement.checks
        )
    return _STEPS_FOR_A_STATEMENT.get(type(statement), 2)


def _parts(value: Sequence[object] | Symbol) -> Sequence[object]:
    return (*value.positional, *value.keywords) if isinstance(value, Symbol) else value


def check_length(length: int, span: Span) -> None:
    if length > limits.LIST_LENGTH:
        raise LimitError(f"this makes more than the limit of {limits.LIST_LENGTH:,} items", span)


def too_large(span: Span) -> LimitError:
    return LimitError(f"this number is past the limit of {limits.NUMBER:.0e}", span)
