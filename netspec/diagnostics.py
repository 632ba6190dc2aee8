"""Errors and warnings as data, and the one place that lays them out as text."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple, Self

_EXCERPT_WIDTH = 160


class Source:
    """The text of one spec file, with `\\n` line ends."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.lines = text.split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def locate(self, offset: int) -> tuple[int, int]:
        """The line and column of a character, both counted from 1."""
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1


class Span(NamedTuple):
    """The characters `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.locate(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.locate(self.start)[1]

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line}:{self.column}"


class Diagnostic(NamedTuple):
    """One error or warning. `label` stands beside the marked source, `help` says what to do."""

    message: str
    span: Span | None = None
    label: str = ""
    notes: tuple[str, ...] = ()
    help: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        margin = " " * len(str(self.span.line if self.span else 1))
        if self.span:
            excerpt, marks = _excerpt(self.span)
            lines += [
                f"{margin} ┌─ {self.span}",
                f"{self.span.line} │ {excerpt}".rstrip(),
                f"{margin} │ {marks} {self.label}".rstrip(),
            ]
        lines += [f"{margin} = {note}" for note in self.notes]
        if self.help:
            lines.append(f"{margin} = help: {self.help}")
        return "\n".join(lines)


def _excerpt(span: Span) -> tuple[str, str]:
    """The span's first line, cut to a readable width, and the carets that go under it."""
    from rich.cells import cell_len

    line = span.source.lines[span.line - 1]
    start = span.column - 1
    skipped = max(0, start - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    # Tabs would move the carets, and control characters would drive the terminal.
    shown = printable(line[skipped : skipped + _EXCERPT_WIDTH])
    start -= skipped
    marked = shown[start : start + span.end - span.start]
    return shown, " " * cell_len(shown[:start]) + "^" * max(1, cell_len(marked))


class NetspecError(Exception):
    """A fault in what the user gave. It prints as its diagnostics, with no traceback needed."""

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        *,
        label: str = "",
        notes: Iterable[str] = (),
        help: str = "",
    ) -> None:
        super().__init__(message)
        self.diagnostics: tuple[Diagnostic, ...] = (
            Diagnostic(message, span, label, tuple(notes), help),
        )

    @classmethod
    def of(cls, diagnostics: Sequence[Diagnostic]) -> Self:
        """One error that carries several diagnostics."""
        error = cls(diagnostics[0].message)
        error.diagnostics = tuple(diagnostics)
        return error

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class SpecError(NetspecError):
    """The spec is wrong."""


class DataError(NetspecError):
    """A data set or an input file is wrong, or does not suit the net."""


class ModelError(NetspecError):
    """A Keras or ONNX model, or a weights file, cannot be used."""


class TrainingError(NetspecError):
    """A run cannot start or go on."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint that names the known word nearest to a misspelt one, or nothing."""
    nearest = nearest_word(word, known)
    return nearest and f"did you mean `{nearest}`?"


def nearest_word(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=0.65)
    return by_lower_case[nearest[0]] if nearest else ""


def listed(words: Iterable[object], conjunction: str = "or") -> str:
    """`a, b or c`."""
    *first, last = map(str, words)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def printable(text: str) -> str:
    """The text with a space for each tab, line end or control character."""
    return "".join(c if c.isprintable() else " " for c in text)


def counted(number: int, noun: str) -> str:
    """`1 layer`, `1,200 layers`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
