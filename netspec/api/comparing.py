"""Comparing two nets, or several runs."""

from os import PathLike
from typing import TYPE_CHECKING

from netspec.analysis.diff import Diff
from netspec.api.specs import Spec, analyze

if TYPE_CHECKING:
    from netspec.runs.comparison import Comparison


def diff(before: Spec, after: Spec, /) -> Diff:
    """The two nets' layers aligned, and the change in each total.

    To set a side's parameters, load it first: `diff(load("resnet", depth=18), "resnet")`.
    """
    return Diff(analyze(before), analyze(after))


def compare(run: str | PathLike[str], /, *others: str | PathLike[str]) -> "Comparison":
    """Run folders side by side: what differs in them, and their cost, time and scores."""
    from netspec.runs.comparison import Comparison
    from netspec.runs.folder import Run

    return Comparison([Run(each) for each in (run, *others)])
