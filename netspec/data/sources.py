"""What `--data` means: a named set, or a path and the reader that suits it."""

import os
import sys
from contextlib import redirect_stdout
from math import prod
from pathlib import Path

from netspec.data.examples import Found, Wanted, as_arrays, part_name
from netspec.data.flat_rows import row_order_of, unflattened
from netspec.data.readers import archives
from netspec.data.readers.arrays import ARRAYS, Arrays, read_arrays
from netspec.data.readers.layouts import read_folder
from netspec.data.readers.tables import is_table, read_csv
from netspec.diagnostics import DataError, did_you_mean, listed

NAMED_SETS = ("mnist-5k", "mnist", "fashion-mnist", "cifar10", "cifar100")
_CLASS_NAMES = {
    "fashion-mnist": "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot",
    "cifar10": "airplane,automobile,bird,cat,deer,dog,frog,horse,ship,truck",
}


Source = str | Arrays


def source_of(data: "str | os.PathLike[str] | Arrays") -> Source:
    return absolute(os.fspath(data), Path()) if isinstance(data, str | os.PathLike) else data


def name_of(source: Source) -> str:
    return source if isinstance(source, str) else ARRAYS


def absolute(source: str, base: Path) -> str:
    """A data source in a form that holds from any folder."""
    path = base / os.path.expanduser(source)
    is_path = source.lower() not in NAMED_SETS and os.path.exists(path)
    return os.path.abspath(path) if is_path else source


def is_there(source: str) -> bool:
    return source.lower() in NAMED_SETS or source == ARRAYS or os.path.exists(source)


def read_source(source: Source, wanted: Wanted, base: Path = Path()) -> Found:
    """A named set comes before a path of the same name, which is written `./mnist`."""
    found = _read(source, wanted, base) if isinstance(source, str) else read_arrays(source, wanted)
    grouped = any(part.groups is not None for part in found.parts.values())
    if wanted.group_column and wanted.needs_groups and not grouped:
        raise DataError(
            f"--group-column is for a table or for arrays by name, and not for {source}"
        )
    return _with_row_order(found, wanted)


def _with_row_order(found: Found, wanted: Wanted) -> Found:
    order, parts = wanted.row_order, {}
    for key, part in found.parts.items():
        first, *others = part.inputs
        if not order and first.shape[1:] == (prod(wanted.shape),):
            order = row_order_of(found.columns, wanted.shape)
        parts[key] = part._replace(inputs=(unflattened(first, wanted.shape, order), *others))
    return found._replace(parts=parts, row_order=order)


def _read(source: str, wanted: Wanted, base: Path) -> Found:
    path = base / os.path.expanduser(source)
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if is_table(path):
        return read_csv(path, wanted)
    if source == ARRAYS:
        help = "give the same arrays again: data=(x, y)"
        raise DataError("the run was trained on arrays, which it does not keep", help=help)
    if source.lower() not in NAMED_SETS and not os.path.exists(path):
        raise DataError(
            f"there is no data set or path `{path}`",
            help=did_you_mean(source, NAMED_SETS) or f"the named sets are {listed(NAMED_SETS)}",
        )
    is_named = source.lower() in NAMED_SETS
    if path.is_dir() and not is_named:
        return read_folder(path, wanted)
    if wanted.label_column is not None:
        raise DataError(f"--label-column is for a CSV file, but the data is {source}")
    if is_named:
        return _read_named(source.lower(), wanted)
    if kind == ".npz":
        return archives.read_npz(path, wanted)
    if kind in (".pkl", ".pickle"):
        return archives.read_pickle(path)
    raise DataError(
        f"{path} is no kind of data that netspec reads",
        help="give an .npz, .csv or .pkl.gz file, a folder of IDX files,"
        " a folder of images for each class, or a folder with images/ and masks/",
    )


def _read_named(name: str, wanted: Wanted) -> Found:
    if name == "mnist-5k":
        path = Path(__file__).with_name("mnist-5k.npz")
        parts = archives.read_npz(path, wanted._replace(inputs=("x",))).parts
        return Found({p: found._replace(name=part_name(p, name)) for p, found in parts.items()})

    from netspec.backend import load_keras

    datasets = load_keras().datasets
    try:
        with redirect_stdout(sys.stderr):  # Keras prints the progress of a download
            pairs = getattr(datasets, name.replace("-", "_")).load_data()
    except Exception as error:  # Keras raises a bare Exception when a download fails
        raise DataError(
            f"cannot download {name}: {error}",
            help="check the connection and try again; or fetch the data another way and give"
            " --data PATH. `--data mnist-5k` ships with netspec and needs no connection",
        ) from error
    return Found(
        {
            part: as_arrays(part_name(part, name), [x], [y])
            for part, (x, y) in zip(("train", "test"), pairs, strict=True)
        },
        tuple(_CLASS_NAMES[name].split(",")) if name in _CLASS_NAMES else (),
    )
