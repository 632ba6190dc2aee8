"""What a training search gives, as plain data."""

from pathlib import Path
from typing import NamedTuple

from netspec.searching.space import Candidate, Listing, Settings


class Tried(NamedTuple):
    candidate: Candidate
    scores: tuple[float, ...]
    """On the validation part, after each round that it has finished."""
    failure: str = ""


class Best(NamedTuple):
    settings: Settings
    run: Path
    """The winner's run folder."""
    epochs: int
    score: float
    """On the validation part, after the whole run."""
    test_accuracy: float | None
    test_loss: float
    test_balanced_accuracy: float | None
    test_mean_iou: float | None
    test_text: str
    """The test score in words, and on further lines what it must be read beside."""


class Search(NamedTuple):
    listing: Listing
    folder: Path
    study: str
    """Its name in Optuna's storage."""
    metric: str
    """What the scores are: `val_accuracy` or `val_loss`."""
    rounds: tuple[int, ...]
    """The training examples that a candidate meets in each."""
    tried: tuple[Tried, ...]
    """The winner first, and those that failed last."""
    best: Best
    plot: Path
    seconds: float

    def __repr__(self) -> str:
        return f"<Search of {self.listing.net} in {self.folder}>"
