"""Models that are no file: `torchvision:NAME`, `timm:NAME`, `FILE.py:FUNCTION`, and objects."""

from __future__ import annotations

import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netspec.diagnostics import ModelError, nearest_word
from netspec.extras import install_advice, require

if TYPE_CHECKING:
    from netspec.importers.common.builder import Imported


def is_object(model: object) -> bool:
    return _is_a(model, "keras", "Model") or _is_a(model, "torch.nn", "Module")


def _is_a(model: object, package: str, name: str) -> bool:
    """Whoever holds such an object has imported its package."""
    return package in sys.modules and isinstance(model, getattr(sys.modules[package], name))


def read_object(
    model: Any, input_shape: str | None, weights: bool, until: Sequence[str], label: str = ""
) -> Imported:
    if _is_a(model, "keras", "Model"):  # which on PyTorch's back end is a Module too
        from netspec.importers.keras import read_keras_model

        return read_keras_model(model, input_shape, weights, until)
    from netspec.importers.torch import read_module
    from netspec.importers.torch.capturing import Source, config_of

    name, config = type(model).__name__, config_of(model)
    return read_module(Source(model, name, label or name, config), input_shape, until)


def read_from_zoo(
    zoo: str, name: str, input_shape: str | None, weights: bool, until: Sequence[str]
) -> Imported:
    require("zoo", f"reading {zoo}:{name}", zoo, error=ModelError)
    from netspec.importers.torch import read_module, zoos

    make = zoos.from_timm if zoo == "timm" else zoos.from_torchvision
    return read_module(make(name, weights), input_shape, until)


def read_from_code(
    file: Path, function: str, input_shape: str | None, weights: bool, until: Sequence[str]
) -> Imported:
    """Runs the user's file, and calls its function or class without arguments."""
    if not file.is_file():
        raise ModelError(f"there is no file {file}")
    label = f"{file}:{function}"
    with _as_a_script(file):
        with _blamed_on(file):
            defined = runpy.run_path(str(file), run_name=file.stem.strip("_"))
        if not callable(make := defined.get(function)):
            nearest = nearest_word(function, [name for name in defined if callable(defined[name])])
            help = nearest and f"did you mean `{nearest}`?"
            raise ModelError(f"{file} defines no function `{function}`", help=help)
        with _blamed_on(file):
            model = make if is_object(make) else make()
        if not is_object(model):
            raise ModelError(
                f"{label} returns a {type(model).__name__}",
                help="it must return a torch.nn.Module or a keras.Model",
            )
        return read_object(model, input_shape, weights, until, label)._replace(files=(file,))


@contextmanager
def _as_a_script(file: Path) -> Iterator[None]:
    """It can import its neighbours, and what it prints stays out of netspec's output."""
    path, arguments = sys.path, sys.argv
    sys.path, sys.argv = [str(file.parent.resolve()), *path], [str(file)]
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.path, sys.argv = path, arguments


@contextmanager
def _blamed_on(file: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(file)]
        message = f"{file}{''.join(lines[-1:])} raised {type(error).__name__}: {error}"
        lacks_torch = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        raise ModelError(message, help=install_advice("torch") if lacks_torch else "") from error
