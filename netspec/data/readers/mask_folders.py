"""Images and their masks, in two folders or side by side, paired by name."""

import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from netspec.data.examples import Examples, Found, part_name
from netspec.data.part_names import beside_part, part_in
from netspec.data.readers.folders import is_image, walk
from netspec.diagnostics import DataError, counted, listed

_MASK_WORDS = (
    "masks?|labels?|labelids|annotations?|annot|anns?|anno|gt|gtfine|ground ?truths?|truths?"
    "|segmentations?|segmentation ?class|segs?|trimaps?|targets?|manual1?|l"
)
_MASK_FOLDER = re.compile(rf"(.* )?({_MASK_WORDS})( .*)?")
_MASK_ENDING = re.compile(rf"([-_. ]({_MASK_WORDS}))+$|^(masks?|labels?|gt|seg)[-_. ]|(?<=\d)mask$")
_IMAGE_ENDING = re.compile(
    r"[-_. ](images?|imgs?|sat|rgb|input|raw|leftimg8bit|training|test)$|^(images?|imgs?)[-_. ]"
)


def read_mask_folders(root: Path) -> Found | None:
    """None if it has no masks. Masks lie in a folder named so, or else have such a suffix."""
    files = [path for path in walk(root) if is_image(path)]
    folders = {path: Path(os.path.relpath(path, root)).parts[:-1] for path in files}
    masks = {path for path in files if any(map(_is_mask_folder, folders[path]))}
    masks = masks or {path for path in files if _MASK_ENDING.search(_stem(path))}
    if not masks or len(masks) == len(files):
        return None
    parts: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for path in sorted(files):
        part = next(filter(None, map(part_in, reversed(folders[path]))), "")
        parts[part][path in masks].append(path)
    notes, examples = [], {}
    for part, (images, own_masks) in parts.items():
        name = part_name(part, root) if part else str(root)
        if not own_masks and len(parts) > 1 and part != "train":
            notes.append(f"{counted(len(images), 'image')} of {name} left out: it has no masks")
        elif (part or "train") in examples:
            raise DataError(f"{root} has images and masks both in a training part and in none")
        else:
            examples[part or "train"] = _paired(name, images, own_masks, folders)
    return Found(examples, notes=tuple(notes))


def _is_mask_folder(name: str) -> bool:
    words = " ".join(beside_part(name))
    glued = re.sub("^(train|val|test)", "", words)
    return words != "l" and bool(_MASK_FOLDER.fullmatch(words) or _MASK_FOLDER.fullmatch(glued))


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0].lower()


def _paired(
    name: str, images: list[str], masks: list[str], folders: dict[str, tuple[str, ...]]
) -> Examples:
    """By the name as it is, then without its usual endings; with its last folder if need be."""
    if not masks or not images:
        raise DataError(f"{name} has {'images' if images else 'masks'} alone")

    def key(path: str, depth: int, *endings: str | re.Pattern[str]) -> tuple[str, ...]:
        stem = _stem(path)
        for ending in endings:
            stem = re.sub(ending, "", stem)
        return *folders[path][::-1][:depth], stem

    best: dict[str, str] = {}
    best_depth = 0
    for depth in (0, 1):
        for mask_ending, image_ending in (
            ("$^", "$^"),
            (_MASK_ENDING, "$^"),
            (_MASK_ENDING, _IMAGE_ENDING),
        ):
            by_key = {key(mask, depth, mask_ending): mask for mask in masks}
            keys = {image: key(image, depth, image_ending) for image in images}
            if len(by_key) == len(masks) and len(set(keys.values())) == len(images):
                pairs = {image: by_key[own] for image, own in keys.items() if own in by_key}
                if len(pairs) > len(best):
                    best, best_depth = pairs, depth
    taken = set(best.values())
    spare = [mask for mask in masks if mask not in taken]
    if lone := [image for image in images if image not in best]:
        raise DataError(
            f"{name} has {counted(len(lone), 'image')} without just one mask:"
            f" {listed(lone[:3], 'and')}",
            notes=[f"masks without an image: {listed(spare[:3], 'and')}"] if spare else [],
            help="give each mask its image's name, with or without an ending such as _mask",
        )
    owners = {key(image, best_depth, _IMAGE_ENDING): image for image in images}
    for mask in spare:
        if image := owners.get(key(mask, best_depth, _MASK_ENDING, _IMAGE_ENDING)):
            raise DataError(
                f"{image} has two masks: {best[image]} and {mask}",
                help="keep only those that the net is to learn",
            )
    return Examples(name, (np.array([*best], object),), (np.array([*best.values()], object),))
