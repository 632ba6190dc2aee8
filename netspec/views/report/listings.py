"""Source text as lines of coloured HTML."""

from pathlib import PurePath
from typing import ClassVar, NamedTuple

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer, RegexLexer
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Number, String, Text

from netspec.codegen import TARGETS
from netspec.diagnostics import NetspecError, Source
from netspec.ir.graph import Graph
from netspec.views.wording import one_line

_FRAMEWORKS = {"keras": "Keras", "torch": "PyTorch"}
_MOST_COLOURED = 5000
"""Lines. Each coloured word is an element, and a browser takes seconds over a million of them."""


class _SpecLexer(RegexLexer):  # type: ignore[misc]
    tokens: ClassVar = {
        "root": [
            (r"#.*", Comment),
            (r'"(\\.|[^"\\\n])*"', String),
            (r"(net|block|use|let|if|else|for|in|repeat|branch|from|expect)\b", Keyword),
            (r"\d[\w.×]*", Number),
            (r"\w+|\s+|.", Text),
        ]
    }


class Listing(NamedTuple):
    name: str
    lines: list[Markup]


class Module(NamedTuple):
    """The generated code for a framework, or why there is none."""

    target: str
    title: str
    lines: list[Markup]
    refusal: str = ""


def file_name(path: str) -> str:
    """Without its folders: a report gets passed on, and they would tell of its author's machine."""
    return one_line(PurePath(path).name)


def spec_listing(source: Source) -> Listing:
    return Listing(file_name(source.path), _lines(source.text, _SpecLexer(stripnl=False)))


def modules(graph: Graph) -> list[Module]:
    found = []
    for target, generate in TARGETS.items():
        title = _FRAMEWORKS[target]
        try:
            found.append(Module(target, title, _lines(generate(graph), PythonLexer())))
        except NetspecError as error:
            found.append(Module(target, title, [], error.diagnostics[0].message))
    return found


def _lines(text: str, lexer: Lexer) -> list[Markup]:
    is_long = text.count("\n") > _MOST_COLOURED
    html = str(escape(text)) if is_long else highlight(text, lexer, HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.removesuffix("\n").split("\n")]
