"""Keeping an output from taking the place of somebody's work, or a name that belies it."""

import os
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from netspec.diagnostics import NetspecError
from netspec.files import is_stream
from netspec.ir.graph import Graph
from netspec.signatures import SUFFIXES, is_signed


class Content(NamedTuple):
    """What a command writes, and how the name of such a file may end."""

    description: str
    suffixes: tuple[str, ...]


SPEC = Content("a spec", (".net",))
MODULE = Content("a Python module", (".py",))
REPORT = Content("an HTML report", (".html", ".htm"))


class SuffixError(NetspecError):
    """The name of an output does not suit what it would hold."""


def refuse_to_overwrite(
    path: str | PathLike[str],
    *inputs: object,
    content: Content | None = None,
    new: bytes | None = None,
    force: bool = False,
) -> None:
    """Raise NetspecError unless an output may be written to `path`.

    It is never one of the inputs, or a file that a net among them read, and its suffix suits the
    `content`. Without `force` it replaces only the same bytes as `new`, an empty file,
    or a picture, module or report that is as netspec made it, and nothing that a run keeps.
    """
    file = Path(path)
    if os.path.isfile(file) and any(
        os.path.exists(each) and os.path.samefile(each, file) for each in _files(inputs)
    ):
        raise NetspecError(
            f"{path} is an input, and would be overwritten", help="name another file"
        )
    if is_stream(file):
        return
    if os.path.isdir(file):
        raise NetspecError(f"cannot write {path}: it is a folder")
    if content and file.suffix.lower() not in content.suffixes:
        raise SuffixError(
            f"{path} is no name for {content.description}", help=f"end it in {content.suffixes[0]}"
        )
    if os.path.isfile(file) and not force and (reason := _worth_keeping(file, new)):
        raise NetspecError(
            f"{path} {reason}, and would be overwritten",
            help="name another file, or replace this one with --force",
        )


def _files(inputs: tuple[object, ...]) -> Iterator[str | PathLike[str]]:
    for each in inputs:
        if isinstance(each, Graph):
            yield from (source.path for source in each.sources)
        elif isinstance(each, str | PathLike):
            yield each


def _worth_keeping(file: Path, new: bytes | None) -> str:
    """Why the file must stay; empty if nothing is lost with it."""
    try:
        with file.open("rb") as stream:
            old = stream.read(len(new or b"") + 1)
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    if old in (b"", new):
        return ""
    if _kept_by_run(file.resolve()):
        return "belongs to a run"
    if file.suffix.lower() in SUFFIXES:
        return "" if is_signed(file) else "was not made by netspec or was edited"
    return "exists with other content"


def _kept_by_run(file: Path) -> bool:
    from netspec.runs.folder import FILES, is_run

    return file.name in FILES and is_run(file.parent)
