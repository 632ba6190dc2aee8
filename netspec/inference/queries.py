"""What `predict` is asked about: image files, folders of them, tables and arrays."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from netspec.data.examples import Examples, are_files, as_arrays, reading
from netspec.data.flat_rows import row_order_of, unflattened
from netspec.data.preprocessing import Fitting
from netspec.data.readers.arrays import by_columns, column_names, read_mapping
from netspec.data.readers.folders import is_image, walk
from netspec.data.readers.tables import is_table
from netspec.data.single import read_matrix, read_npy
from netspec.data.sources import read_source
from netspec.diagnostics import DataError, NetspecError
from netspec.ir.shapes import Shape
from netspec.runs.folder import Run
from netspec.signatures import is_signed
from netspec.training.opening import wanted_for

Asked = str | PathLike[str] | Iterable[Any] | Mapping[str, Any]


class Files(NamedTuple):
    paths: list[str]
    names: list[str]
    """For what is written about each: its path below the folder that was given, less its suffix."""

    @property
    def size(self) -> int:
        return len(self.paths)


class Rows(NamedTuple):
    examples: Examples
    file: str | None

    @property
    def size(self) -> int:
        return self.examples.size

    @property
    def places(self) -> list[int]:
        places = self.examples.places
        return [*range(self.size)] if places is None else places.tolist()

    @property
    def names(self) -> list[str]:
        stem = f"{Path(self.file).stem}-" if self.file else ""
        return [f"{stem}{row}" for row in self.places]


class Wishes(NamedTuple):
    top: int = 3
    masks: Path | None = None
    heatmaps: Path | None = None
    """The folders to write those to."""


def check_targets(queries: Sequence[Files | Rows], wishes: Wishes, force: bool) -> None:
    """Raises NetspecError if a picture would replace another, or a file that is not netspec's."""
    names = Counter(name for query in queries for name in query.names)
    folders = [folder for folder in (wishes.masks, wishes.heatmaps) if folder]
    for name, count in names.items() if folders else ():
        if count > 1:
            help = "give their folders one by one, or the folder above them all"
            raise NetspecError(
                f"{count} examples are called `{name}`, so one picture would replace another",
                help=help,
            )
        for path in (folder / f"{name}.png" for folder in folders):
            if path.exists() and not (force or is_signed(path)):
                help = "name another folder, or replace such files with --force"
                raise NetspecError(
                    f"{path} was not made by netspec or was edited, and would be overwritten",
                    help=help,
                )


def queries(run: Run, asked: Asked) -> list[Files | Rows]:
    """Neighbouring image files make one query. Raises DataError."""
    if isinstance(asked, Mapping):
        wanted = wanted_for(run, None)._replace(is_labelled=False)
        return [Rows(each, None) for each in read_mapping(asked, wanted).parts.values()]
    items: Any = [asked] if isinstance(asked, str | PathLike) else asked
    if hasattr(items, "__array__"):  # a data frame would go through the names of its columns
        fitting = run.preprocessing.inputs[0]
        order = fitting.row_order or row_order_of(column_names(items), fitting.shape)
        with reading("the data"):
            items = unflattened(by_columns(items, fitting.columns), fitting.shape, order)
    items = items if isinstance(items, np.ndarray) and items.dtype.kind not in "OU" else [*items]
    if len(items) and not isinstance(items[0], str | PathLike):
        return [Rows(_of_arrays(run, items, "the data"), None)]
    found: list[Files | Rows] = []
    for query in (each for item in items for each in _of_path(run, os.fspath(item))):
        if isinstance(query, Files) and found and isinstance(last := found[-1], Files):
            last.paths.extend(query.paths)
            last.names.extend(query.names)
        else:
            found.append(query)
    return found


def _of_path(run: Run, given: str) -> Sequence[Files | Rows]:
    path = Path(given)
    if path.is_dir():
        if not (paths := sorted(filter(is_image, walk(path)))):
            raise DataError(f"the folder {given} has no images")
        return [Files(paths, [os.path.splitext(each)[0][len(str(path)) + 1 :] for each in paths])]
    if not path.is_file():
        raise DataError(f"there is no file or folder {given}")
    if path.suffix.lower() == ".npy":
        return [Rows(_of_arrays(run, read_npy(path), given), given)]
    if not (is_table(path) or path.suffix.lower() == ".npz"):
        return [Files([given], [path.stem])]
    shape, columns = run.graph.inputs[0].shape, run.preprocessing.inputs[0].columns
    if path.suffix.lower() == ".txt" and (matrix := read_matrix(path, columns)).shape == shape[:2]:
        return [Rows(_of_arrays(run, matrix, given), given)]
    column = run.record.options.label_column if is_table(path) else None
    wanted = wanted_for(run, column)._replace(is_labelled=False)
    return [
        Files(each.inputs[0].tolist(), [Path(file).stem for file in each.inputs[0]])
        if are_files(each.inputs[0])
        else Rows(each, given)
        for each in read_source(os.path.abspath(given), wanted).parts.values()
    ]


def _of_arrays(run: Run, given: Any, name: str) -> Examples:
    """A batch for each input, or one example."""
    shapes = [node.shape for node in run.graph.inputs]
    with reading(name):
        arrays = [np.asarray(each) for each in (given if len(shapes) > 1 else [given])]
    is_one = _is_one(arrays[0].shape, run.preprocessing.inputs[0])
    return as_arrays(name, [each[None] if is_one else each for each in arrays], [])


def _is_one(found: Shape, fitting: Fitting) -> bool:
    """The rows of an image of another size could pass for a batch of small or narrow images."""
    shape = fitting.shape
    if shape in (found, (*found, 1)):
        return True
    if len(shape) != 3:
        return False
    sizes = [size for size in (shape[:2], fitting.usual_size) if size]
    if len(found) == 2:
        return all(found[1] not in (prod(size), prod(size) * shape[-1]) for size in sizes)
    return len(found) == 3 and found[-1] in (1, 3, 4) and found[1:] not in sizes
