"""A data set as its reader finds it, before it is checked against a net."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from netspec.data.flat_rows import RowOrder
from netspec.diagnostics import DataError, NetspecError, listed
from netspec.ir.shapes import Shape

Array = NDArray[Any]


class Examples(NamedTuple):
    """Arrays with one example a row. An input of dtype `object` holds paths of image files."""

    name: str
    """What messages call them, such as `the test part of digits.npz`."""
    inputs: tuple[Array, ...]
    labels: tuple[Array, ...]
    """One for each output, or one for all. Of dtype `object`, it holds paths of mask files."""
    groups: Array | None = None
    """Examples that are alike in this, such as those of one patient, stay in one part."""
    places: Array | None = None
    """In a table: each example's first row, counted from 0."""
    marks: Array | None = None
    """Of windows: digests of their rows, by which other windows on those are known."""

    @property
    def size(self) -> int:
        return len(self.inputs[0])

    def take(self, rows: Array) -> "Examples":
        return self._replace(
            inputs=tuple(array[rows] for array in self.inputs),
            labels=tuple(array[rows] for array in self.labels),
            groups=None if self.groups is None else self.groups[rows],
            places=None if self.places is None else self.places[rows],
            marks=None if self.marks is None else self.marks[rows],
        )


class Wanted(NamedTuple):
    """What a reader may need to know of the net and of the user's options."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    shape: Shape
    """Of the first input."""
    values: int
    """The last size of the main output, of which the next four speak too."""
    classes: int
    """0 for a regression."""
    has_positions: bool = False
    takes_flags: bool = False
    class_names: tuple[str, ...] = ()
    """Those of a trained net."""
    label_column: str | None = None
    group_column: str | None = None
    window_step: int | None = None
    columns: tuple[str, ...] = ()
    """The names of the columns that a trained net's input came from."""
    label_columns: tuple[str, ...] = ()
    """And of those that its labels came from."""
    row_order: RowOrder | None = None
    """That of the flat rows that it was trained on."""
    needs_groups: bool = True
    """Whether data without the `group_column` is an error."""
    is_labelled: bool = True
    """Whether the labels are wanted, or only the examples."""

    def named_as(self, earlier: "Headed") -> "Wanted":
        """With the columns of earlier data, where no option names others."""
        fits = len(earlier.label_columns) in (self.values, len(self.outputs))
        named = self._replace(
            columns=earlier.columns,
            label_columns=earlier.label_columns * fits,
            row_order=earlier.row_order,
        )
        if self.group_column and self.needs_groups:
            return named
        group = earlier.group_column or self.group_column
        return named._replace(group_column=group, needs_groups=False)


class Headed(Protocol):
    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def label_columns(self) -> tuple[str, ...]: ...

    @property
    def group_column(self) -> str | None: ...

    @property
    def row_order(self) -> RowOrder | None: ...


class Found(NamedTuple):
    """The parts that a source has, by the names `train`, `validation` and `test`."""

    parts: dict[str, Examples]
    class_names: tuple[str, ...] = ()
    """What the numeric labels stand for, if the source says."""
    notes: tuple[str, ...] = ()
    """What the reader left out or inferred."""
    is_text: bool = False
    """Whether the numbers were written out, and so have no type of their own."""
    columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    group_column: str | None = None
    """In a table with a header: the names of those that the input, labels and groups come from."""
    row_order: RowOrder | None = None
    """Of the first input's flat rows, in this data or in what the net was trained on."""

    def with_labels_as(self, names: Sequence[str]) -> "Found":
        """With a table's label columns in the order of those names. Raises DataError."""
        own, known = ([name.casefold() for name in each] for each in (self.class_names, names))
        are_named = not all(map(str.isdecimal, own)) and not all(map(str.isdecimal, known))
        if not (self.is_text and are_named) or own == known:
            return self
        if sorted(own) != sorted(known):
            raise DataError(
                f"{next(iter(self.parts.values())).name} has the label columns"
                f" {listed(self.class_names[:8], 'and')}, but the net's are"
                f" {listed(names[:8], 'and')}"
            )
        order = [*map(own.index, known)]
        parts = {k: p._replace(labels=(p.labels[0][:, order],)) for k, p in self.parts.items()}
        return self._replace(parts=parts, class_names=(*names,))


def are_files(array: Array) -> bool:
    return bool(array.dtype == object)


def part_name(part: str, source: object) -> str:
    return f"the {part} part of {source}"


def as_arrays(name: str, inputs: list[Any], labels: list[Any]) -> Examples:
    """Examples from what a file holds, which must be arrays of one length."""
    for array in (*inputs, *labels):
        if not isinstance(array, np.ndarray) or array.ndim == 0 or array.dtype.kind in "OVcMm":
            raise DataError(f"{name} holds something that is no array of numbers or of text")
    if any(array.dtype.kind in "SU" for array in inputs):
        raise DataError(f"{name} has text for inputs, but a net takes numbers")
    size = len(inputs[0])
    for what, arrays in (("examples in another input", inputs), ("labels", labels)):
        if other := [len(array) for array in arrays if len(array) != size]:
            raise DataError(f"{name} has {size:,} examples, but {other[0]:,} {what}")
    if not all(array.size for array in (*inputs, *labels)):
        raise DataError(f"{name} has no examples")
    return Examples(name, tuple(inputs), tuple(labels))


def check_finite(array: Array, what: str, where: str) -> None:
    # The extremes are NaN or infinite if any value is, and cost no copy of the array.
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        faulty = np.flatnonzero(~np.isfinite(array.reshape(len(array), -1)).all(axis=1))
        raise DataError(
            f"{where} has NaN or infinity in the {what} of {len(faulty):,} of its examples,"
            f" first at index {faulty[0]}, but the net needs finite numbers"
        )


@contextmanager
def reading(path: object, kind: str = "") -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into an error that names the file."""
    try:
        yield
    except NetspecError:
        raise
    except Exception as error:  # decoders raise a dozen unrelated types on damaged bytes
        cause = getattr(error, "strerror", None)
        as_kind = f" as {kind}" if kind and not cause else ""
        raise DataError(
            f"cannot read {path}{as_kind}: {cause or str(error) or type(error).__name__}"
        ) from error
