"""Comparing two nets."""

from netspec.analysis.diff import Diff
from netspec.api.specs import Spec, analyze


def diff(before: Spec, after: Spec, /) -> Diff:
    """The two nets' layers aligned, and the change in each total.

    To set a side's parameters, load it first: `diff(load("resnet", depth=18), "resnet")`.
    """
    return Diff(analyze(before), analyze(after))
