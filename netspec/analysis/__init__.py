"""Graph to figures: totals, receptive fields, memory, expectations, differences."""

from netspec.analysis.expectations import Verdict
from netspec.analysis.figures import Cost, Row, Totals
from netspec.analysis.result import Analysis

__all__ = ["Analysis", "Cost", "Row", "Totals", "Verdict"]
