"""The text that `analyze`, `diff`, `search` and `compare` print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netspec.analysis import Analysis
from netspec.analysis.diff import Diff
from netspec.analysis.memory import Dtype
from netspec.searching.results import Search
from netspec.searching.space import Listing
from netspec.views.text.analysis_tables import Detail
from netspec.views.text.comparison_table import comparison_text
from netspec.views.text.diff_tables import diff_text
from netspec.views.text.formats import analysis_text
from netspec.views.text.page import Page
from netspec.views.text.search_tables import listing_text, search_text
from netspec.views.text.writers import Format

if TYPE_CHECKING:
    from netspec.runs.comparison import Comparison


def table(
    result: Analysis | Diff | Listing | Search | Comparison,
    /,
    format: Format = "table",
    *,
    width: int = 80,
    depth: int | None = None,
    explain: bool = False,
    batch: int | None = None,
    dtype: Dtype | None = None,
) -> str:
    """A result as its command prints it. The keywords after `width` are those of `analyze`."""
    page = Page(width)
    match result:
        case Analysis():
            detail = Detail.asked(depth, explain, batch, dtype)
            return analysis_text(result, format=format, detail=detail, page=page)
        case Diff():
            return diff_text(result, format, page)
        case Listing():
            return listing_text(result, format, page)
        case Search():
            return search_text(result, format, page)
    return comparison_text(result, format, page)
