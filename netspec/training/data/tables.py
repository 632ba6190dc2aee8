"""A CSV file with one example a row: its pixels, and a label."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from netspec.diagnostics import DataError, counted, did_you_mean, listed
from netspec.training.data.delimited import Row, read_rows
from netspec.training.data.examples import Array, Examples, Found
from netspec.training.tasks import Task

_LABEL_HEADERS = ("label", "labels", "class", "target", "y", "digit", "category")
_INDEX_HEADERS = ("", "id", "index", "unnamed: 0")
_OPTION_HELP = "give --label-column with its name, its number from 1, `first` or `last`"


def read_csv(path: Path, label_column: str | None, task: Task) -> Found:
    header, first, rows, notes = _start(path, read_rows(path))
    width = len(first.cells)
    names = [cell.strip() for cell in header.cells] if header else []
    label = _named_label(path, names, width, label_column)
    skipped = [i for i, name in enumerate(names) if name.lower() in _INDEX_HEADERS and i != label]
    notes += (f"{path}: column {i + 1} is left out, as a row's name" for i in skipped)

    # Until the whole file is read, either end may be the label.
    columns = [i for i in range(width) if i not in skipped]
    if len(columns) < 2:
        raise DataError(f"{first.place}: a row needs a label and pixels, but has only one column")
    candidates = [columns[0], columns[-1]] if label is None else [label]
    middle = [i for i in columns if i not in candidates]
    pixels, ends = [], []
    for row in chain([first], rows):
        if len(row.cells) != width:
            raise row.uneven(width)
        pixels.append(_compact(row.numbers(middle)))
        ends.append(row._replace(cells=[row.cells[i].strip() for i in candidates]))
    values = np.stack(pixels)

    end = 0
    if label is None:
        end = _label_end(path, ends, task)
        notes.append(f"{path}: the labels are taken from the {('first', 'last')[end]} column")
        other = _compact(np.concatenate([row.numbers([1 - end]) for row in ends]))[:, None]
        values = np.hstack([other, values] if end else [values, other])
    if values.max() <= 1:
        values = values.astype(np.float32)  # black and white, as 0 and 1
    examples = Examples(str(path), (values,), (_labels(ends, end),))
    return Found({"train": examples}, notes=tuple(notes))


def _compact(values: Array) -> Array:
    """uint8 if all are whole numbers from 0 to 255. A table of such rows holds pixels."""
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.uint8)
    return whole if (whole == values).all() else values


def _start(path: Path, rows: Iterator[Row]) -> tuple[Row | None, Row, Iterator[Row], list[str]]:
    """The header if there is one, the first example, the rest, and a note on any title."""
    sample = list(islice(rows, 100))
    widths = Counter(len(row.cells) for row in sample if _is_example(row))
    if not widths:
        raise DataError(f"{path} has no rows of numbers")
    width = max(widths, key=lambda cells: cells * widths[cells])
    start = next(
        i for i, row in enumerate(sample) if 2 * len(row.cells) > width and _is_example(row)
    )
    above = sample[:start]
    header = above.pop() if above and 2 * len(above[-1].cells) > width else None
    if header and len(header.cells) != width:
        raise DataError(
            f"{header.place}: the header has {counted(len(header.cells), 'name')},"
            f" but the rows have {width:,} values"
        )
    if len(sample[start].cells) != width:
        raise sample[start].uneven(width)
    notes = [f"{above[0].place}: the text above the table is left out"] if above else []
    return header, sample[start], chain(sample[start + 1 :], rows), notes


def _is_example(row: Row) -> bool:
    """Mostly numbers, but not 0, 1, 2, ..., which is how pandas heads unnamed columns."""
    numbers = [n for n in map(row.number, range(len(row.cells))) if n is not None]
    counts_up = len(numbers) > 3 and numbers[0] in (0, 1) and set(np.diff(numbers)) == {1}
    return 2 * len(numbers) >= len(row.cells) and not counts_up


def _named_label(path: Path, names: list[str], width: int, option: str | None) -> int | None:
    """The label's column, if the option or the header says."""
    wanted = _LABEL_HEADERS if option is None else (option.strip().lower(),)
    found = [i for i, name in enumerate(names) if name.lower() in wanted]
    if len(found) > 1:
        columns = listed(f"{i + 1} (`{names[i]}`)" for i in found[:5])
        raise DataError(f"{path}: the label column is ambiguous: {columns}", help=_OPTION_HELP)
    if found or option is None:
        return found[0] if found else None
    by_number = {str(number + 1): number for number in range(width)}
    column = (by_number | {"first": 0, "last": width - 1, "-1": width - 1}).get(wanted[0])
    if column is None:
        raise DataError(
            f"{path} has {width:,} columns, and none is `{option}`",
            help=did_you_mean(option, names) or _OPTION_HELP,
        )
    return column


def _label_end(path: Path, ends: Sequence[Row], task: Task) -> int:
    """0 or 1: the end that holds text, or that holds classes while the other end cannot."""
    columns = [[row.number(end) for row in ends] for end in (0, 1)]
    text = [set(column) == {None} for column in columns]
    classes = [len(set(c)) > 1 and set(c) <= set(range(task.classes)) for c in columns]
    for fits in (text, classes):
        if fits[0] != fits[1]:
            return fits.index(True)
    raise DataError(
        f"{path}: the label column is ambiguous: no header calls one `label`,"
        f" and {'both' if all(classes) else 'neither'} of the first and the last"
        f" could hold the labels of the output `{task.name}`",
        help=_OPTION_HELP,
    )


def _labels(ends: Sequence[Row], end: int) -> Array:
    """Numbers if most are, so that a stray `n/a` is an error and not a class."""
    for row in ends:
        if not row.cells[end]:
            raise DataError(f"{row.place}: the label is missing")
    numbers = [row.number(end) for row in ends]
    texts = Counter(row.cells[end] for row, n in zip(ends, numbers, strict=True) if n is None)
    if 2 * texts.total() > len(ends) or min(texts.values(), default=0) > len(ends) / 100 + 1:
        return np.array([row.cells[end] for row in ends])
    for row, number in zip(ends, numbers, strict=True):
        if number is None or not np.isfinite(number):
            raise DataError(f"{row.place}: the label {row.cells[end][:40]!r} is not a number")
    return np.array(numbers)
