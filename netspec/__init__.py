"""netspec: a small language for convolutional networks, and its compiler."""

from importlib import import_module
from typing import TYPE_CHECKING

from netspec.diagnostics import DataError, ModelError, NetspecError, SpecError, TrainingError

if TYPE_CHECKING:
    from netspec.analysis import Analysis as Analysis
    from netspec.analysis.memory import memory as memory
    from netspec.api.building import build as build
    from netspec.api.comparing import compare as compare
    from netspec.api.comparing import diff as diff
    from netspec.api.exporting import export as export
    from netspec.api.formatting import format_spec as format_spec
    from netspec.api.forward import run as run
    from netspec.api.inference import evaluate as evaluate
    from netspec.api.inference import predict as predict
    from netspec.api.models import import_model as import_model
    from netspec.api.models import load_model as load_model
    from netspec.api.notebook import load_ipython_extension as load_ipython_extension
    from netspec.api.pictures import draw as draw
    from netspec.api.pictures import report as report
    from netspec.api.searching import candidates as candidates
    from netspec.api.searching import search as search
    from netspec.api.specs import analyze as analyze
    from netspec.api.specs import load as load
    from netspec.api.specs import loads as loads
    from netspec.api.tables import table as table
    from netspec.api.training import train as train
    from netspec.ir.graph import Graph as Graph

# Each is imported when it is first used, so that a command loads only what it needs.
_HOMES = {
    "Analysis": "analysis",
    "Graph": "ir.graph",
    "memory": "analysis.memory",
    "table": "api.tables",
    "analyze": "api.specs",
    "load": "api.specs",
    "loads": "api.specs",
    "build": "api.building",
    "compare": "api.comparing",
    "candidates": "api.searching",
    "search": "api.searching",
    "diff": "api.comparing",
    "format_spec": "api.formatting",
    "run": "api.forward",
    "import_model": "api.models",
    "load_model": "api.models",
    "load_ipython_extension": "api.notebook",
    "draw": "api.pictures",
    "report": "api.pictures",
    "export": "api.exporting",
    "evaluate": "api.inference",
    "predict": "api.inference",
    "train": "api.training",
}

__all__ = ["DataError", "ModelError", "NetspecError", "SpecError", "TrainingError"]

if not TYPE_CHECKING:
    __all__ += list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'netspec' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"netspec.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted(__all__)
