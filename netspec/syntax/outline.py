"""A spec as the formatter sees it: words in nested brackets, with the comments between them.

The syntax tree has no place for comments, so this is built from the tokens. All that stands in
the gap between two tokens is space, `;` and comments.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lark import Token

WIDTH = 100

_CLOSERS = {"(": ")", "[": "]", "{": "}", "": ""}
_OPERAND_ENDS = frozenset({"NAME", "NUMBER", "SHAPE", "STRING", "TRUE", "FALSE", "HERE"})
_OPERAND_ENDS |= {"RPAR", "RSQB"}


class Gap(NamedTuple):
    """What stands between two tokens."""

    breaks: bool = False
    trailing: str = ""
    """The comment on the line of the first token."""
    lines: tuple[str, ...] = ()
    """The lines in between: each a comment, or empty."""

    @classmethod
    def of(cls, text: str) -> Gap:
        if "\n" not in text:
            return cls()
        first, *between, _ = (
            "".join(line.partition("#")[1:]).rstrip() for line in text.split("\n")
        )
        return cls(True, first, tuple(between))

    @property
    def has_comment(self) -> bool:
        return bool(self.trailing) or any(self.lines)


@dataclass(slots=True)
class Item:
    """A statement, an argument or an element. A gap among its parts is a line break to keep."""

    gap: Gap
    parts: list[str | Gap | Group] = field(default_factory=list)
    flat: str | None = None
    """All of it on one line, if it can stand on one."""


@dataclass(slots=True)
class Group:
    """Items in brackets. The whole file is a group with no brackets."""

    opener: str
    is_index: bool = False
    takes_comma: bool = True
    """Whether a comma may follow the last item without changing the meaning."""
    items: list[Item] = field(default_factory=list)
    last_gap: Gap = field(default_factory=Gap)
    comma: str = ""
    """The comma that makes `(a,)` a tuple."""
    broken: bool = False
    """Whether the author put a line break directly in it."""
    flat: str | None = None

    @property
    def closer(self) -> str:
        return _CLOSERS[self.opener]

    @property
    def is_body(self) -> bool:
        return self.opener in ("{", "")


def outline(text: str, tokens: Iterable[Token]) -> Group:
    """`text` is a spec that parses, and `tokens` are its tokens."""
    builder, end, carried = _Builder(), 0, ""
    for token in tokens:
        if token.type == "_END":
            builder.end_item()
            continue
        # A comment at the very start is on a line of its own.
        gap = text[end : token.start_pos] if end else f"\n{text[: token.start_pos]}"
        end = token.end_pos or 0
        if carried:
            gap, carried = f"{carried}\n{gap.lstrip()}", ""
        if token in (",", "{"):  # these stay with what they follow, so comments move past them
            gap, carried = "", gap.rstrip() if "#" in gap else ""
        builder.add(token, Gap.of(gap))
    return builder.close(Gap.of(f"{text[end:]}\n" if end else f"\n{text}\n"))


class _Builder:
    def __init__(self) -> None:
        self._groups = [Group("", takes_comma=False)]
        self._in_item = False
        self._previous = Token("_END", "")
        self._after_sign = False

    def add(self, token: Token, gap: Gap) -> None:
        group = self._groups[-1]
        if token == group.closer:
            self.close(gap)
        elif token == "," and not group.is_body:
            self.end_item()
        else:
            self._continue_item(token, gap)
        self._after_sign = token in ("+", "-") and self._previous.type not in _OPERAND_ENDS
        self._previous = token

    def _continue_item(self, token: Token, gap: Gap) -> None:
        group = self._groups[-1]
        attached = self._in_item and self._previous.type in _OPERAND_ENDS
        if not self._in_item:
            group.items.append(Item(gap))
            group.broken |= gap.breaks
        parts = group.items[-1].parts
        if self._in_item:
            space = self._has_space_before(token)
            if gap.has_comment or (gap.breaks and space and not group.is_body):
                parts.append(gap)
                group.broken = True
            elif space:
                parts.append(" ")
        self._in_item = token not in _CLOSERS
        if self._in_item:
            parts.append(token.value)
            return
        is_index = token == "[" and attached
        is_list = (token == "[" and not attached) or (token == "(" and attached)
        self._groups.append(Group(token.value, is_index, takes_comma=is_list))
        parts.append(self._groups[-1])

    def _has_space_before(self, token: Token) -> bool:
        previous = self._previous
        if token == ".":
            return previous.type == "NUMBER"  # or the dot would become part of the number
        if self._after_sign or previous == "." or token in (",", ":"):
            return False
        if token == "=" or previous in ("=", ":"):
            return self._groups[-1].is_body
        return not (token in ("(", "[") and previous.type in _OPERAND_ENDS)

    def end_item(self) -> None:
        if self._in_item:
            item = self._groups[-1].items[-1]
            if item.parts[-1] == ",":  # after the last check of an `expect`
                item.parts.pop()
            item.flat = _on_one_line(map(_flat, item.parts))
        self._in_item = False

    def close(self, gap: Gap) -> Group:
        self.end_item()
        group = self._groups.pop()
        self._in_item = True
        group.last_gap = gap
        group.broken |= gap.has_comment or (gap.breaks and bool(group.items))
        if group.opener == "(" and not group.takes_comma:
            group.takes_comma = len(group.items) > 1
            group.comma = "," if self._previous == "," and not group.takes_comma else ""
        inside = _on_one_line((each.flat for each in group.items), "; " if group.is_body else ", ")
        if inside is not None and not group.broken:
            if group.is_body:
                inside = f" {inside} " if inside else " "
            group.flat = f"{group.opener}{inside}{group.comma}{group.closer}"
        return group


def _flat(part: str | Gap | Group) -> str | None:
    if isinstance(part, Group):
        return part.flat
    return part if isinstance(part, str) else None


def _on_one_line(texts: Iterable[str | None], separator: str = "") -> str | None:
    known = []
    for text in texts:
        if text is None:
            return None
        known.append(text)
    line = separator.join(known)
    return line if len(line) <= WIDTH else None
