"""One example for one forward pass: an image, a .npy file, a text matrix or an array."""

import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from netspec import catalogue
from netspec.data.examples import Array, reading
from netspec.data.headers import trained_columns
from netspec.data.images import SUFFIXES
from netspec.data.pools import Values
from netspec.data.preprocessing import Fitting
from netspec.data.readers.arrays import by_columns
from netspec.data.readers.delimited import as_narrow, read_rows
from netspec.diagnostics import DataError, did_you_mean
from netspec.ir.shapes import shape_text

Input = str | PathLike[str] | ArrayLike
SAMPLES = catalogue.FOLDER / "samples"


def read_example(given: Input, fitting: Fitting) -> tuple[Values, str]:
    """It, and what messages call it. Only pixels are resized: other numbers must fit."""
    where = f"the array for `{fitting.name}`"
    if isinstance(given, str | PathLike):
        path = _locate(Path(given))
        where = str(path)
        if path.suffix.lower() in SUFFIXES:
            return Values(np.array([where], object), fitting, where, None), where
        is_npy = path.suffix.lower() == ".npy"
        array = read_npy(path) if is_npy else read_matrix(path, fitting.columns)
    else:
        with reading(where):
            array = by_columns(given, fitting.columns)
    if array.dtype.kind not in "biuf" or not array.size:
        raise DataError(f"{where} holds no real numbers")
    while array.ndim > 1 and len(array) == 1 and _unlike(array, fitting):
        array = array[0]  # a batch of one, or a signal on one line
    is_trained = fitting.scaling.spread is not None
    if _unlike(array, fitting) and array.dtype != np.uint8 and not is_trained:
        raise DataError(
            f"{where} holds {shape_text(array.shape or (1,))} values,"
            f" but the net's input `{fitting.name}` takes {shape_text(fitting.shape)}"
        )
    batch = array[None] if _unlike(array, fitting) else array.reshape(1, *fitting.shape)
    return Values(batch, fitting, where, None), where


def _unlike(array: Array, fitting: Fitting) -> bool:
    return fitting.shape not in (array.shape, (*array.shape, 1)) and (
        array.shape != (*fitting.shape, 1) or len(fitting.shape) > 1
    )


def _locate(path: Path) -> Path:
    """A file of that name comes before a shipped sample."""
    if os.path.exists(path):
        return path
    samples = [sample.name for sample in SAMPLES.iterdir() if sample.suffix != ".md"]
    if path.name in samples and path.parent in (Path(), Path("specs/samples")):
        return SAMPLES / path.name
    raise DataError(f"there is no file `{path}`", help=did_you_mean(str(path), samples))


def read_npy(path: Path) -> Array:
    with reading(path, "a .npy file"), path.open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def read_matrix(path: Path, trained: Sequence[str] = ()) -> Array:
    """One row a line. `#` starts a comment, and brackets are ignored, as NumPy prints them.

    A header finds the columns that a net was `trained` on.
    """
    matrix: list[Array] = []
    named, width = None, 0
    for row in read_rows(path, ignored=r"[\[\]]|#.*"):
        columns = range(len(row.cells))
        if not matrix and all(row.number(column) is None for column in columns):
            names = [cell.strip() for cell in row.cells]
            named, width = trained_columns(trained, names, columns, path), len(columns)
            continue  # a title or a header
        width = width if matrix or named else len(columns)
        if len(columns) != width:
            raise row.uneven(width)
        matrix.append(row.numbers(named or columns))
    if not matrix:
        raise DataError(f"{path} has no rows of numbers")
    # Text has no types, so whole numbers are not taken for 8-bit pixels by that alone.
    whole = as_narrow(np.stack(matrix))
    return whole.astype(np.int32) if whole.dtype == np.uint8 else whole
