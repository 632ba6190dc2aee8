"""Turns the comparisons of an `expect` statement into checked data."""

from decimal import Decimal

from netspec.diagnostics import SpecError, did_you_mean, listed
from netspec.elaborate.expressions import blaming
from netspec.elaborate.scopes import Tensor
from netspec.ir.figures import FIGURES, SHAPE_FIGURES, WHOLE_NET_FIGURES
from netspec.ir.graph import Expectation, Region
from netspec.ir.layers.arguments import number, shape_of
from netspec.ir.shapes import Shape
from netspec.ir.values import whole
from netspec.syntax import tree
from netspec.syntax.building import digits_and_unit

_OTHER_WORDS = {"parameters": "params", "weights": "params", "layers": "depth", "arena": "ram"}


def expectation(
    check: tree.Check, value: object, subject: Tensor | None, as_written: bool
) -> Expectation:
    """`as_written` is false when `--set` has made the net differ from what the spec describes."""
    figure = check.figure.name.lower()
    if figure not in FIGURES:
        help = did_you_mean(_OTHER_WORDS.get(figure, figure), FIGURES)
        help = help or f"the figures are {listed(FIGURES, 'and')}"
        raise SpecError(f"unknown figure `{check.figure.name}`", check.figure.span, help=help)
    if figure in WHOLE_NET_FIGURES and subject:
        raise SpecError(f"`{figure}` is a figure of the whole net only", check.figure.span)
    expected: float | Shape
    with blaming(f"the expected `{figure}`", check.value.span):
        if figure in SHAPE_FIGURES:
            expected = shape_of(value)
        else:
            expected = number(value) if (exact := whole(value)) is None else exact
    precision = 0.0
    if check.operator == "~":
        if type(check.value) is not tree.Literal or figure in SHAPE_FIGURES:
            help = "it holds when a count rounds to the digits written, as in `params ~ 60M`"
            raise SpecError("`~` takes a count and a plain number", check.span, help=help)
        digits, unit = digits_and_unit(check.value.span.text)
        precision = float(unit * Decimal(10) ** max(-30, min(30, int(digits.as_tuple().exponent))))
    return Expectation(
        " ".join(check.span.text.split()),
        check.span,
        subject.name if subject else "",
        Region(subject.start, subject.stop, subject.node.name) if subject else None,
        figure,
        check.operator,
        expected,
        precision,
        applies=as_written or check.operator in ("<", "<=", ">", ">="),
    )
