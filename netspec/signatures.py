"""A checksum in a comment, by which netspec knows a file that it wrote and nobody changed."""

import re
import zlib
from pathlib import Path

from netspec.files import replacing

# How each format writes a comment at its end. PNG and JPEG have theirs as a part of the file.
_COMMENTS = {
    **dict.fromkeys((".svg", ".html", ".htm"), b"<!-- %b -->\n"),
    ".dot": b"// %b\n",
    ".pdf": b"\n%% %b\n",
    ".py": b"\n\n# %b\n",
}
SUFFIXES = (*_COMMENTS, ".png", ".jpg", ".jpeg")
_SIGNATURE = re.compile(rb"netspec ([0-9a-f]{8})")
_PNG_END, _JPEG_END, _TAIL = 12, 2, 64


def write_signed(path: Path, data: bytes) -> None:
    comment, after = _comment(b"netspec %08x" % zlib.crc32(data), path)
    place = len(data) - after
    with replacing(path) as draft:
        draft.write_bytes(data[:place] + comment + data[place:])


def is_signed(path: Path) -> bool:
    try:
        data = path.read_bytes()
    except OSError:
        return False
    found = _SIGNATURE.search(data[-_TAIL:])
    if not found:
        return False
    before, _, after = data.rpartition(_comment(found[0], path)[0])
    return zlib.crc32(before + after) == int(found[1], 16)


def _comment(text: bytes, path: Path) -> tuple[bytes, int]:
    """It, and how many of the file's bytes follow it."""
    suffix = path.suffix.lower()
    if suffix in _COMMENTS:
        return _COMMENTS[suffix] % text, 0
    if suffix == ".png":
        chunk = b"tEXtSoftware\0" + text
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4), _PNG_END
    if suffix in SUFFIXES:
        return b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text, _JPEG_END
    return b"", 0  # a stream, such as /dev/stdout
