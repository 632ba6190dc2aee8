"""Loading and analyzing a spec. The parser is imported late, since a model needs none."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from netspec import catalogue
from netspec.analysis import Analysis
from netspec.api.models import exact, load_model
from netspec.diagnostics import SpecError, nearest_word
from netspec.importers.formats import Model, is_file, is_model
from netspec.ir.graph import Graph
from netspec.ir.values import expressions

if TYPE_CHECKING:
    from netspec.elaborate import Template

Spec = Model | Graph
"""The path of a spec, the name of a shipped spec, a model, or a net that is already loaded."""


def load(spec: Spec, /, **settings: object) -> Graph:
    """The net of a spec. Raises SpecError.

    Keywords override the net's parameters, as `--set` does: `load("resnet", depth=18)`.
    A string is read as an expression.
    """
    return exact(load_any(spec, settings))


def load_any(spec: Spec, settings: Mapping[str, object]) -> Graph:
    """Like `load`, but a model may have foreign rows."""
    if isinstance(spec, Graph):
        if settings:
            raise TypeError("parameters are set when a spec is loaded, not on a loaded net")
        return spec
    if is_file(spec) and not is_model(path := locate(spec)):
        return _template_in(path).graph(expressions(settings))
    if settings:
        name = spec if isinstance(spec, str | PathLike) else type(spec).__name__
        raise SpecError(f"{name} is a model, which has no parameters to set")
    return load_model(spec, foreign=True)


def loads(text: str, /, **settings: object) -> Graph:
    """Like `load`, from the text of a spec."""
    from netspec.elaborate import elaborate

    return elaborate(text, settings=expressions(settings))


def analyze(spec: Spec, /, **settings: object) -> Analysis:
    """The shapes, counts and expectations of a net.

    It takes what `load` takes, any model, and the folder of a run.
    """
    return Analysis(net_of_run(spec, settings) or load_any(spec, settings))


def net_of_run(spec: Spec, settings: Mapping[str, object]) -> Graph | None:
    """None unless it is a run's folder. This is no part of `load`, as it leaves the weights out."""
    if not (is_file(spec) and os.path.isdir(spec)):
        return None
    from netspec.elaborate import Template
    from netspec.runs.folder import Run, is_run

    if not is_run(spec):
        return None
    graph = Run(spec).graph
    return Template.of(graph).graph(graph.settings | expressions(settings)) if settings else graph


def template_of(spec: Spec) -> "Template":
    """The spec, before its parameters have values. Raises SpecError."""
    from netspec.elaborate import Template

    if isinstance(spec, Graph) and spec.sources:
        return Template.of(spec)
    if not isinstance(spec, Graph) and is_file(spec) and not is_model(path := locate(spec)):
        return _template_in(path)
    help = "`netspec import MODEL -o net.net` writes a spec, which you can give some"
    raise SpecError("a model has no parameters to search", help=help)


def _template_in(path: Path) -> "Template":
    from netspec.elaborate import Template
    from netspec.syntax.parser import read_text

    return Template(read_text(path), str(path))


def locate(spec: str | PathLike[str]) -> Path:
    """The file that a SPEC argument means. A file of that name comes before a shipped spec."""
    path = Path(spec)
    if os.path.isfile(path):
        return path
    shipped = catalogue.shipped()
    name = path.name.lower().removesuffix(".net")
    if name in shipped and path.parent in (Path(), Path("specs")):
        return shipped[name]
    if os.path.exists(path):
        return path
    beside = path.parent.glob("*.net") if os.path.isdir(path.parent) else ()
    # By bare names, so that a long folder in common does not make any two files alike.
    known = {each: each for each in shipped} | {each.stem: str(each) for each in beside}
    nearest = nearest_word(name, known)
    hint = nearest and f"did you mean `{known[nearest]}`?"
    help = hint or "`netspec list` shows the shipped specs"
    raise SpecError(f"there is no file or shipped spec `{path}`", help=help)
