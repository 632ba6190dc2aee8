"""Rows of numbers in a text file, as people and spreadsheets write them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netspec.data.examples import Array, reading
from netspec.data.readers.archives import open_binary
from netspec.data.readers.marks import Marks, marks_of
from netspec.diagnostics import DataError, counted

_SAMPLE_LINES = 100
_NUMBER = re.compile(r"[-−+]?([.,\xa0\u202f]?\d)+\.?([eE][-−+]?\d+)?")
_DEBRIS = re.compile(r"[,;|\t]|^[-−+.\d]+ +[-−+.\d ]+$")
_BETWEEN_THOUSANDS = re.compile(r"(?<=\d)[\xa0\u202f](?=\d{3}\b)")


class Row(NamedTuple):
    path: Path
    line: int
    cells: list[str]
    marks: Marks

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def cell(self, column: int) -> str:
        """Empty past the end of a short row."""
        return self.cells[column].strip() if column < len(self.cells) else ""

    def uneven(self, width: int) -> DataError:
        found = counted(len(self.cells), "value")
        return DataError(f"{self.place}: this row has {found}, but the others have {width:,}")

    def number(self, column: int) -> float | None:
        cell = unicodedata.normalize(
            "NFKC", _BETWEEN_THOUSANDS.sub("", self.cells[column])
        ).replace("−", "-")
        try:
            return float(self.marks.plain(cell))
        except ValueError:
            return None

    def numbers(self, columns: Sequence[int]) -> Array:
        """Raises DataError unless each of these cells is a finite number."""
        with np.errstate(over="ignore"):
            try:
                cells = [self.cells[column] for column in columns]
                plain = cells if self.marks == Marks() else [*map(self.marks.plain, cells)]
                values = np.array(plain, np.float32)
            except ValueError:
                values = np.array([self.number(column) for column in columns], np.float32)
        for index in np.flatnonzero(~np.isfinite(values)).tolist():
            cell = self.cells[columns[index]].strip()
            found = f"{cell[:40]!r} is not a finite number" if cell else "a value is missing"
            raise DataError(f"{self.place}: {found}, in column {columns[index] + 1}")
        return values


def read_rows(
    path: Path, ignored: str = "", separator: str = "", with_marks: bool = True
) -> Iterator[Row]:
    """Without empty rows, empty last cells, and whatever the pattern `ignored` matches."""
    sample = list(islice(_lines(path, ignored), _SAMPLE_LINES))
    if any("\0" in line for line in sample):
        raise DataError(f"{path} is not UTF-8 text", help="save it with the encoding UTF-8")
    with reading(path, "UTF-8 text"):
        separator = separator or _separator(sample)
    # Between commas, only a quoted number can have a mark other than its decimal point.
    marked = re.compile(r'"[-−+]?[\d.]+,\d' if separator == "," else r"\d[.,]\d")
    marks = Marks()
    if with_marks and any(map(marked.search, _lines(path, ignored))):
        marks = marks_of(path, _cells(path, _lines(path, ignored), separator), separator)
    for line, cells in _cells(path, _lines(path, ignored), separator):
        yield Row(path, line, cells, marks)


def as_narrow(values: Array) -> Array:
    """float32 as uint8 or int32, if all are whole numbers."""
    for dtype in (np.uint8, np.int32):
        with np.errstate(invalid="ignore"):
            if ((whole := values.astype(dtype)) == values).all():
                return whole
    return values


def _lines(path: Path, ignored: str) -> Iterator[str]:
    with reading(path, "UTF-8 text"), io.TextIOWrapper(open_binary(path), "utf-8-sig") as file:
        yield from (re.sub(ignored, " ", line) if ignored else line for line in file)


def _cells(path: Path, lines: Iterator[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    text = (" ".join(line.split()) if separator == " " else line for line in lines)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    with reading(path, "UTF-8 text"):
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield reader.line_num, cells


def _separator(lines: list[str]) -> str:
    """The one that cuts the most numbers, and the least debris, from the line with the most.

    Other lines may be titles, which can hold any punctuation.
    """
    line = max(lines, key=lambda text: len(re.findall(r"(?<![\w.])\d", text)), default="").strip()

    def worth(separator: str) -> tuple[int, bool]:
        text = " ".join(line.split()) if separator == " " else line
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        numbers = [bool(_NUMBER.fullmatch(cell.strip())) for cell in cells]
        others = [cell.strip() for cell, is_one in zip(cells, numbers, strict=True) if not is_one]
        if separator == " " and "\t" in line and others:
            return 0, False  # between tabs, a space is part of a date or a name
        return sum(numbers) - sum(bool(_DEBRIS.search(cell)) for cell in others), len(cells) > 1

    return max(";|\t, ", key=worth)
