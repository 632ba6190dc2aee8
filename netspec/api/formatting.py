"""Laying out a spec."""

from netspec.syntax.formatter import format_text


def format_spec(text: str) -> str:
    """The text of a spec in the canonical layout, with every comment kept. Raises SpecError."""
    return format_text(text)
