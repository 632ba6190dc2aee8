"""The operators and functions of the language, on finished values."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from netspec import limits
from netspec.diagnostics import Span, SpecError, listed
from netspec.elaborate.budget import check_length, too_large
from netspec.ir.figures import COMPARISONS
from netspec.ir.layers.arguments import ArgumentError, UnknownNameError, number, refuse
from netspec.ir.values import Symbol, brief, whole
from netspec.syntax.building import checked_string

ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_NUMBERS = (int, float)


def calculate(sign: str, left: object, right: object, span: Span) -> object:
    if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
        return _on_numbers(sign, left, right, span)
    if isinstance(left, tuple) or isinstance(right, tuple):
        lefts, rights = _spread(left, right), _spread(right, left)
        if len(lefts) != len(rights):
            raise SpecError(f"{brief(left)} and {brief(right)} differ in length", span)
        return tuple([calculate(sign, a, b, span) for a, b in zip(lefts, rights, strict=True)])
    if sign == "+" and isinstance(left, str) and isinstance(right, str):
        return checked_string(left + right, span)
    if sign == "+" and isinstance(left, list) and isinstance(right, list):
        check_length(len(left) + len(right), span)
        return left + right
    items, count = (left, whole(right)) if isinstance(left, list) else (right, whole(left))
    if sign == "*" and isinstance(items, list) and count is not None:
        check_length(max(1, len(items)) * count, span)
        return items * max(0, count)
    raise _misfit(sign, left, right, span)


def _spread(value: object, other: Any) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else (value,) * len(other)


def _on_numbers(sign: str, left: float, right: float, span: Span) -> object:
    if sign == "**" and left and right * math.log(abs(left)) > math.log(limits.NUMBER) + 1:
        raise too_large(span)
    try:
        result = ARITHMETIC[sign](left, right)
    except ZeroDivisionError:
        raise SpecError("division by zero", span) from None
    if isinstance(result, complex):
        raise SpecError(f"{brief(left)} has no real power {brief(right)}", span)
    if abs(result) > limits.NUMBER:
        raise too_large(span)
    return result


def compare(sign: str, left: object, right: object, span: Span) -> bool:
    try:
        return COMPARISONS[sign](left, right)
    except TypeError:
        raise _misfit(sign, left, right, span) from None


def _misfit(sign: str, left: object, right: object, span: Span) -> Exception:
    for operand in (left, right):
        if isinstance(operand, Symbol):
            return UnknownNameError(operand)
    return SpecError(f"`{sign}` does not work on {brief(left)} and {brief(right)}", span)


def as_integer(value: object) -> int:
    result = whole(value)
    return refuse(value, "a whole number") if result is None else result


def as_sequence(value: object) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else refuse(value, "a list")


def _range(span: Span, *bounds: object) -> list[int]:
    integers = [*map(as_integer, bounds)]
    if integers[2:] == [0]:
        raise ArgumentError("must not be a step of 0")
    numbers = range(*integers)[: limits.LIST_LENGTH + 1]
    check_length(len(numbers), span)
    return list(numbers)


def _extreme(pick: Callable[..., object]) -> Callable[..., object]:
    def function(span: Span, *values: object) -> object:
        candidates = as_sequence(values[0]) if len(values) == 1 else values
        if not candidates:
            raise ArgumentError("must not be an empty list")
        return pick(candidates, key=_checked_number)

    return function


def _checked_number(value: Any) -> Any:
    number(value)
    return value


def _sum(span: Span, values: object) -> object:
    total: object = 0
    for value in as_sequence(values):
        total = calculate("+", total, value, span)
    return total


def _rounding(direction: Callable[..., object]) -> Callable[..., object]:
    def function(span: Span, value: object, *digits: object) -> object:
        if isinstance(value, tuple):
            return tuple([function(span, item, *digits) for item in value])
        places = [max(-40, min(40, as_integer(each))) for each in digits]
        # So that ceil(100 * 0.55) is 55, although that product is a little more.
        exact = whole(_checked_number(value))
        return direction(value if exact is None else exact, *places)

    return function


def _zip(span: Span, *lists: object) -> list[tuple[object, ...]]:
    return list(zip(*map(as_sequence, lists), strict=False))


def _enumerate(span: Span, values: object, start: object = 0) -> list[tuple[int, object]]:
    return list(enumerate(as_sequence(values), as_integer(start)))


def _index(span: Span, values: object, *wanted: object) -> int:
    choices = as_sequence(values)
    if not wanted:
        raise ArgumentError("is missing: the value to look for")
    if wanted[0] not in choices:
        raise SpecError(
            f"{brief(wanted[0])} is not one of {listed(map(brief, choices[:20] or [[]]))}", span
        )
    return choices.index(wanted[0])


FUNCTIONS: dict[str, tuple[Callable[..., object], int | None]] = {
    "range": (_range, 3),
    "len": (lambda span, values: len(as_sequence(values)), 1),
    "min": (_extreme(min), None),
    "max": (_extreme(max), None),
    "sum": (_sum, 1),
    "zip": (_zip, None),
    "enumerate": (_enumerate, 2),
    "index": (_index, 2),
    "round": (_rounding(round), 2),
    "ceil": (_rounding(math.ceil), 1),
    "floor": (_rounding(math.floor), 1),
}
"""By name: the function, and the most arguments that it takes. Each needs at least one."""
