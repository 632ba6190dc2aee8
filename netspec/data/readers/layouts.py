"""A folder of data: which layout it has, and what to say if it has none."""

import os
from collections import Counter
from pathlib import Path

from netspec.data.examples import Found, Wanted, reading
from netspec.data.part_names import part_in
from netspec.data.readers import archives
from netspec.data.readers.columns import NoLabelsError
from netspec.data.readers.folders import entries, read_class_folders, walk
from netspec.data.readers.mask_folders import read_mask_folders
from netspec.data.readers.side_tables import with_side_tables
from netspec.data.readers.tables import is_table, read_csv
from netspec.diagnostics import DataError, counted, listed

_SHOWN = 6
_NO_LABELS = ("sample", "submission", "readme", "licen")


def read_folder(root: Path, wanted: Wanted) -> Found:
    try:
        return _read(root, wanted)
    except DataError as error:
        first, *others = error.diagnostics
        if others or (first.message.startswith(f"{root}{os.sep}") and ".csv" in first.message):
            raise
        notes = (*first.notes, f"found: {_contents(root)}", *_layouts(wanted))
        raise DataError.of([first._replace(notes=notes)]) from None


def _read(root: Path, wanted: Wanted) -> Found:
    with reading(root):
        if idx := archives.idx_files(root):
            return archives.read_idx(root, idx)
    if wanted.has_positions and len(wanted.shape) == 3:
        if found := read_mask_folders(root):
            return found
        raise DataError(f"{root} has no masks, which the output `{wanted.outputs[0]}` needs")
    tables = [
        Path(entry)
        for entry in entries(root)
        if is_table(Path(entry)) and not entry.name.lower().endswith(".txt")
        and not any(word in entry.name.lower() for word in _NO_LABELS)
    ]  # fmt: skip
    try:
        found = (
            None
            if wanted.label_column and tables
            else read_class_folders(root, wanted.class_names, wanted.classes)
        )
    except DataError:
        if not tables:
            raise
        found = None
    if found and (not tables or _has_classes(found, wanted)):
        if wanted.label_column is not None:
            raise DataError(f"--label-column is for a CSV file, but {root} has none")
        return with_side_tables(found, tables, wanted)
    return _read_tables(root, tables, wanted)


def _has_classes(found: Found, wanted: Wanted) -> bool:
    names = {name for part in found.parts.values() for name in part.labels[0].tolist()}
    return len(names) == wanted.classes or names <= set(wanted.class_names)


def _read_tables(root: Path, tables: list[Path], wanted: Wanted) -> Found:
    """One table; or one for each part, of which a test table may lack its labels."""
    if len(tables) == 1:
        return read_csv(tables[0], wanted)
    by_part = {part_in(table.name.partition(".")[0]): table for table in tables}
    if None in by_part or len(by_part) < len(tables) or "train" not in by_part:
        names = listed((table.name for table in tables), "and")
        raise DataError(f"{root} has the tables {names}", help="give the one that has the labels")
    found = read_csv(by_part.pop("train"), wanted)
    # The others are read by the names of the first one's columns.
    wanted = wanted.named_as(found)._replace(class_names=found.class_names or wanted.class_names)
    for part, table in by_part.items():
        try:
            other = read_csv(table, wanted).with_labels_as(found.class_names)
        except NoLabelsError:
            found = found._replace(notes=(*found.notes, f"{table} is left out: it has no labels"))
            continue
        found = found._replace(parts=found.parts | {part or "": next(iter(other.parts.values()))})
    return found


def _contents(root: Path) -> str:
    def described(folder: Path) -> str:
        kinds = Counter(os.path.splitext(path)[1].lower() or "other" for path in walk(folder))
        files = [counted(count, f"{kind} file") for kind, count in kinds.most_common(2)]
        return f"{folder.name}/ ({', '.join(files) or 'empty'})"

    folders = [Path(entry) for entry in entries(root) if entry.is_dir()]
    loose = [entry.name for entry in entries(root) if not entry.is_dir()]
    items = [*map(described, folders[:_SHOWN]), *loose[:3]]
    rest = len(folders) + len(loose) - len(items)
    return ", ".join([*items, *[f"and {rest:,} more"] * bool(rest)]) or "nothing"


def _layouts(wanted: Wanted) -> list[str]:
    if wanted.has_positions:
        layouts = ["images/NAME.jpg with masks/NAME.png, or the masks in labels/ or annotations/"]
    else:
        layouts = ["CLASS/NAME.jpg, with a folder for each class"] * bool(wanted.classes)
        layouts.append("a CSV file of file names and labels, with the images beside or below it")
    return [
        *(f"this would do: {each}" for each in layouts),
        "each may lie under train/, val/ and test/",
    ]
