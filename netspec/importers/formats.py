"""The formats of model files. A new one is added here, and nowhere else.

Every command reads this module, so a reader is imported only when a file needs it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeGuard

from netspec.diagnostics import ModelError, listed
from netspec.extras import require

if TYPE_CHECKING:
    from netspec.importers.common.builder import Imported


_IN_A_ZOO = re.compile("(torchvision|timm):(.+)")
_IN_CODE = re.compile(r"(.+\.py):(\w+)")


class Network(Protocol):
    """A `torch.nn.Module` or a `keras.Model`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


Model = str | PathLike[str] | Network
"""A model file, `torchvision:NAME`, `timm:NAME`, `FILE.py:FUNCTION`, or the model itself."""


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    advice: str
    """How to come by a file that netspec reads."""
    read: Callable[[Path, str | None, Sequence[str]], Imported] | None = None
    """Takes the file, `--input` and `--until`. None for a format that is only recognised."""


def _keras(
    path: Path, input_shape: str | None, until: Sequence[str], trained: Path | None = None
) -> Imported:
    from netspec.importers.keras import read_keras

    return read_keras(path, input_shape, trained, until=until)


def _onnx(path: Path, input_shape: str | None, until: Sequence[str]) -> Imported:
    require("onnx", f"reading {path}", "onnx", error=ModelError)
    from netspec.importers.onnx import read_onnx

    return read_onnx(path, input_shape, until)


def _litert(path: Path, input_shape: str | None, until: Sequence[str]) -> Imported:
    require("litert", f"reading {path}", "ai_edge_litert", error=ModelError)
    from netspec.importers.litert import read_litert

    return read_litert(path, input_shape, until)


FORMATS = (
    Format("Keras", (".keras", ".h5", ".hdf5", ".json"), "from Keras, use model.save()", _keras),
    Format("ONNX", (".onnx",), "from PyTorch, use torch.onnx.export()", _onnx),
    Format("LiteRT", (".tflite",), "a .tflite file can be analyzed", _litert),
    Format("PyTorch", (".pt", ".pth"), "name a function that loads it, as FILE.py:FUNCTION"),
    Format(
        "Python", (".py",), "to run it, name the function that makes the model: FILE.py:FUNCTION"
    ),
    Format("TensorFlow", (".pb",), "save it from Keras with model.save(), or convert it to ONNX"),
    Format(
        "checkpoint",
        (".safetensors", ".ckpt"),
        "name a function that loads it into its model, as FILE.py:FUNCTION",
    ),
)
_READ = [each for each in FORMATS if each.read]
SUFFIXES = listed([suffix for each in _READ for suffix in each.suffixes])


def _format_of(path: str | PathLike[str]) -> Format | None:
    return next((each for each in FORMATS if Path(path).suffix.lower() in each.suffixes), None)


def _named(pattern: re.Pattern[str], model: Model) -> re.Match[str] | None:
    """A path, or the name of a file, is never more than that: no file can ask to be run."""
    return (
        pattern.fullmatch(model) if isinstance(model, str) and not os.path.lexists(model) else None
    )


def file_of(model: Model) -> Path | None:
    """The file that holds a model or a spec, or the code that makes it."""
    if not isinstance(model, str | PathLike) or _named(_IN_A_ZOO, model):
        return None
    return Path(found[1] if (found := _named(_IN_CODE, model)) else model)


def is_file(model: object) -> TypeGuard[str | PathLike[str]]:
    return isinstance(model, str | PathLike) and file_of(model) == Path(model)


def is_model(model: Model) -> bool:
    """Whether it is a model, and not a spec."""
    return not is_file(model) or _format_of(model) is not None


def read_model(
    model: Model,
    input_shape: str | None,
    weights: bool = False,
    trained: Path | None = None,
    until: Sequence[str] = (),
) -> Imported:
    """`weights` says whether they will be read; `trained` is a second file that holds them."""
    from netspec.importers import named

    if trained and not (is_file(model) and Path(model).suffix.lower() == ".json"):
        raise ModelError(f"only a Keras .json file takes its weights from a second file, {trained}")
    if is_file(model):
        return _read_file(Path(model), input_shape, trained, until)
    if found := _named(_IN_A_ZOO, model):
        return named.read_from_zoo(found[1], found[2], input_shape, weights, until)
    if found := _named(_IN_CODE, model):
        return named.read_from_code(Path(found[1]), found[2], input_shape, weights, until)
    if not named.is_object(model):
        raise TypeError(f"a {type(model).__name__} is no path, torch.nn.Module or keras.Model")
    return named.read_object(model, input_shape, weights, until)


def _read_file(
    path: Path, input_shape: str | None, trained: Path | None, until: Sequence[str]
) -> Imported:
    from netspec.importers.common.resizing import at_size

    for each in filter(None, (path, trained)):
        if not os.path.isfile(each):
            raise ModelError(f"there is no model file {each}")
    if not (found := _format_of(path)):
        help = "; ".join(each.advice for each in _READ)
        raise ModelError(f"{path} is not a {SUFFIXES} file", help=help)
    if not found.read:
        raise ModelError(f"{path} is a {found.name} file, which cannot be read", help=found.advice)
    read = partial(_keras, trained=trained) if trained else found.read
    return at_size(lambda shape: read(path, shape, until), input_shape)
