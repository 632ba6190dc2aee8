"""A CSV file with one example a row, one time step a row, or one image file a row."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from math import prod
from pathlib import Path

import numpy as np

from netspec.data.examples import Found, Wanted
from netspec.data.headers import trained_columns
from netspec.data.readers.columns import (
    LABEL_HEADERS,
    OPTION_HELP,
    TIME,
    Marked,
    NoLabelsError,
    Roles,
    plain,
    roles_of,
)
from netspec.data.readers.delimited import Row, as_narrow, read_rows
from netspec.data.readers.label_tables import read_label_table
from netspec.data.readers.times import time_ranks
from netspec.data.readers.windows import classes_without_window, windows_of
from netspec.diagnostics import DataError, counted, listed

_NUMBERED = re.compile(r"(\D*)(\d{1,9})")
# A row with more cells than this, beside its labels, holds the pixels themselves.
_WIDEST_LABEL_TABLE = 48


def is_table(path: Path) -> bool:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix in (".csv", ".tsv", ".txt") and os.path.isfile(path)


def read_csv(path: Path, wanted: Wanted) -> Found:
    if _may_name_images(path, wanted) and (found := read_label_table(path, wanted)):
        return found
    names, first, rows, notes = _start(path)
    roles = roles_of(names, first, wanted)
    if len(roles.others) + len(roles.doubtful) + bool(roles.labels) - 1 == prod(wanted.shape):
        roles = roles.without_doubts()
    columns, by_step = _input_columns(names, first, roles, wanted)
    if not roles.labels and (wanted.is_labelled or not _fit(len(columns), wanted)):
        roles, columns, by_step = _with_inferred_label(names, first, roles, wanted)
        notes.append(f"{path}: the labels are taken from column {roles.labels[0] + 1}")
    if not columns:
        raise _too_narrow(first)
    if by_step and roles.group is None:
        spare = {*range(len(names))} - {*columns, *roles.labels}
        roles = roles._replace(group=_series_column(path, names, sorted(spare), wanted))
    if others := sorted(
        set(range(len(names))) - {*columns, *roles.labels, roles.group, roles.part}
    ):
        left_out = listed((f"{i + 1} (`{names[i]}`)" for i in others[:10]), "and")
        notes.append(f"{path}: column {left_out} left out, as neither label nor input")

    numbers, marked = [], Marked(roles, names)
    clocks = (i for i in others if by_step and _is_time(names[i], first.cells[i]))
    times: dict[int, list[float | str]] = {i: [] for i in clocks}
    for row in rows:
        for column, cells in times.items():
            cells.append(row.cells[column].strip() if (at := row.number(column)) is None else at)
        numbers.append(as_narrow(row.numbers(columns)))
        marked.add(row)
    are_whole = all(row.dtype != np.float32 for row in numbers)
    values = np.stack(numbers) if are_whole else np.stack(numbers, dtype=np.float32)
    parts = marked.parts(values, wanted)
    if by_step:
        stepwise, order = parts, time_ranks([*times.values()])
        parts = {part: windows_of(steps, wanted, order) for part, steps in stepwise.items()}
        if lost := classes_without_window([*stepwise.values()], [*parts.values()]):
            shown = listed((f"`{name}`" for name in lost[:5]), "and")
            raise DataError(
                f"{path}: no window has the label {shown}, which lasts for too few rows",
                help="mend its spelling, delete those rows, or make the net's input shorter",
            )
        count = counted(sum(part.size for part in parts.values()), "window")
        notes.append(f"{path}: a row for each time step, cut into {count} of {wanted.shape[0]:,}")
    found = marked.found(parts, wanted, notes)
    return found._replace(columns=tuple(names[i] for i in columns) if names else ())


def _may_name_images(path: Path, wanted: Wanted) -> bool:
    rows = islice(read_rows(path, with_marks=False), 10)
    width = max((len(row.cells) for row in rows), default=0)
    is_narrow = width <= _WIDEST_LABEL_TABLE + wanted.values
    return len(wanted.shape) == 3 and is_narrow and not 0 < width - prod(wanted.shape) <= 2


def _too_narrow(first: Row) -> DataError:
    return DataError(
        f"{first.place}: a row needs a label and an example's numbers, or the name of its image",
        notes=["no column names image files that lie beside the table or in a folder below it"],
        help="for image files, give a folder with a sub-folder for each class, or put them there",
    )


def _is_time(name: str, cell: str) -> bool:
    return bool(TIME.fullmatch(plain(name)) or re.match(r"\d{4}-\d\d-\d\d", cell))


def _fit(columns: int, wanted: Wanted) -> bool:
    shape = wanted.shape
    return columns in (prod(shape), prod(shape[:-1])) or (len(shape) == 2 and columns == shape[1])


def _input_columns(
    names: list[str], first: Row, roles: Roles, wanted: Wanted
) -> tuple[list[int], bool]:
    """Them, and whether they are the channels of one time step."""
    shape, columns = wanted.shape, roles.others
    if named := trained_columns(wanted.columns, names, columns, first.path):
        for label in (names[i] for i in roles.labels if i in named):
            raise DataError(f"{first.path}: `{label}` is an input of the trained net, and no label")
        return named, len(shape) == 2 and shape[0] > 1 and len(named) == shape[1]
    timeless = [i for i in columns if not (names and TIME.fullmatch(plain(names[i])))]
    if len(shape) == 2 and shape[0] > 1 and len(columns) != prod(shape):
        channels = [i for i in timeless if first.number(i) is not None]
        if len(channels) == shape[1]:
            return channels, True
        if roles.labels and len(timeless) == shape[1]:
            return timeless, True  # reading it will name the cell that is no number
    if len(timeless) == prod(shape):
        columns = timeless
    return _pixel_columns(columns, names, first), False


def _series_column(path: Path, names: list[str], spare: list[int], wanted: Wanted) -> int | None:
    """A column of ids that tells several series apart, and does not just number rows or classes."""
    for column in (i for i in spare if plain(names[i]).split()[-1:] == ["id"]):
        ids = [row.cells[column].strip() for row in _start(path)[2]]
        count, room = len({*ids}), len(ids) // wanted.shape[0]
        if not 1 < count <= room:
            continue
        if sum(a != b for a, b in pairwise(ids)) > len(ids) // 2:
            raise DataError(
                f"{path}: by the column `{names[column]}`, the rows of {count:,} series alternate",
                help=f"give --group-column {names[column]}; or delete it if they are one series",
            )
        if count > wanted.classes or not wanted.is_labelled:
            return column
    return None


def _with_inferred_label(
    names: list[str], first: Row, roles: Roles, wanted: Wanted
) -> tuple[Roles, list[int], bool]:
    columns = [i for i in roles.others if not (names and TIME.fullmatch(plain(names[i])))]
    if len(columns) < 2:
        raise _too_narrow(first)
    if named := trained_columns(wanted.columns, names, columns, first.path):
        columns = [i for i in columns if i not in named]
        if not columns:
            raise NoLabelsError(f"{first.path} has the net's inputs, but no column of labels")
    label = _inferred_label(first.path, (columns[0], columns[-1]), wanted)
    roles = roles._replace(labels=[label], others=[i for i in roles.others if i != label])
    return roles, *_input_columns(names, first, roles, wanted)


def _pixel_columns(columns: list[int], names: list[str], first: Row) -> list[int]:
    """Columns headed `pixel0`, `pixel1`, ... go in that order, and text beside them is a remark."""
    if not names:
        return columns
    numbered = {i: found for i in columns if (found := _NUMBERED.fullmatch(names[i]))}
    remarks = [i for i in columns if i not in numbered and first.number(i) is None]
    if len({found[1] for found in numbered.values()}) != 1 or len(numbered) + len(remarks) < len(
        columns
    ):
        return columns
    return sorted(numbered, key=lambda column: int(numbered[column][2]))


def _start(path: Path) -> tuple[list[str], Row, Iterator[Row], list[str]]:
    """The header's names if it has one, the first example, all examples, and a note on a title."""
    rows = read_rows(path)
    sample = list(islice(rows, 100))
    # A time, a name and a label beside one channel leave few numbers in a row.
    share = 0.5 if sum(_is_example(row, 0.5) for row in sample) > len(sample) // 3 else 0.01
    widths = Counter(len(row.cells) for row in sample if _is_example(row, share))
    if not widths:
        raise DataError(f"{path} has no rows of numbers")
    width = max(widths, key=lambda cells: cells * widths[cells])
    start = next(
        i for i, row in enumerate(sample) if 2 * len(row.cells) > width and _is_example(row, share)
    )
    if not (start and 2 * len(sample[start - 1].cells) > width):
        start += _is_header(sample[start], sample[start + 1 :])
    above = sample[:start]
    header = above.pop() if above and 2 * len(above[-1].cells) > width else None
    if header and len(header.cells) != width:
        raise DataError(
            f"{header.place}: the header has {counted(len(header.cells), 'name')},"
            f" but the rows have {width:,} values"
        )
    if len(sample[start].cells) != width:
        raise sample[start].uneven(width)
    names = [cell.strip("# \t") for cell in header.cells] if header else []
    notes = [f"{above[0].place}: the text above the table is left out"] if above else []
    return names, sample[start], _even(chain(sample[start:], rows), width), notes


def _even(rows: Iterator[Row], width: int) -> Iterator[Row]:
    for row in rows:
        if len(row.cells) != width:
            raise row.uneven(width)
        yield row


def _is_header(row: Row, below: list[Row]) -> bool:
    """Whether its numbers are names, such as wavelengths or years."""
    numbers = [row.number(column) for column in range(len(row.cells))]
    words = {i: row.cells[i].strip() for i, number in enumerate(numbers) if number is None}
    alike = [other for other in below if len(other.cells) == len(row.cells)]
    if not words and len(alike) > 1 and len(numbers) > 2:
        below_it = np.array([[o.number(i) for i in range(len(numbers))] for o in alike], float)
        low, high, own = below_it.min(axis=0), below_it.max(axis=0), np.array(numbers, float)
        apart = np.maximum(own - high, low - own) > 3 * (high - low)
        return bool((np.diff(own) > 0).all() and apart.mean() > 0.6 and len(alike) > 9)
    if not (words and alike) or any(
        o.cells[i].strip() == w for i, w in words.items() for o in alike
    ):
        return False
    steps = np.diff([number for number in numbers if number is not None])
    in_order = len(steps) > 0 and ((steps > 0).all() or (steps < 0).all())
    # Where each row has a name of its own, a first row in order may just be an example.
    repeats = any(len({o.cells[i] for o in alike}) <= (len(alike) + 1) // 2 for i in words)
    over_numbers = any(
        alike[0].number(i) is not None and re.fullmatch(r"[\w %()]+", words[i]) for i in words
    )
    named = any(word.lower() in LABEL_HEADERS for word in words.values())
    return named or bool(in_order and (over_numbers or (repeats and len(alike) > 9)))


def _is_example(row: Row, share: float) -> bool:
    """Mostly numbers, but not 0, 1, 2, ..., which is how pandas heads unnamed columns."""
    numbers = [n for n in map(row.number, range(len(row.cells))) if n is not None]
    counts_up = len(numbers) > 3 and numbers[0] in (0, 1) and set(np.diff(numbers)) == {1}
    return len(numbers) >= share * len(row.cells) and not counts_up


def _inferred_label(path: Path, ends: tuple[int, int], wanted: Wanted) -> int:
    """The end that holds text, or that holds classes while the other end cannot."""
    pairs = {(row.number(ends[0]), row.number(ends[1])) for row in _start(path)[2]}
    seen = [set(values) for values in zip(*pairs, strict=True)]
    text = [values == {None} for values in seen]
    numbers = set(range(wanted.classes or wanted.values))
    classes = [len(values) > 1 and values <= numbers for values in seen]
    if ends[0] == ends[1]:
        return ends[0]
    # Text may be a feature, as in `sex, age, stroke`. A trained net has settled that it is none.
    are_rivals = any(text) and numbers in seen and wanted.classes and not wanted.class_names
    for fits in () if are_rivals else (text, classes):
        if fits[0] != fits[1]:
            return ends[fits.index(True)]
    raise DataError(
        f"{path}: the label column is ambiguous: no header calls one `label`,"
        f" and {'both' if any(classes) else 'neither'} of the first and the last"
        f" could hold the labels of the output `{wanted.outputs[0]}`",
        help=OPTION_HELP,
    )
