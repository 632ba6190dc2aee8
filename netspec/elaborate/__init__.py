"""Syntax tree to Graph: scopes, expressions, unrolling."""

from netspec.elaborate.driver import UnfinishedError, elaborate
from netspec.elaborate.program import NoNetError

__all__ = ["NoNetError", "UnfinishedError", "elaborate"]
