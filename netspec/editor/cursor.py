"""What stands at the cursor: the word, the call that it is in, and what its name refers to."""

from functools import cached_property
from typing import NamedTuple

from lsprotocol import types

from netspec.diagnostics import Span
from netspec.editor.documents import Document, Project
from netspec.editor.scanner import Binding, Bracket, Definition, Scan, words_on_line
from netspec.ir.layers import LAYERS
from netspec.ir.layers.arguments import Arguments
from netspec.ir.recipe import Objective, Recipe

BUILT_IN: dict[str, type[Arguments]] = {**LAYERS, "train": Recipe, "output": Objective}


class Call(NamedTuple):
    callee: str
    is_statement: bool
    """Otherwise it is a function, or a symbol with arguments."""
    arguments: Bracket


class Cursor:
    def __init__(self, project: Project, document: Document, position: types.Position) -> None:
        self.project = project
        self.document = document
        self.offset = document.offset(position)
        line = words_on_line(document.source, self.offset)
        touched = (word for word in line if word.start <= self.offset <= word.end)
        nothing = Span(document.source, self.offset, self.offset)
        self.word = next(filter(_is_word, touched), nothing)
        """The name, number, string or comment that the cursor touches; or else empty."""
        self._following = next((word.text for word in line if word.start >= self.word.end), "")
        self.before = Scan(document.source, self.word.start)
        self.bracket = self.before.brackets[-1]

    def _library(self, first: Document) -> list[Scan]:
        """With the first file last, so that its definitions prevail."""
        return [document.scan for document in self.project.reach(first, aliased=False)][::-1]

    @cached_property
    def _scans(self) -> list[Scan]:
        return self._library(self.document)

    @cached_property
    def aliases(self) -> dict[str, tuple[Binding, Span]]:
        return {name: each for scan in self._scans for name, each in scan.aliases.items()}

    @cached_property
    def _aliased(self) -> list[tuple[str, Scan]]:
        """The files that are used with `as`, each after the prefix of its names."""
        used = ((name, self.project.used_by(each[1])) for name, each in self.aliases.items())
        return [(f"{name}.", scan) for name, each in used if each for scan in self._library(each)]

    @cached_property
    def blocks(self) -> dict[str, Definition]:
        scans = [*(("", scan) for scan in self._scans), *self._aliased]
        return {prefix + name: each for prefix, scan in scans for name, each in scan.blocks.items()}

    @cached_property
    def values(self) -> dict[str, Binding]:
        """The parameters, constants, functions, loop variables and labels that may be named."""
        # A block or a function sees every constant; a constant only those before it in its file.
        inside = self.before.definition or self.before.brackets[0].parameters is not None
        own = self._scans if inside else [*self._scans[:-1], self.before]
        scans = [*self._aliased, *(("", scan) for scan in own)]
        names = {at + name: each for at, scan in scans for name, each in scan.constants.items()}
        return names | self.before.locals

    @property
    def prefix(self) -> str:
        """`alias.`, if the word follows that."""
        alias = self.bracket.qualified(-2)
        return f"{alias}." if self.bracket.word(-1) == "." and alias in self.aliases else ""

    @property
    def starts_statement(self) -> bool:
        """But for a prefix."""
        return self.bracket.opener == "{" and len(self.bracket.statement) == 2 * bool(self.prefix)

    @cached_property
    def call(self) -> Call | None:
        """The innermost call whose arguments the cursor is in."""
        brackets = self.before.brackets
        for outer, inner in zip(brackets[-2::-1], brackets[::-1], strict=False):
            if inner.opener == "{" or outer.word(-3) in ("block", "net", "let"):
                break
            if inner.opener == "(" and outer.word(-2).isidentifier():
                callee = outer.qualified(-2)
                is_statement = outer.opener == "{" and len(outer.statement) == 2 + 2 * (
                    "." in callee
                )
                return Call(callee, is_statement, inner)
        return None

    def parameters_of(self, call: Call) -> dict[str, Binding] | None:
        """None unless a spec defines what is called. Those of `search` are the net's."""
        own = (self.blocks if call.is_statement else self.values).get(call.callee)
        if call.is_statement and not own and call.callee.lower() == "search":
            own = self.before.definition
        return own.parameters if own else None

    @property
    def starts_argument(self) -> bool:
        return bool(self.call and self.call.arguments is self.bracket and not self.bracket.words)

    @property
    def is_keyword(self) -> bool:
        """Whether the word is the name before an argument's `=`."""
        return self.starts_argument and self._following == "="

    def members(self) -> dict[str, Binding]:
        """After a dot: the labels of the block call that the words before it name."""
        path = [word.text for word in self.bracket.words if word.text not in ("[", "]")]
        names = []
        while len(path) > 1 and path[-1] == ".":
            names.append(path[-2])
            del path[-2:]
        labels, callee = self.values, ""
        for name in reversed(names):
            statement = labels[name].statement if name in labels else None
            prefix = callee[: callee.find(".") + 1]  # a used block calls those of its own file
            callee = prefix + statement.text if statement else ""
            block = self.blocks.get(callee)
            labels = block.labels if block else {}
        return labels if names else {}

    def binding(self) -> Binding | None:
        """Where the word gets its meaning."""
        name = self.prefix + self.word.text
        if own := self.document.scan.bindings.get(self.word.start):
            return own if name else None
        if self.starts_statement and name in self.blocks:
            return self.blocks[name].binding
        if self.starts_statement and name.lower() in BUILT_IN:
            return None
        if self.bracket.word(-1) == ".":
            return self.values.get(name) if self.prefix else self.members().get(name)
        if self._following == "." and name in self.aliases and name not in self.values:
            return self.aliases[name][0]
        if self.call and self.is_keyword:
            return (self.parameters_of(self.call) or {}).get(name)
        return None if self.is_figure else self.values.get(name)

    @property
    def is_figure(self) -> bool:
        """Whether the word starts a comparison of an `expect`."""
        if self.bracket.word(0) != "expect":
            return False
        if self.bracket.word(-1) != "expect":
            return self.bracket.word(-1) in (":", ",")
        return self._following not in ("", ":", ".", "[")

    def definition(self) -> types.Location | None:
        if self.bracket.word(-1) == "use":
            used = self.project.used_by(self.word) if self.word.text[:1] == '"' else None
            return self.project.location(Span(used.source, 0, 0)) if used else None
        binding = self.binding()
        return self.project.location(binding.span) if binding else None


def _is_word(word: Span) -> bool:
    return word.text[0] in '#"' or word.text[0].isdigit() or word.text.isidentifier()
