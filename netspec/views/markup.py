"""Tables and paragraphs as Markdown, LaTeX and CSV, fit to paste."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.cells import cell_len

from netspec.views.page import Block, Paragraph, Table

LATEX_WIDTH = 80
"""The characters of small type that fit across the page of a standard article."""

_LATEX_LINES = 50
_LATEX_START = r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}"
_LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "#$%&{}"},
    "_": r"\_\allowbreak{}",
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"$\sim$",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': "''",
    "`": r"\`{}",
    "[": "{[}",
    "*": "{*}",
    "-": "-{}",
    "−": "$-$",
    "·": r"$\cdot$",
    "…": r"\ldots{}",
    "→": r"$\to$",
}
# pdfLaTeX stops at a letter that its fonts lack, so there it gets the code point.
_LATEX_LETTER = r"\def\letter#1#2{\ifdefined\Umathcode#1\else[U+#2]\fi}"
_LATEX_SPECIAL = re.compile(
    f"[{re.escape(''.join(_LATEX_SIGNS))}]|[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]|(?<=\\w)\\.(?=[^\\W\\d])"
)
# An underscore between letters or digits is no emphasis, so names such as conv_bn stay as they are.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|&~$#]|<(?![\d =])|(?<![^\W_])_|_(?![^\W_])")


def csv_text(records: Sequence[Mapping[str, object]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(records[0])
    writer.writerows(map(_inert, record.values()) for record in records)
    return out.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


def markdown_text(blocks: Iterable[Block]) -> str:
    texts = [
        _markdown(block.text) if isinstance(block, Paragraph) else _markdown_table(block)
        for block in blocks
    ]
    return "\n\n".join(texts) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def _markdown_table(table: Table) -> str:
    rows = [[*map(_markdown, row)] for row in (table.titles, *table.rows)]
    rows.insert(1, ["--:" if column.numeric else ":--" for column in table.columns])
    if table.totals:
        rows.append([text and f"**{_markdown(text)}**" for text in table.totals])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def latex_text(blocks: Iterable[Block]) -> str:
    """A fragment for a document's body. It needs no package."""
    body = "\n\n\\medskip\n".join(
        f"\\noindent {_latex(block.text)}" if isinstance(block, Paragraph) else _latex_table(block)
        for block in blocks
    )
    letter = _LATEX_LETTER if r"\letter{" in body else ""
    return f"{_LATEX_START}{letter}\n{body}\n\\par\\endgroup\n"


def _latex(text: str) -> str:
    return _LATEX_SPECIAL.sub(_latex_sign, text)


def _latex_sign(found: re.Match[str]) -> str:
    sign = found[0]
    if sign == ".":
        return r".\allowbreak{}"
    return _LATEX_SIGNS.get(sign) or f"\\letter{{{sign}}}{{{ord(sign):04X}}}"


def _latex_table(table: Table) -> str:
    """A tabular cannot break across pages, so a long table is several, each with the titles."""
    widths = table.widths(LATEX_WIDTH)
    wrapped = {
        index: width - 2
        for index, (column, width) in enumerate(zip(table.columns, widths, strict=True))
        if not column.numeric and max(column.lengths) > width
    }
    kinds = "".join(
        f"p{{{wrapped[index] / 2:g}em}}" if index in wrapped else "r" if column.numeric else "l"
        for index, column in enumerate(table.columns)
    )

    def line(row: Sequence[str]) -> str:
        cells = [
            f"\\rightskip0pt plus1fil {_latex(text)}" if index in wrapped else _latex(text)
            for index, text in enumerate(row)
        ]
        return f"{' & '.join(cells)} \\\\"

    head = [f"\\noindent\\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", r"\hline"]
    head += [line(table.titles), r"\hline"] if any(table.titles) else []
    pages = [[*head, *map(line, rows), r"\hline"] for rows in _pages(table.rows, wrapped)]
    pages[-1] += [line(table.totals), r"\hline"] if table.totals else []
    return "\n\n".join("\n".join([*lines, r"\end{tabular}"]) for lines in pages)


def _pages(
    rows: Iterable[Sequence[str]], wrapped: Mapping[int, int]
) -> Iterator[list[Sequence[str]]]:
    page: list[Sequence[str]] = []
    lines = 0
    for row in rows:
        if lines >= _LATEX_LINES:
            yield page
            page, lines = [], 0
        page.append(row)
        lines += 1 + max((cell_len(row[at]) // width for at, width in wrapped.items()), default=0)
    yield page
