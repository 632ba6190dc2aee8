"""The canonical layout of a spec. docs/editors.md states the rules."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from netspec import limits
from netspec.diagnostics import SpecError
from netspec.syntax.outline import WIDTH, Gap, Group, Item, outline
from netspec.syntax.parser import parse, tokens

_INDENT = 2


def format_text(text: str, path: str = "<spec>") -> str:
    """A spec laid out afresh, with plain line ends. Raises SpecError at a syntax error."""
    source = parse(text, path).source
    file = outline(source.text, tokens(source))
    _set_definitions_apart(file.items)
    page = _Page()
    page.rows(file, 0)
    formatted = f"{page}\n".lstrip("\n")
    if len(formatted.encode(errors="replace")) > limits.SOURCE_BYTES:
        limit = f"{limits.SOURCE_BYTES:,} bytes of source"
        raise SpecError(f"when formatted, {path} would be past the limit of {limit}")
    return formatted


def _set_definitions_apart(items: Sequence[Item]) -> None:
    for before, item in pairwise(items):
        if {before.parts[0], item.parts[0]} & {"block", "net"} and all(item.gap.lines):
            item.gap = item.gap._replace(lines=("", *item.gap.lines))


class _Page:
    """The text so far. `tail` is the width of what must follow on the same line."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._column = 0

    def __str__(self) -> str:
        return "".join(self._pieces)

    def _write(self, text: str) -> None:
        self._pieces.append(text)
        self._column += len(text)

    def _fits(self, flat: str | None, tail: int) -> bool:
        return flat is not None and self._column + len(flat) + tail <= WIDTH

    def _new_line(self, indent: int) -> None:
        self._pieces.append("\n" + " " * indent)
        self._column = indent

    def _comments(self, gap: Gap, indent: int, first: bool = False, last: bool = False) -> None:
        """Empty lines shrink to one, and to none beside a bracket."""
        if gap.trailing:
            self._write(f"  {gap.trailing}")
        lines = [line for line, run in groupby(gap.lines) for _ in (run if line else [line])]
        if last and lines[-1:] == [""]:
            lines.pop()
        for line in lines[1:] if first and lines[:1] == [""] else lines:
            self._new_line(indent if line else 0)
            self._write(line)

    def rows(self, group: Group, indent: int) -> None:
        """One statement a line; or the author's rows of a list, each wrapped where it is full."""
        row_is_open = False
        comma = "," if group.takes_comma else group.comma
        for item in group.items:
            if row_is_open and not item.gap.breaks and self._fits(item.flat, len(comma) + 1):
                self._write(" ")
            else:
                self._comments(item.gap, indent, first=item is group.items[0])
                self._new_line(indent)
            row_is_open = not group.is_body and self._fits(item.flat, len(comma))
            self._item(item, indent, len(comma), in_body=group.is_body)
            self._write(comma)
        self._comments(group.last_gap, indent, first=not group.items, last=True)

    def _item(self, item: Item, indent: int, tail: int, in_body: bool = False) -> None:
        if item.flat is not None and self._fits(item.flat, tail):
            self._write(item.flat)
            return
        continued = indent if in_body else indent + _INDENT
        for part, after in zip(item.parts, _widths_to_a_break(item, tail)[1:], strict=True):
            if isinstance(part, str):
                self._write(part)
            elif isinstance(part, Gap):
                indent = continued
                self._comments(part, indent, first=True, last=True)
                self._new_line(indent)
            elif part.flat and self._stays_flat(part, indent, after):
                self._write(part.flat)
            else:
                self._write(part.opener)
                if self._hugs(part, indent):
                    self._write("".join(f"{each.flat}, " for each in part.items[:-1]))
                    self._item(part.items[-1], indent, len(part.comma) + 1 + after)
                    self._write(part.comma)
                else:
                    self.rows(part, indent + _INDENT)
                    self._new_line(indent)
                self._write(part.closer)

    def _stays_flat(self, group: Group, indent: int, tail: int) -> bool:
        """For a group in an item that takes several lines. The arms of an `if` break together."""
        if not _may_break(group):
            return True
        return not group.is_body and (self._fits(group.flat, tail) or indent + tail >= WIDTH)

    def _hugs(self, group: Group, indent: int) -> bool:
        """Whether only the last item's own brackets break, as in `conv(16, connect=[` ... `])`."""
        if group.is_body or group.broken:
            return False
        *others, last = group.items
        ending = last.parts[-1]
        if not (isinstance(ending, Group) and _may_break(ending)):
            return False
        if others and last.flat and indent + _INDENT + len(last.flat) < WIDTH:
            return False
        head = sum(len(each.flat) + 2 if each.flat else WIDTH for each in others)
        return self._fits("", head + _widths_to_a_break(last, 0)[0])


def _may_break(group: Group) -> bool:
    return group.flat is None or (bool(group.items) and not group.is_index)


def _widths_to_a_break(item: Item, tail: int) -> list[int]:
    """From each part of an item, and from its end, to the next place where a line may end."""
    widths = [tail]
    for part in reversed(item.parts):
        if isinstance(part, Gap):
            widths.append(0)
        elif isinstance(part, Group) and _may_break(part):
            widths.append(len(part.opener))
        else:
            widths.append(widths[-1] + len(part if isinstance(part, str) else part.flat or ""))
    return widths[::-1]
