"""Arrays that a program hands over, in the place of a file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from netspec.data.examples import Array, Found, Wanted, as_arrays, part_name, reading
from netspec.data.headers import trained_columns
from netspec.data.part_names import PART_WORDS
from netspec.data.readers.archives import keyed_parts
from netspec.diagnostics import DataError

ARRAYS = "(arrays)"
"""What a run has for the place of such data."""

Arrays = Sequence[Any] | Mapping[str, Any]
"""`(x, y)`; such pairs for training and test, or for training, validation and test; or a mapping
with the keys of an .npz file. For several inputs or outputs, `x` or `y` is a list."""


def read_arrays(given: Arrays, wanted: Wanted) -> Found:
    name = "the data"
    if isinstance(given, Mapping):
        return read_mapping(given, wanted)
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise DataError("the data is no pair (x, y) of arrays", help="give train(data=(x, y))")
    several = len(wanted.inputs) > 1
    if not all(_is_pair(each, several) for each in given):
        if len(given) != 2:
            raise DataError("the data has three items, which are no pairs (x, y)")
        pairs = {"train": given}
    else:
        pairs = dict(
            zip([*PART_WORDS] if len(given) == 3 else ["train", "test"], given, strict=True)
        )
    wanted = _named_by(pairs["train"][0], pairs["train"][1], wanted)
    parts = {
        part: _examples(part_name(part, name) if len(pairs) > 1 else name, pair, wanted)
        for part, pair in pairs.items()
    }
    return _with_names(Found(parts), wanted)


def read_mapping(given: Mapping[str, Any], wanted: Wanted) -> Found:
    """By the keys of an .npz file."""
    name = "the data"
    xs, ys = (
        [key for key in given if _is_key_of(key, names)]
        for names in (("x", wanted.inputs[0]), ("y", wanted.outputs[0]))
    )
    x, y = (given[keys[0]] if keys else None for keys in (xs, ys))
    wanted = _named_by(x, y, wanted)
    columns = dict.fromkeys(xs, wanted.columns) | dict.fromkeys(ys, wanted.label_columns)
    with reading(name):
        arrays = {key: by_columns(each, columns.get(key, ())) for key, each in given.items()}
        return _with_names(keyed_parts(arrays, name, wanted), wanted)


def by_columns(given: Any, columns: Sequence[str]) -> Array:
    """As an array. A data frame, or a row of one, gives those columns in that order."""
    own, array = column_names(given), np.asarray(given)
    places = trained_columns(columns, own, range(len(own)), "the data")
    array = array if places is None else array[..., places]
    if array.dtype == object and array.size:  # as pandas keeps text, and rows of mixed types
        are_texts = {isinstance(each, str) for each in array.flat}  # a missing one is None or NaN
        return array.astype(
            str if all(are_texts) else float if own and not any(are_texts) else object
        )
    return array


def _is_key_of(key: str, names: Sequence[str]) -> bool:
    return any(f"_{name.lower()}_" in f"_{key.lower()}_" for name in names)


def column_names(given: Any) -> tuple[str, ...]:
    """Of a data frame's columns, or of a row's cells. Numbers from 0 are only places."""
    index = getattr(given, "index", ()) if hasattr(given, "__array__") else ()
    own = [*getattr(given, "columns", index if all(isinstance(n, str) for n in index) else ())]
    return () if own == [*range(len(own))] else (*map(str, own),)


def _named_by(x: Any, y: Any, wanted: Wanted) -> Wanted:
    """With the names of those frames, unless a trained net's find them."""

    columns, labels = (column_names(each) if hasattr(each, "columns") else () for each in (x, y))
    if not trained_columns(wanted.columns, columns, range(len(columns)), "the data"):
        wanted = wanted._replace(columns=columns)
    are_as_many = len(labels) == len(wanted.label_columns)
    if are_as_many and trained_columns(
        wanted.label_columns, labels, range(len(labels)), "the data"
    ):
        return wanted
    return wanted._replace(label_columns=labels)


def _with_names(found: Found, wanted: Wanted) -> Found:
    return found._replace(columns=wanted.columns, label_columns=wanted.label_columns)


def _is_pair(item: Any, several_inputs: bool) -> bool:
    is_two = isinstance(item, tuple | list) and len(item) == 2
    return is_two and (
        isinstance(item[0], tuple | list) if several_inputs else hasattr(item[0], "__array__")
    )


def _examples(name: str, pair: Sequence[Any], wanted: Wanted) -> Any:
    def arrays(side: Any, count: int, columns: Sequence[str]) -> list[Any]:
        is_several = count > 1 and isinstance(side, tuple | list) and len(side) == count
        first, *others = side if is_several else [side]
        return [by_columns(first, columns), *(by_columns(each, ()) for each in others)]

    with reading(name):
        x = arrays(pair[0], len(wanted.inputs), wanted.columns)
        y = arrays(pair[1], len(wanted.outputs), wanted.label_columns)
    return as_arrays(name, x, y)
