"""What the columns of a table are for, as the options and the header's names tell."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netspec.data.examples import Array, Examples, Found, Wanted, part_name
from netspec.data.headers import places_of
from netspec.data.part_names import part_in
from netspec.data.readers.delimited import Row
from netspec.diagnostics import DataError, did_you_mean, listed

LABEL_HEADERS = ("label", "labels", "class", "target", "y", "digit", "category")
_TARGET_HEADERS = ("label", "labels", "target", "y")
_MORE_LABEL_HEADERS = ("classes", "tags", "activity", "class name", "label name", "class id")
_INDEX = re.compile(r"|id|index|unnamed 0")
_LIKELY_INDEX = re.compile(r"(.* )?(id|index|idx)|row|row (no|number)|no|nr")
_ID = "( ?(id|no|nr|num|number|name|code))?"
_PERSON = re.compile(f"(patient|subject|participant|speaker|user|person){_ID}")
_GROUP = re.compile(f"(group|recording|session){_ID}")
_PART = re.compile(r"split|set|subset|part|partition|usage|dataset|data set")
TIME = re.compile(
    r"t|step|sample|date|seconds|ms|(date ?)?time( ?(stamp|step))?( ?([mnu]?s|sec|seconds|utc))?"
)
OPTION_HELP = "give --label-column with its name, its number from 1, `first` or `last`"


class NoLabelsError(DataError):
    """A table has examples alone."""


class Roles(NamedTuple):
    labels: list[int]
    """Empty if nothing names them."""
    group: int | None
    part: int | None
    others: list[int]
    """Without those that only number the rows."""
    doubtful: list[int]
    """Those that seem to number or to group the rows, but may be inputs, as a `uv_index` is."""

    def without_doubts(self) -> "Roles":
        group = None if self.group in self.doubtful else self.group
        return self._replace(
            group=group, others=sorted([*self.others, *self.doubtful]), doubtful=[]
        )


def plain(name: str) -> str:
    """`sampleID` and `Sample_id` as `sample id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def roles_of(names: list[str], first: Row, wanted: Wanted, taken: Sequence[int] = ()) -> Roles:
    """`names` is empty for a table without a header. The columns `taken` have a role already."""
    path, width = first.path, len(names or first.cells)
    words = [plain(name) for name in names]
    labels = _label_columns(path, names, width, wanted)
    free = [i for i in range(width) if i not in labels and i not in taken]
    option = wanted.group_column or ""
    by_place = (
        not names
        and wanted.is_labelled
        and option.lower() in ("first", "last", *map(str, range(width + 1)))
    )
    is_named = bool(option) and (
        wanted.needs_groups or by_place or option.lower() in map(str.lower, names)
    )
    if is_named:
        group: int | None = column_of(path, names, width, option, "--group-column")
    else:
        # One person's sessions belong together too.
        kinds = (_PERSON, _GROUP) if words else ()
        group = next((i for kind in kinds for i in free if kind.fullmatch(words[i])), None)
    in_parts = (i for i in free if words and i < len(first.cells) and _PART.fullmatch(words[i]))
    part = next((i for i in in_parts if part_in(first.cells[i])), None)
    others = [
        i for i in free if i not in (group, part) and not (words and _INDEX.fullmatch(words[i]))
    ]
    doubtful = [i for i in others if words and _LIKELY_INDEX.fullmatch(words[i])]
    others = [i for i in others if i not in doubtful]
    if group is not None and not is_named and first.number(group) is not None:
        doubtful.append(group)
    return Roles(labels, group, part, others, doubtful)


def _label_columns(path: Path, names: list[str], width: int, wanted: Wanted) -> list[int]:
    lower, option = [name.lower() for name in names], wanted.label_column
    if option is not None:
        words = [option] if option.strip().lower() in lower else option.split(",")
        if wanted.is_labelled or all(word.strip().lower() in lower for word in words):
            return [column_of(path, names, width, word, "--label-column") for word in words]
    if wanted.label_columns and None not in (trained := places_of(wanted.label_columns, names)):
        return [index for index in trained if index is not None]
    for known in (wanted.class_names, wanted.outputs):
        if known and {name.lower() for name in known} <= set(lower) and not known[0].isdecimal():
            return [lower.index(name.lower()) for name in known]
    for headers in (LABEL_HEADERS, _MORE_LABEL_HEADERS) if wanted.classes else (_TARGET_HEADERS,):
        found = [i for i, name in enumerate(names) if plain(name) in headers]
        if "x" in lower and len(names) > 2:  # then `y` is an axis
            found = [i for i in found if lower[i] != "y"]
        if len(found) > 1:
            columns = listed(f"{i + 1} (`{names[i]}`)" for i in found[:5])
            raise DataError(f"{path}: the label column is ambiguous: {columns}", help=OPTION_HELP)
        if found:
            return found
    return []


def column_of(path: Path, names: list[str], width: int, given: str, option: str) -> int:
    word = given.strip().lower()
    by_number = {str(number + 1): number for number in range(width)}
    by_name = {name.lower(): index for index, name in reversed([*enumerate(names)])}
    column = (by_number | {"first": 0, "last": width - 1, "-1": width - 1} | by_name).get(word)
    if column is None:
        raise DataError(
            f"{path} has {width:,} columns, and none is `{given}`",
            help=did_you_mean(given, names) or OPTION_HELP.replace("--label-column", option),
        )
    return column


def labels_in(rows: Sequence[Row], names: Sequence[str], wanted: Wanted) -> tuple[Array, ...]:
    """From rows of the label cells, which `names` head: one array, or one for each output."""
    width = len(rows[0].cells)
    if width == 1:
        return (_labels(rows, may_be_empty=wanted.takes_flags),)
    columns = [[row._replace(cells=[row.cells[i]]) for row in rows] for i in range(width)]
    if len(wanted.outputs) == width:
        return tuple(_labels(column) for column in columns)
    return (np.stack([_numbers(*each) for each in zip(columns, names, strict=True)], axis=1),)


def _numbers(rows: Sequence[Row], name: str) -> Array:
    yes_or_no = {"true": 1, "yes": 1, "y": 1, "x": 1, "false": 0, "no": 0, "n": 0}
    numbers = np.array([yes_or_no.get(row.cells[0].lower(), row.number(0)) for row in rows], float)
    for row in (rows[index] for index in np.flatnonzero(~np.isfinite(numbers)).tolist()):
        found = f"{row.cells[0][:40]!r} is not a number" if row.cells[0] else "a label is missing"
        raise DataError(f"{row.place}: {found}, in the column `{name}`")
    return numbers


def _labels(rows: Sequence[Row], may_be_empty: bool = False) -> Array:
    """From rows of one cell. Among numbers, a stray `n/a` is an error and not a class."""
    for row in (row for row in rows if not row.cells[0] and not may_be_empty):
        raise DataError(f"{row.place}: the label is missing")
    numbers = np.array([row.number(0) for row in rows], float)
    texts = [rows[index] for index in np.flatnonzero(~np.isfinite(numbers)).tolist()]
    if not texts:
        return numbers
    if may_be_empty or 2 * len(texts) > len(rows) or len({row.cells[0] for row in texts}) > 2:
        return np.array([unicodedata.normalize("NFC", row.cells[0]) for row in rows])
    raise DataError(
        f"{texts[0].place}: the label {texts[0].cells[0][:40]!r} is not a number, as most are"
    )


class Marked:
    """Collects the cells of each row that are no input: its labels, group and part."""

    def __init__(self, roles: Roles, names: list[str]) -> None:
        self._roles, self._names = roles, names
        self._rows: list[Row] = []
        self._groups: list[str] = []
        self._parts: list[str] = []

    def add(self, row: Row) -> None:
        roles, cell = self._roles, row.cell
        self._rows.append(row._replace(cells=[*map(cell, roles.labels)]))
        if roles.group is not None:
            if not cell(roles.group):
                raise DataError(f"{row.place}: the group is missing, in column {roles.group + 1}")
            self._groups.append(cell(roles.group))
        if roles.part is not None:
            if not (part := part_in(cell(roles.part))):
                message = f"{row.place}: {cell(roles.part)[:40]!r} is not train, val or test"
                raise DataError(f"{message}, in column {roles.part + 1}")
            self._parts.append(part)

    @property
    def label_names(self) -> list[str]:
        return [self._names[i] if self._names else str(i + 1) for i in self._roles.labels]

    def parts(self, inputs: Array, wanted: Wanted) -> dict[str, Examples]:
        path = self._rows[0].path
        labels = labels_in(self._rows, self.label_names, wanted) if wanted.is_labelled else ()
        groups = np.array(self._groups) if self._groups else None
        whole = Examples(str(path), (inputs,), labels, groups, np.arange(len(inputs)))
        if not (self._parts and wanted.is_labelled):
            return {"train": whole}
        parts = np.array(self._parts)
        return {
            part: whole.take(np.flatnonzero(parts == part))._replace(name=part_name(part, path))
            for part in dict.fromkeys(self._parts)
        }

    def found(self, parts: dict[str, Examples], wanted: Wanted, notes: Sequence[str] = ()) -> Found:
        roles, names, labels = self._roles, self._names, (*self.label_names,)
        group = names[roles.group] if names and roles.group is not None else None
        if group is not None:
            notes = [*notes, f"{self._rows[0].path}: examples of one `{group}` stay in one part"]
        return Found(
            parts,
            labels if len(labels) > len(wanted.outputs) else (),
            (*notes,),
            is_text=True,
            label_columns=labels if names else (),
            group_column=group,
        )
