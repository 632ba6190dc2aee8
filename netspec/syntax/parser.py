"""Text to syntax tree, with Lark's LALR parser and its basic lexer."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import cast

from lark import Lark, Token, UnexpectedInput
from lark.lark import PostLex
from platformdirs import user_cache_path

from netspec import limits
from netspec.diagnostics import Source, SpecError
from netspec.syntax import tree
from netspec.syntax.building import TreeBuilder, current_source, span_of

_OPENING = frozenset({"LPAR", "LSQB", "LBRACE"})
_CLOSING = frozenset({"RPAR", "RSQB", "RBRACE"})
_CONTINUING = frozenset({"LBRACE", "ELSE"})


class MissingFileError(SpecError):
    """There is no file at a path."""


class _StatementEnds(PostLex):
    """Leaves one _END between statements, adds one after `}`, and drops the other newlines."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        brackets: list[str] = []
        end: Token | None = None
        for token in stream:
            kind = token.type
            if kind == "_END":
                in_list = brackets and brackets[-1] != "LBRACE"
                if in_list and token == ";":
                    yield token
                elif not in_list and (end is None or token == ";"):
                    end = token
                continue
            if end is not None and (kind not in _CONTINUING or end == ";"):
                yield end
            end = None
            if kind == "NAME":
                _check_name(token)
            elif kind in _OPENING:
                brackets.append(kind)
                if len(brackets) > limits.NESTING:
                    message = f"brackets nest past the limit of {limits.NESTING}"
                    raise SpecError(message, span_of(token))
            elif kind in _CLOSING and brackets:
                brackets.pop()
                if kind == "RBRACE":
                    end = Token.new_borrow_pos("_END", "", token)
            yield token


def _check_name(token: Token) -> None:
    if len(token) > limits.NAME_LENGTH:
        message = f"this name is past the limit of {limits.NAME_LENGTH} characters"
        raise SpecError(message, span_of(token))
    if not token.isidentifier():
        from netspec.syntax.slips import stray_character

        valid = next(n for n in range(len(token)) if not token[: n + 1].isidentifier())
        raise stray_character(current_source.get(), span_of(token).start + valid)


@cache
def _lark() -> Lark:
    # Working out the LALR tables takes longer than all the rest of `analyze`, so Lark keeps them.
    # It checks that they match the grammar and its own version, and does without if it must.
    folder = user_cache_path("netspec")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return Lark(
        Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["file", "expr"],
        postlex=_StatementEnds(),
        transformer=TreeBuilder(),
        cache=str(folder / "parser-tables"),
    )


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    reset = current_source.set(source)
    try:
        yield
    except UnexpectedInput as error:
        from netspec.syntax.slips import explain

        raise explain(error, source, _lark()) from None
    finally:
        current_source.reset(reset)


def source_of(text: str, path: str) -> Source:
    """A source with plain line ends and no byte-order mark."""
    if len(text) > limits.SOURCE_BYTES:
        raise SpecError(f"{path} is past the limit of {limits.SOURCE_BYTES:,} bytes of source")
    return Source(path, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


@lru_cache(maxsize=16)
def parse(text: str, path: str = "<spec>") -> tree.File:
    """The tree of a spec. Raises SpecError at the first syntax error."""
    source = source_of(text, path)
    if len(text) > limits.LAYERS:
        from netspec.syntax.size import check_size

        check_size(source)
    with _reading(source):
        return cast(tree.File, _lark().parse(source.text, start="file"))


@lru_cache(maxsize=1024)
def parse_expression(text: str, path: str) -> tree.Expr:
    source = source_of(text.strip(), path)
    with _reading(source):
        return cast(tree.Expr, _lark().parse(source.text, start="expr"))


def tokens(source: Source) -> list[Token]:
    """The tokens of a source that parses, as the parser sees them."""
    with _reading(source):
        return list(_lark().lex(source.text))


def read_text(path: Path) -> str:
    """The text of a spec file."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.SOURCE_BYTES + 1)
        if len(data) > limits.SOURCE_BYTES:
            raise SpecError(f"{path} is past the limit of {limits.SOURCE_BYTES:,} bytes of source")
        return data.decode("utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        column = error.start - data.rfind(b"\n", 0, error.start)
        message = f"{path}:{line}:{column} is not UTF-8 text"
        raise SpecError(message, help="save the file with the encoding UTF-8") from None
    except FileNotFoundError as error:
        raise MissingFileError(f"cannot read {path}: {error.strerror}") from None
    except (OSError, ValueError) as error:
        raise SpecError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
