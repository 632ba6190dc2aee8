"""The specs that ship with netspec."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds the specs inside the package; a checkout holds them beside it.
FOLDER = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"


def shipped() -> dict[str, Path]:
    """By name, in alphabetical order."""
    return {path.stem: path for path in sorted(FOLDER.glob("*.net"))}


def description(text: str) -> str:
    """What a spec says of itself in its first line."""
    first = text.partition("\n")[0]
    return first.removeprefix("#").strip() if first.startswith("#") else ""
