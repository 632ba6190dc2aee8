"""The formats that `export` writes. A new one is a row here and a module beside this one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from netspec.data.examples import Array
from netspec.diagnostics import NetspecError, listed
from netspec.extras import require

if TYPE_CHECKING:
    from netspec.inference.export.source import Source

Batch = Sequence[Array]
"""For each input or each output, in the graph's order: float32, examples first, channels last."""

Runner = Callable[[Batch], Batch]
"""It takes any number of examples."""

STACKED = "stack the examples as float32"


class Target(Protocol):
    """What the module of a format defines."""

    def write(self, source: Source, path: Path, calibration: Sequence[Batch] | None) -> None:
        """In int8 if there is `calibration`. Raises NetspecError for a net that it cannot hold."""

    def runner(self, source: Source, path: Path) -> Runner:
        """The file in its real runtime. It must not take the weights from `source`."""


class Format(NamedTuple):
    suffix: str
    module: str
    runtime: str
    extra: str
    needs: tuple[str, ...]
    """The packages of the extra, as they are imported."""
    has_int8: bool
    channels_first: bool
    holds_description: bool
    """Whether `write` puts the description into the file. Otherwise it goes beside it."""
    feeding: tuple[str, str] = (STACKED, STACKED)
    """The last step on the way to an input: for a float file, and for an int8 one."""

    def load(self) -> Target:
        require(self.extra, f"exporting to {self.suffix}", *self.needs)
        return cast(Target, import_module(f"netspec.inference.export.{self.module}"))


FORMATS = {
    each.suffix: each
    for each in (
        Format(
            ".onnx",
            module="onnx_file",
            runtime="onnxruntime",
            extra="onnx",
            needs=("onnx", "onnxruntime"),
            has_int8=True,
            channels_first=True,
            holds_description=True,
        ),
        Format(
            ".tflite",
            module="tflite",
            runtime="LiteRT",
            extra="litert",
            needs=("ai_edge_litert",),
            has_int8=True,
            channels_first=False,
            holds_description=False,
            feeding=(
                "give one example at a time, as float32",
                "give one example at a time, as int8: round(value / scale) + zero_point, within"
                " -128 to 127, by the quantization of the file's input",
            ),
        ),
        Format(
            ".safetensors",
            module="safetensors_file",
            runtime="PyTorch",
            extra="torch",
            needs=("torch",),
            has_int8=False,
            channels_first=True,
            holds_description=True,
        ),
    )
}


def format_of(path: Path, int8: bool = False) -> Format:
    if not (found := FORMATS.get(path.suffix.lower())):
        raise NetspecError(
            f"{path} names no format to export to", help=f"end it in {listed(FORMATS)}"
        )
    if int8 and not found.has_int8:
        others = listed(each.suffix for each in FORMATS.values() if each.has_int8)
        raise NetspecError(
            f"a {found.suffix} file has no int8 form", help=f"--int8 is for {others}"
        )
    return found
