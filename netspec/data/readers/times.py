"""The order of a table's rows by its columns of dates and times."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime

import numpy as np

from netspec.data.examples import Array

_NUMBERS = re.compile(r"\d+(?:\.\d+)?(?![.\d])|\d+")
_YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b(.*)")
_CLOCK = re.compile(r"(\d\d?)(:[\d:.]+) ?([ap])m", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*"
_WITH_MONTH = [
    re.compile(rf"{start}[-/,. ]+(?P<year>\d{{4}}|\d\d)\b(?!:)", re.IGNORECASE)
    for start in (rf"^(?P<day>\d\d?)[-/. ]+{_MONTH}", rf"^{_MONTH}[-/. ]+(?P<day>\d\d?)")
]
_IDLE_WORDS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? *| *(UTC|GMT)$", re.IGNORECASE)


def time_ranks(columns: Sequence[Sequence[float | str]]) -> Array | None:
    """For each row, a number that grows with its time. None if no column can be read as one.

    Where the order of the columns, or of day and month, is open, the rows' own order settles it.
    """
    ranks = [found for column in columns if (found := _ranks(column)) is not None]
    orders = (np.stack(each, axis=1) for each in (ranks, ranks[::-1]) if each)
    joined = (np.unique(each, axis=0, return_inverse=True)[1].ravel() for each in orders)
    return min(joined, key=_steps_back, default=None)


def _ranks(cells: Sequence[float | str]) -> Array | None:
    if not any(isinstance(cell, str) for cell in cells):
        return np.asarray(np.unique(cells, return_inverse=True)[1])
    texts, rows = np.unique([*map(str, cells)], return_inverse=True)
    readings: list[Array] = []
    ways: tuple[Callable[[str], object], ...] = (datetime.fromisoformat, _day_first, _month_first)
    for way in ways:
        try:
            keys = [*map(way, texts.tolist())]
            places = {key: place for place, key in enumerate(sorted({*keys}))}  # type: ignore[type-var]
        except (ValueError, TypeError):
            continue
        readings.append(np.array([places[key] for key in keys])[rows])
        if way == datetime.fromisoformat:
            break
    return min(readings, key=_steps_back, default=None)


def _day_first(text: str, year_first: str = r"\3 \2 \1 \4") -> tuple[float, ...]:
    """Its numbers, the weightiest first. Raises ValueError for words that it does not know."""
    text = _IDLE_WORDS.sub("", text)
    for form in _WITH_MONTH:
        text = form.sub(_in_numbers, text)
    text = _CLOCK.sub(lambda at: f"{int(at[1]) % 12 + 12 * (at[3] in 'pP')}{at[2]}", text)
    if re.search(r"[^\W\dT]", text):
        raise ValueError(text)
    if date := _YEAR_LAST.fullmatch(text):
        text = date.expand(year_first)
    return (*map(float, _NUMBERS.findall(text)),)


def _in_numbers(date: re.Match[str]) -> str:
    return f"{date['year']} {_MONTHS.index(date['month'].lower()) + 1} {date['day']}"


def _month_first(text: str) -> tuple[float, ...]:
    return _day_first(text, r"\3 \1 \2 \4")


def _steps_back(ranks: Array) -> int:
    return int((np.diff(ranks) < 0).sum())
