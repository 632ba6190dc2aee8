"""The compiler's diagnostics, placed in the files where an editor should show them."""

from collections.abc import Iterator
from os.path import realpath

from lsprotocol import types

from netspec.diagnostics import Diagnostic, Span
from netspec.editor.documents import Document, Project

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def problems(project: Project) -> dict[str, list[types.Diagnostic]]:
    """By URI: for every open document, and for each used file that holds a fault."""
    # Two nets may find the same fault in a file that both use.
    found: dict[str, dict[str, types.Diagnostic]] = {uri: {} for uri in project.open}
    for document in project.open.values():
        for diagnostic in _first_in_each_place(project.outcome(document).diagnostics):
            for uri, placed in _placed(diagnostic, document, project):
                found.setdefault(uri, {})[f"{placed.range} {placed.message}"] = placed
    return {uri: [*placed.values()] for uri, placed in found.items()}


def _first_in_each_place(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """An expectation in a loop may fail in thousands of passes: the first one speaks for all."""
    firsts: dict[object, Diagnostic] = {}
    for each in diagnostics:
        firsts.setdefault((each.span, each.severity), each)
    return [*firsts.values()]


def _placed(
    diagnostic: Diagnostic, document: Document, project: Project
) -> Iterator[tuple[str, types.Diagnostic]]:
    """A fault in a used file is shown there, and at the `use` that brings the file in."""
    span = diagnostic.span or Span(document.source, 0, 0)
    if span.source.path == document.path:
        yield document.uri, _converted(diagnostic, document.range(span))
        return
    at_use = _converted(diagnostic, document.range(_use_leading_to(span, document, project)))
    at_use.message = f"in {span}: {at_use.message}"
    if location := project.location(span):
        at_use.related_information = [
            types.DiagnosticRelatedInformation(location, diagnostic.message)
        ]
        yield location.uri, _converted(diagnostic, location.range)
    yield document.uri, at_use


def _use_leading_to(span: Span, document: Document, project: Project) -> Span:
    identity = realpath(span.source.path)
    for string in document.scan.uses:
        used = project.used_by(string)
        if used and any(each.identity == identity for each in project.reach(used)):
            return string
    return Span(document.source, 0, 0)


def _converted(diagnostic: Diagnostic, range: types.Range) -> types.Diagnostic:
    label = diagnostic.label and f" ({diagnostic.label})"
    help = diagnostic.help and f"help: {diagnostic.help}"
    message = "\n".join(filter(None, (diagnostic.message + label, *diagnostic.notes, help)))
    return types.Diagnostic(range, message, _SEVERITIES[diagnostic.severity], source="netspec")
