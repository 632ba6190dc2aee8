"""Checks an expectation against the figure that it speaks of."""

from typing import Literal, NamedTuple

from netspec.diagnostics import Diagnostic
from netspec.ir.figures import COMPARISONS
from netspec.ir.graph import Expectation
from netspec.ir.shapes import Shape, shape_text

Actual = int | Shape | None


class Verdict(NamedTuple):
    expectation: Expectation
    status: Literal["passed", "failed", "skipped"]
    actual: Actual
    reason: str = ""
    """Why the net has no such figure."""

    @property
    def text(self) -> str:
        """`C1: params == 156`, or `params == 60_000` for the whole net."""
        subject, text = self.expectation.subject, self.expectation.text
        return f"{subject}: {text}" if subject else text

    @property
    def actual_text(self) -> str:
        if isinstance(self.actual, int):
            return f"{self.actual:,}"
        return shape_text(self.actual) if self.actual else "none"

    def diagnostic(self) -> Diagnostic:
        """The error that a failure stands for."""
        label = self.reason or f"{self.expectation.figure} is {self.actual_text}"
        return Diagnostic(f"the expectation `{self.text}` fails", self.expectation.span, label)


def judge(expectation: Expectation, actual: Actual) -> Verdict:
    if not expectation.applies:
        return Verdict(expectation, "skipped", actual)
    return Verdict(expectation, "passed" if _holds(expectation, actual) else "failed", actual)


def without_figure(expectation: Expectation, reason: str) -> Verdict:
    return Verdict(expectation, "failed" if expectation.applies else "skipped", None, reason)


def _holds(expectation: Expectation, actual: Actual) -> bool:
    sign, expected = expectation.operator, expectation.value
    if isinstance(expected, tuple):
        if not isinstance(actual, tuple):
            return sign == "!="
        if expectation.figure == "receptive_field" and len(expected) == 1:
            expected *= len(actual)
        if sign in ("==", "!="):
            return COMPARISONS[sign](actual, expected)
        return len(actual) == len(expected) and all(map(COMPARISONS[sign], actual, expected))
    assert isinstance(actual, int)
    if sign == "~":
        return -expectation.precision <= 2 * (actual - expected) < expectation.precision
    return COMPARISONS[sign](actual, expected)
