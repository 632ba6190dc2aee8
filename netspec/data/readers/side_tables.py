"""A table that lies beside class folders, and says more of their images."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from netspec.data.examples import Found, Wanted
from netspec.data.readers.label_tables import read_label_table
from netspec.diagnostics import DataError


def with_side_tables(found: Found, tables: Sequence[Path], wanted: Wanted) -> Found:
    """With their groups. Raises DataError if one has other classes than the folders.

    A trained net has settled that the folders are its classes, and whether there are groups.
    """
    for table in tables:
        if not wanted.class_names:
            _check_agrees(found, table, wanted)
        if wanted.group_column or not wanted.class_names:
            found = _with_groups(found, table, wanted)
    return found


def _read(table: Path, wanted: Wanted) -> Found:
    """Empty for a table that is about something else."""
    with suppress(DataError):
        return read_label_table(table, wanted) or Found({})
    return Found({})


def _labels_by_file(found: Found) -> dict[str, object]:
    return {
        path: label
        for part in found.parts.values()
        if [each.ndim for each in part.labels] == [1]
        for path, label in zip(part.inputs[0], part.labels[0].tolist(), strict=True)
    }


def _check_agrees(found: Found, table: Path, wanted: Wanted) -> None:
    folders, labels = _labels_by_file(found), _labels_by_file(_read(table, wanted))
    pairs = {(folders[path], label) for path, label in labels.items() if path in folders}
    if len({*labels.values()}) == wanted.classes < len(pairs):
        raise DataError(
            f"{table} gives the images other classes than their folders do",
            help=f"for the table's, give --data {table}; for the folders', move the table away",
        )


def _with_groups(found: Found, table: Path, wanted: Wanted) -> Found:
    listed = _read(table, wanted._replace(is_labelled=False))
    if not (rows := listed.parts.get("train")) or rows.groups is None:
        return found
    groups = dict(zip(rows.inputs[0], rows.groups.tolist(), strict=True))
    if not all(path in groups for part in found.parts.values() for path in part.inputs[0]):
        return found
    parts = {
        key: part._replace(groups=np.array([groups[path] for path in part.inputs[0]]))
        for key, part in found.parts.items()
    }
    return found._replace(
        parts=parts, notes=found.notes + listed.notes, group_column=listed.group_column
    )
