"""What a run tells whoever watches it. The trainer itself prints nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from netspec.runs.folder import Record
from netspec.runs.results import Epoch
from netspec.training.hardware import Devices


class Note(NamedTuple):
    """Something that the user should know, such as which layers are frozen."""

    text: str


class Decoding(NamedTuple):
    """How many of one part's image files have been read, before they are used."""

    done: int
    files: int


class Predicting(NamedTuple):
    done: int
    examples: int


class Trying(NamedTuple):
    """How many of its examples the trial of a search's candidate has met."""

    done: int
    examples: int


class Unreadable(NamedTuple):
    """A file that `predict` passes over."""

    message: str


class Started(NamedTuple):
    folder: Path
    record: Record
    devices: Devices
    epochs: int
    done: int
    """The epochs that a resumed run has behind it."""


class Progress(NamedTuple):
    """The loss and the accuracy are means over the epoch so far."""

    epoch: int
    share: float
    """How much of the whole run is done."""
    loss: float
    accuracy: float | None
    images_per_second: float


Event = Note | Decoding | Predicting | Trying | Unreadable | Started | Progress | Epoch
"""An `Epoch` is sent once its checkpoint is safe."""

Listener = Callable[[Event], object]
