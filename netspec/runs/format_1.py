"""Run folders of format 1, which knew their examples only by a checksum and a seed."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from netspec.data.examples import Found, are_files, reading
from netspec.data.splitting import TEST_SHARE, Choice, Given, hold_out
from netspec.ir.recipe import Recipe

_GIVES = {"softmax": "probabilities", "sigmoid": "flags", "rbf": "distances"}


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of its `run.json` as format 2 has them, with the meaning that they had."""
    outputs = [each | {"gives": _GIVES.get(each["ending"], "logits")} for each in record["outputs"]]
    main = max(outputs, key=lambda each: each["weight"])
    main["class_names"] = record["class_names"]
    inputs = [
        each | {"scaling": _scaling(*each["value_range"]), "row_order": "positions"}
        for each in record["preprocessing"]["inputs"]
    ]
    return record | {"outputs": outputs, "preprocessing": {"inputs": inputs}}


def _scaling(least: float, greatest: float) -> dict[str, Any]:
    """It divided pixels and whole numbers by 255, and took floats as they were."""
    takes_pixels = least >= -0.25 and greatest <= 1.5
    pixels = {"kind": "unit", "full_16_bits": True} if takes_pixels else {}
    return {"spread": (least, greatest), **pixels}


def fingerprint(found: Found) -> str:
    """A checksum of the arrays. Image files count by name and size."""
    checksum = 0
    for _, part in sorted(found.parts.items()):
        for array in (*part.inputs, *part.labels):
            if are_files(array):
                array = np.array([_file_checksum(Path(path)) for path in array], np.uint32)
            elif (
                found.is_text
                and array.dtype.kind in "iu"
                and (array.dtype != np.uint8 or array.max() <= 1)
            ):
                array = array.astype(np.float32)
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{sum(part.size for part in found.parts.values())}-{checksum:08x}"


def _file_checksum(path: Path) -> int:
    with reading(path):
        return zlib.crc32(ascii((path.name, path.stat().st_size)).encode())


def choices(given: Mapping[str, Given], recipe: Recipe) -> dict[str, Choice]:
    """The parts as it split them, with no regard to equal examples."""
    parts = {key: Choice(key, np.arange(len(each.ids))) for key, each in given.items()}
    for part, share in (("test", TEST_SHARE), ("validation", recipe.validation)):
        if part not in parts and share:
            rows = parts["train"].rows
            kept, held = hold_out(given["train"].strata[rows], share, recipe.seed)
            parts |= {"train": Choice("train", rows[kept]), part: Choice("train", rows[held])}
    return parts
