"""A table that names image files, and has their labels."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from netspec.data.examples import Examples, Found, Wanted
from netspec.data.part_names import part_in
from netspec.data.readers.columns import OPTION_HELP, Marked, NoLabelsError, Roles, roles_of
from netspec.data.readers.delimited import Row, read_rows
from netspec.data.readers.folders import entries, is_image, walk
from netspec.diagnostics import DataError, counted, listed

_SAMPLE_ROWS = 50
_SEPARATORS = ",;\t| "


class _Images:
    """The image files beside a table or below it, by each way in which a cell may name them."""

    def __init__(self, table: Path) -> None:
        self._root = table.parent
        self._by_key: dict[str, list[str]] = defaultdict(list)
        folders = [Path(each) for each in entries(self._root) if each.is_dir()]
        self._add(each.path for each in entries(self._root) if not each.is_dir())
        for folder in folders:
            self._add(each.path for each in entries(folder) if not each.is_dir())
        self._deeper = folders

    def _add(self, paths: Iterator[str]) -> None:
        for path in filter(is_image, paths):
            for key in dict.fromkeys(map(_key, (path, os.path.splitext(path)[0]))):
                if path not in self._by_key[key]:
                    self._by_key[key].append(path)

    def look_deeper(self) -> None:
        for folder in self._deeper:
            self._add(walk(folder))
        self._deeper = []

    def part_of(self, path: str) -> str | None:
        folders = Path(path).parent.relative_to(self._root).parts
        return next(filter(None, map(part_in, reversed(folders))), None)

    def named(self, cell: str) -> list[str]:
        cell = cell.strip().replace("\\", "/")
        if "/" in cell and is_image(cell) and os.path.isfile(path := self._root / cell):
            return [str(path)]
        found = self._by_key.get(_key(cell), [])
        fits = [_shared_ending(cell, path) for path in found]
        return [path for path, fit in zip(found, fits, strict=True) if fit == max(fits)]


def _shared_ending(cell: str, path: str) -> int:
    """How many of the cell's last names are the path's. It may come from another machine."""
    *folders, name = cell.lower().split("/")
    file = Path(path.lower())
    pairs = zip(reversed(folders), reversed(file.parent.parts), strict=False)
    return 2 * len([*takewhile(lambda pair: pair[0] == pair[1], pairs)]) + (
        name in (file.name, file.stem)
    )


def _key(name: str) -> str:
    """A spreadsheet drops the zeros before an id, and may add `.0`."""
    name = os.path.basename(name).lower().removesuffix(".0")
    return name.lstrip("0") or "0" if name.isdecimal() else name


def read_label_table(path: Path, wanted: Wanted) -> Found | None:
    """None if the table names no image files."""
    images = _Images(path)
    found = _file_column(path, images)
    if not found and _has_image_names(path):
        images.look_deeper()
        found = _file_column(path, images)
    if not found:
        return None
    separator, column, line = found
    rows = [*read_rows(path, separator=separator)]
    above, rows = [r for r in rows if r.line < line], [r for r in rows if r.line >= line]
    while above and is_image(above[-1].cell(column)):
        rows.insert(0, above.pop())  # an example whose file is missing
    width = max(len(row.cells) for row in rows[:_SAMPLE_ROWS])
    names = [cell.strip("# \t") for cell in above[-1].cells] if above else []
    names = names if len(names) >= width else []
    roles = _with_labels(roles_of(names, rows[0], wanted, [column]), names, rows[0], wanted)
    marked = Marked(roles, names)
    for row in rows:
        if names and len(row.cells) > len(names):
            raise row.uneven(len(names))
        marked.add(row)
    of_table = part_in(path.name.partition(".")[0])
    in_parts = [of_table if roles.part is None else part_in(r.cell(roles.part)) for r in rows]
    parts = marked.parts(_files(rows, column, images, in_parts), wanted)
    if wanted.takes_flags:
        parts = {part: _with_rows_joined(each) for part, each in parts.items()}
    return marked.found(parts, wanted)


def _has_image_names(path: Path) -> bool:
    rows = islice(read_rows(path), _SAMPLE_ROWS)
    return any(".jp" in cell.lower() or is_image(cell) for row in rows for cell in row.cells)


def _file_column(path: Path, images: _Images) -> tuple[str, int, int] | None:
    """The separator, the column whose cells name the most different files, and its first line."""
    found = []
    for separator in _SEPARATORS:
        rows = [*islice(read_rows(path, separator=separator, with_marks=False), _SAMPLE_ROWS)]
        for column in range(max((len(row.cells) for row in rows), default=0)):
            naming = [row for row in rows if images.named(row.cell(column))]
            cells = [*dict.fromkeys(row.cell(column) for row in naming)]
            if cells and 2 * len(naming if is_image(cells[0]) else cells) >= len(rows):
                # The rows' own numbers find files too, if those are called by numbers.
                counts_up = all(map(str.isdecimal, cells)) and {*np.diff([*map(int, cells)])} <= {1}
                worth = is_image(cells[0]), not counts_up, len(cells)
                files = [images.named(cell) for cell in cells]
                found.append((worth, files, (separator, column, naming[0].line)))
    if not found:
        return None
    worth, files, best = max(found, key=lambda each: each[0])
    for own, others, (separator, column, _) in found:
        if own == worth and separator == best[0] and others != files and not worth[0]:
            raise DataError(
                f"{path}: columns {best[1] + 1} and {column + 1} could each name the image files",
                help="write the files' names with their suffix",
            )
    return best


def _with_labels(roles: Roles, names: list[str], first: Row, wanted: Wanted) -> Roles:
    """Where nothing names them, the labels are all that is left beside the files."""
    if roles.labels or not wanted.is_labelled:
        return roles
    numbers = [i for i in roles.others if i < len(first.cells) and first.number(i) is not None]
    for columns in (roles.others, numbers):
        if len(columns) == wanted.values or len(roles.others) == len(columns) == 1:
            return roles._replace(labels=columns)
    columns_text = listed(
        [f"`{names[i]}`" if names else i + 1 for i in roles.others[:8]] or ["none"], "and"
    )
    raise (DataError if roles.others else NoLabelsError)(
        f"{first.path}: the label column is ambiguous: beside the files it has {columns_text},"
        f" and the output `{wanted.outputs[0]}` has {counted(wanted.values, 'value')}",
        help=f"{OPTION_HELP}; or several, with commas between them",
    )


def _with_rows_joined(examples: Examples) -> Examples:
    """An image that has a row for each of its labels becomes one example with all of them."""
    _, firsts, images = np.unique(examples.inputs[0], True, True)
    if len(firsts) == examples.size or [each.ndim for each in examples.labels] != [1]:
        return examples
    (labels,), names = examples.labels, defaultdict(list)
    texts = labels if labels.dtype.kind == "U" else [f"{number:g}" for number in labels]
    for image, text in zip(images, texts, strict=True):
        names[image].append(text)
    rows = np.sort(firsts)
    cells = np.array([";".join(dict.fromkeys(names[image])) for image in images[rows]])
    return examples.take(rows)._replace(labels=(cells,))


def _files(rows: list[Row], column: int, images: _Images, parts: list[str | None]) -> np.ndarray:
    found = []
    for row, part in zip(rows, parts, strict=True):
        named = images.named(row.cell(column))
        own = [path for path in named if part and len(named) > 1 and images.part_of(path) == part]
        found.append(own or named)
    # A name that two folders have belongs to the one that has all the others too.
    counts = Counter(folder for paths in found for folder in {*map(os.path.dirname, paths)})
    paths = []
    for row, candidates in zip(rows, found, strict=True):
        best = [p for p in candidates if counts[os.path.dirname(p)] == len(rows)] or candidates
        if len(best) != 1:
            cell, missing = row.cell(column)[:80], sum(not each for each in found)
            shown = listed(best[:3], "and") if best else "no image file"
            raise DataError(
                f"{row.place}: `{cell}` names {shown}",
                notes=[f"{counted(missing, 'row')} of {len(rows):,} name none"] * (missing > 1),
                help="give each image's path from the table's folder",
            )
        paths.append(best[0])
    return np.array(paths, object)
