"""Reads the source of a target's `custom/`, so that a module can carry the definitions it uses."""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Definition(NamedTuple):
    source: str
    uses: frozenset[str]


@cache
def definitions(target: str) -> dict[str, Definition]:
    """By name. A class stands after its base, which is in its own file or in `tiling.py`."""
    found, folder = {}, Path(__file__).parent
    own = sorted(folder.glob(f"{target}/custom/*.py"))
    for path in (folder / "tiling.py", *own, folder / "glyphs.py"):
        text = path.read_text(encoding="utf-8")
        lines = text.split("\n")
        for node in ast.parse(text).body:
            match node:
                case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                    first = min(each.lineno for each in (node, *node.decorator_list))
                case ast.Assign(targets=[ast.Name(id=name)]):
                    first = node.lineno
                case _:
                    continue
            uses = frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
            found[name] = Definition("\n".join(lines[first - 1 : node.end_lineno]), uses)
    return found


def needed_for(target: str, names: Iterable[str]) -> list[Definition]:
    """The definitions of these names, and all that they need in turn."""
    waiting, wanted = [*names], set()
    if not waiting:
        return []
    known = definitions(target)
    while waiting:
        if (name := waiting.pop()) in known and name not in wanted:
            wanted.add(name)
            waiting += known[name].uses
    return [definition for name, definition in known.items() if name in wanted]
