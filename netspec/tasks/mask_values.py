"""How masks write their classes: as numbers, 0 and 255, a palette or colours; and "leave out"."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from netspec.data.examples import Array
from netspec.data.masks import COLOUR, PADDING, MaskColumn, colour_codes
from netspec.diagnostics import DataError, listed
from netspec.tasks.base import Labels, Task
from netspec.tasks.labels import OtherClassesError, class_labels

_WHITE, _VOC_BORDER = 255, COLOUR + 0xE0E0C0
_LEFT_OUT = (_WHITE, _VOC_BORDER)
# Soft edges have greys above the first, where few sets' class numbers reach. Classes that are
# spread evenly over the greys stay below the second.
_LIGHT, _NEARLY_WHITE = 220, 250


class MaskValues(NamedTuple):
    codes: tuple[int, ...]
    """Of each class, as a `MaskColumn` has them."""
    palette: tuple[int, ...] = ()
    """Red, green and blue for each code, if the masks have a palette."""
    threshold: bool = False
    """Whether they have soft edges, so that all above 127 is the second class."""

    @property
    def names(self) -> list[str]:
        in_colour = max(self.codes) >= COLOUR
        return [f"#{bytes(colour_of(c)).hex()}" if in_colour else str(c) for c in self.codes]

    def encoded(self, task: Task, labels: Labels) -> Any:
        """Class numbers, with −1 for what is left out. Mask files are only checked."""
        array = _codes(task, labels)
        if array is None:  # one-hot rows
            return class_labels(labels, task).astype(np.int32)
        left_out = () if self.codes == (*range(len(self.codes)),) else _LEFT_OUT
        # Some of the masks may agree in their indices, where all of them went by colour.
        colours = {*self.codes, *left_out}
        if isinstance(array, MaskColumn) and not self.palette and array.shows_only(colours):
            array.use_colours()
        present = np.array(sorted(_present(array)))
        if (unknown := present[self._classes(present) < -1]).size:
            raise DataError(
                f"{labels.where} has the label {_text(unknown[0])}, but the classes of the output"
                f" `{task.name}` are {listed([*map(_text, self.codes[:12])], 'and')}"
            )
        meant = _meant({*present.tolist()} - {PADDING})
        loses_white = _WHITE in meant and _WHITE not in self.codes and len(array) > 1
        if loses_white or (self.threshold and {*present.tolist()} - {PADDING} == {0, 1}):
            has, had = (listed([*map(_text, sorted(e)[:12])], "and") for e in (meant, self.codes))
            raise DataError(
                f"{labels.where} has masks of {has}, and not of {had}",
                help="write them as in training" + ", where 255 is left out" * loses_white,
            )
        if not isinstance(array, MaskColumn):
            return self.numbered(array)
        own, other = (
            {bytes(palette[3 * code : 3 * code + 3]): code for code in self.codes}
            for palette in (self.palette, array.palette)
        )
        if any(colour and own.get(colour, code) != code for colour, code in other.items()):
            raise DataError(
                f"{labels.where} has masks with a palette in another order than in training",
                help="save them with the palette of the training masks",
            )
        return array

    def written(self, classes: Array) -> Array:
        """As the training masks have them. Colours get a last axis of red, green and blue."""
        if max(self.codes) < COLOUR:
            return np.array(self.codes)[classes]
        return np.array([*map(colour_of, self.codes)], np.uint8)[classes]

    def numbered(self, codes: Array) -> Array:
        if codes.max() < 256:
            return self._classes(np.append(np.arange(256), PADDING))[codes]
        present, places = np.unique(codes, return_inverse=True)
        return self._classes(present)[places].reshape(codes.shape)

    def _classes(self, codes: Array) -> Array:
        """−2 for a code that means nothing."""
        known = dict.fromkeys((PADDING, *_LEFT_OUT), -1)
        if self.threshold:
            known |= {level: int(level > 127) for level in range(256)}
        known |= {code: number for number, code in enumerate(self.codes)}
        return np.array([known.get(code, -2) for code in codes.tolist()], np.int32)


def colour_of(code: int) -> tuple[int, ...]:
    return tuple((code - COLOUR).to_bytes(3)) if code >= COLOUR else (code,) * 3


def mask_values_for(
    task: Task, parts: Sequence[Labels], trained: Sequence[str]
) -> MaskValues | None:
    """None for labels that are no masks, such as text. `trained` classes may be absent."""
    arrays = [each for part in parts if (each := _codes(task, part)) is not None]
    if len(arrays) < len(parts):
        return None
    where, present = (
        parts[0].where,
        {code for each in arrays for code in _present(each)} - {PADDING},
    )
    _check_is_one_way(task, where, arrays, present)
    palette = arrays[0].palette if isinstance(arrays[0], MaskColumn) else b""
    known = (*(code for name in trained if (code := _code_of(name)) is not None),)
    is_numbered = known == (*range(len(known)),)
    if not is_numbered and len(known) == task.classes and _meant(present) <= {*known}:
        return MaskValues(known, (*palette,))
    found = _values_of(task, where, present, palette, may_lack=bool(trained) and is_numbered)
    # A background and one thing on it are the same however they are written.
    is_one_thing = task.classes == 2 and known[:1] == found.codes[:1] == (0,)
    if known and known != found.codes and not is_one_thing:
        raise OtherClassesError(
            f"{where} has the labels {listed(found.names[:8], 'and')}, but the output"
            f" `{task.name}` was trained on {listed(trained[:8], 'and')}"
        ).of_data(task, task.classes, {*known} & {*found.codes} <= {0})
    return found


def _meant(present: set[int]) -> set[int]:
    """Without what is left out. Beside just one other value, white is a class."""
    return present if len(present) == 2 else present - {*_LEFT_OUT}


def _check_is_one_way(
    task: Task, where: str, arrays: Sequence[Array | MaskColumn], present: set[int]
) -> None:
    if len(present) == 1:
        raise DataError(
            f"{where} has masks of nothing but {_text(min(present))}",
            help="save masks as PNG: a JPEG file can only tell black from white",
        )
    if task.classes == 2 and len(present) == 3 and {0, _WHITE} <= present:
        (thing,) = present - {0, _WHITE}
        masks = ({*np.unique(a[np.array([row])]).tolist()} for a in arrays for row in range(len(a)))
        if not any({thing, _WHITE} <= values for values in masks):
            raise DataError(
                f"{where} has masks of 0 and {_text(thing)}, and others of 0 and 255",
                help=f"write them all alike, since beside 0 and {_text(thing)}, 255 is left out",
            )


def _values_of(
    task: Task, where: str, present: set[int], palette: bytes, may_lack: bool
) -> MaskValues:
    classes, numbers = task.classes, _meant(present)
    if classes > _WHITE:
        numbers = present
    if numbers <= {*range(classes)} and (classes - 1 in numbers or may_lack):
        return MaskValues((*range(classes),), (*palette,))
    for codes in (present, numbers):
        if len(codes) == classes and min(codes) >= 0:
            return MaskValues((*sorted(codes),), (*palette,))
    are_greys = len(present) > 8 and {0, _WHITE} <= present <= {*range(256)}
    lightest = max(present - {_WHITE}) if are_greys else 0
    if classes == 2 and lightest > _LIGHT:
        return MaskValues((0, _WHITE), threshold=True)
    shown = [*map(_text, sorted(present)[:8]), *["more"] * (len(present) > 8)]
    are_numbers = bool(numbers) and min(numbers) >= 0 and max(numbers) < 2 * len(numbers) + 8
    count = max(numbers) + 1 if are_numbers and len(numbers) > 1 else len(present - {_VOC_BORDER})
    count = 2 if lightest > _NEARLY_WHITE else count
    raise OtherClassesError(
        f"{where} has the labels {listed(shown, 'and')},"
        f" but the output `{task.name}` has {classes:,} classes",
        help=f"give the last layer {count} maps; beside other classes, 255 is left out",
    ).of_data(task, count)


def _codes(task: Task, labels: Labels) -> Array | MaskColumn | None:
    array = labels.array
    if isinstance(array, MaskColumn):
        return array
    rank = len(task.positions) + 1
    if array.dtype.kind in "SU":
        return None
    if array.ndim == rank + 1 and array.shape[-1] > 1:
        is_colour = array.shape[-1] == 3 and array.dtype == np.uint8 and array.max() > 1
        return colour_codes(array) if is_colour else None
    if array.ndim == rank + 1:
        array = array[..., 0]
    if array.dtype.kind == "f" or array.ndim != rank:
        # With more classes, 0 and 255 are not yet taken for two.
        array = class_labels(Labels(labels.where, array), task.changed(shape=(*task.shape[:-1], 3)))
    return np.asarray(array if array.dtype == np.uint8 else array.astype(np.int32))


def _present(masks: Array | MaskColumn) -> Collection[int]:
    if isinstance(masks, MaskColumn):
        return masks.counts().keys()
    return {
        code
        for mask in np.array_split(masks, 1 + masks.size // 2**22)
        for code in np.unique(mask).tolist()
    }


def _code_of(name: str) -> int | None:
    """The way back from `MaskValues.names`."""
    if re.fullmatch("#[0-9a-f]{6}", name):
        return int(colour_codes(np.array([*bytes.fromhex(name[1:])])))
    return int(name) if name.isdecimal() else None


def _text(code: int) -> str:
    return f"#{code - COLOUR:06x}" if code >= COLOUR else str(code)
