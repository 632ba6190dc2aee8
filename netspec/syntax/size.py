"""Refuses a source that is plainly past a limit, without the seconds that parsing it takes."""

import re
from itertools import islice

from netspec import limits
from netspec.diagnostics import Source, Span, SpecError
from netspec.syntax import KEYWORDS

_COMMENT_OR_STRING = re.compile(r'#[^\n]*|"(?:[^"\\\n]|\\.)*+"?')
# A name that starts a statement. One before `,` or `=` is an argument on a line of its own.
_CALL = re.compile(
    rf"[\n;{{}}][^\S\n]*+(?!(?:{'|'.join(KEYWORDS)})\b)([^\W\d]\w*+)(?![^\S\n]*+[,=])"
)
_BRACKETED = re.compile(r"[(\[][^][(){}]++")


def check_size(source: Source) -> None:
    code = _COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]), source.text)
    if surplus := next(islice(_CALL.finditer(code), limits.LAYERS, None), None):
        message = f"this file is past the limit of {limits.LAYERS:,} layers and other calls"
        raise SpecError(message, Span(source, *surplus.span(1)))
    for found in _BRACKETED.finditer(code):
        if found[0].count(",") > limits.LIST_LENGTH:
            message = f"this is past the limit of {limits.LIST_LENGTH:,} items"
            raise SpecError(message, Span(source, *found.span()))
