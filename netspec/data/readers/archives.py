"""Readers of files that hold whole arrays: .npz, IDX and the pickled MNIST."""

import gzip
import pickle
import re
import struct
from collections.abc import Mapping, Sequence
from io import BufferedReader
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from netspec.data.examples import Array, Found, Wanted, as_arrays, part_name, reading
from netspec.data.part_names import PART_WORDS, part_in
from netspec.diagnostics import DataError, listed
from netspec.ir.shapes import Shape, shape_text

_GROUP_KEYS = [
    word + ending
    for word in ("group", "patient", "subject", "recording")
    for ending in ("s", "", "_id", "_ids")
]


def open_binary(path: Path) -> gzip.GzipFile | BufferedReader:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_npz(path: Path, wanted: Wanted) -> Found:
    with reading(path, "an .npz file"), path.open("rb") as file:
        return keyed_parts(np.lib.npyio.NpzFile(file, allow_pickle=False), path, wanted)


def keyed_parts(arrays: Mapping[str, Any], source: object, wanted: Wanted) -> Found:
    """Keys are `x` and `y` or the net's own names, each alone or with `_train`, `_val`, `_test`."""
    inputs, outputs = wanted.inputs, wanted.outputs
    unused = {key.lower(): key for key in arrays}
    is_told = wanted.group_column and wanted.needs_groups
    group_keys = [wanted.group_column, *(() if is_told else _GROUP_KEYS)]
    parts = {}
    for part, words in PART_WORDS.items():
        forms = [form for word in words for form in (f"{{}}_{word}", f"{word}_{{}}")]
        forms += ["{}"] * (part == "train")
        x = _claim(unused, forms, [inputs, *[["x"]] * (len(inputs) == 1)])
        y = _claim(unused, forms, [outputs, ["y"]])
        groups = _claim(unused, forms, [[key] for key in group_keys if key])
        if x and (y or not wanted.is_labelled):
            name = part_name(part, source) if part != "train" or "_" in x[0] else str(source)
            found = as_arrays(name, [arrays[k] for k in x], [arrays[k] for k in (*y, *groups)])
            own_groups = found.labels[-1] if groups else None
            parts[part] = found._replace(labels=found.labels[: len(y)], groups=own_groups)
        elif x or y:
            parts.clear()
            break
    if not parts:
        names = listed((f"`{name}`" for name in (*inputs, *outputs)), "and")
        raise DataError(
            f"{source} has the keys {listed([*arrays] or ['(none)'], 'and')},"
            f" but the net needs {'`x` and `y`, or ' * (len(inputs) == 1)}{names}",
            help="for separate parts, end every key with _train, _val or _test",
        )
    if is_told and all(part.groups is None for part in parts.values()):
        raise DataError(f"{source} has no key `{wanted.group_column}`")
    if len(strays := [key for key in unused.values() if part_in(key) not in (None, *parts)]) > 1:
        raise DataError(
            f"{source} has {listed(strays, 'and')}, which may be a part, but no keys of the net",
            help="name them as those of the training part, ending in _val or _test",
        )
    notes = [f"{source}: not used: {listed(unused.values(), 'and')}"] if unused else []
    return Found(parts, notes=tuple(notes))


def _claim(
    unused: dict[str, str], forms: Sequence[str], choices: Sequence[Sequence[str]]
) -> list[str]:
    """Take the first full set of keys out of `unused`."""
    for names in choices:
        for form in forms:
            if all(form.format(name).lower() in unused for name in names):
                return [unused.pop(form.format(name).lower()) for name in names]
    return []


_IDX_NAME = re.compile(r"(?P<before>.*?)(?P<role>images|labels)[-._]idx\d[-._]\w+(\.gz)?", re.I)
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def idx_files(folder: Path) -> Mapping[str, Mapping[str, Path]]:
    """By part, then by `images` or `labels`. Empty if the folder has no IDX files."""
    found: dict[str, dict[str, Path]] = {}
    for path in sorted(folder.iterdir()):
        name = _IDX_NAME.fullmatch(path.name)
        if not name or path.name.startswith(".") or not path.is_file():
            continue
        part = part_in(name["before"]) or "train"
        first = found.setdefault(part, {}).setdefault(name["role"].lower(), path)
        if first.name not in (path.name, path.stem):  # a file beside its own .gz is no clash
            raise DataError(
                f"{folder} has two sets of {part} {name['role']}: {first.name} and {path.name}",
                help="give each data set a folder of its own",
            )
    return found


def read_idx(folder: Path, files: Mapping[str, Mapping[str, Path]]) -> Found:
    parts = {}
    for part, pair in files.items():
        for role in {"images", "labels"} - set(pair):
            raise DataError(f"{folder} has {next(iter(pair.values())).name}, but not its {role}")
        images, labels = _idx_array(pair["images"]), _idx_array(pair["labels"])
        parts[part] = as_arrays(part_name(part, folder), [images], [labels])
    return Found(parts)


def _idx_array(path: Path) -> Array:
    with reading(path, "an IDX file"), open_binary(path) as file:
        zero, code, rank = struct.unpack(">HBB", file.read(4))
        if zero or code not in _IDX_TYPES:
            raise ValueError("it does not start with an IDX header")
        shape = struct.unpack(f">{rank}I", file.read(4 * rank))
        values = np.frombuffer(file.read(), _IDX_TYPES[code])
        if values.size != prod(shape):
            raise ValueError(f"its header says {shape_text(shape)}, but {values.size:,} follow")
        return values.reshape(shape)


class _Dtype:
    """Stands in for a pickled dtype, whose state could make NumPy read bytes as objects."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSU":
            raise pickle.UnpicklingError(f"it holds {self.dtype}s; only plain arrays are admitted")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for a pickled array, and makes it from bytes alone."""

    def __init__(self, *arguments: Any) -> None:
        if len(arguments) == 4:  # protocol 5 gives everything at once
            self._fill(*arguments)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self._fill(data, dtype, shape, "F" if fortran else "C")

    def _fill(self, data: str | bytes, dtype: _Dtype, shape: Shape, order: Any) -> None:
        data = data.encode("latin1") if isinstance(data, str) else data
        self.array = np.frombuffer(data, dtype.dtype).reshape(shape, order=order)


class _ArrayUnpickler(pickle.Unpickler):
    """A pickle may call whatever it names, so it finds only the stand-ins above."""

    def find_class(self, module: str, name: str) -> Any:
        match module.replace("numpy._core", "numpy.core"), name:
            case "numpy", "dtype":
                return _Dtype
            case (
                ("numpy", "ndarray")
                | ("numpy.core.multiarray", "_reconstruct")
                | ("numpy.core.numeric", "_frombuffer")
            ):
                return _Array
            case "_codecs", "encode":  # protocol 2 writes bytes as text
                return lambda text, _: text
        raise pickle.UnpicklingError(f"it asks for {module}.{name}; only arrays are admitted")


def read_pickle(path: Path) -> Found:
    """(x, y) pairs: training, validation and test as in mnist.pkl.gz, or training and test."""
    with reading(path, "pickled arrays"), open_binary(path) as file:
        pairs = _ArrayUnpickler(file, encoding="latin1").load()
    if not (
        isinstance(pairs, tuple | list)
        and len(pairs) in (2, 3)
        and all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs)
    ):
        raise DataError(f"{path} does not hold two or three (x, y) pairs, as mnist.pkl.gz does")
    names = list(PART_WORDS) if len(pairs) == 3 else ["train", "test"]
    parts = {}
    for part, pair in zip(names, pairs, strict=True):
        x, y = (getattr(item, "array", None) for item in pair)
        parts[part] = as_arrays(part_name(part, path), [x], [y])
    return Found(parts)
