"""Syntax tree to Graph: scopes, expressions, unrolling."""

from netspec.elaborate.driver import Template, UnfinishedError, elaborate
from netspec.elaborate.program import NoNetError

__all__ = ["NoNetError", "Template", "UnfinishedError", "elaborate"]
