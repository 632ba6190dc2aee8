"""The run folder, for reading. It needs no framework."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import ValidationError

from netspec import catalogue
from netspec.data.ledger import Ledger
from netspec.data.preprocessing import Preprocessing
from netspec.data.splitting import Choice
from netspec.diagnostics import TrainingError
from netspec.elaborate import elaborate
from netspec.ir.graph import Graph
from netspec.ir.recipe import Recipe
from netspec.runs import format_1
from netspec.runs.origin import Origin, layers_of
from netspec.runs.results import Epoch, Evaluation, Metrics
from netspec.syntax.parser import MissingFileError, read_text
from netspec.tasks import Task, stored_task
from netspec.tasks.scores import Stored

FORMAT = 2
RUNS = Path("runs")
"""Where runs go that are given no folder."""

SPEC = Path("spec")
SHIPPED = "@shipped"
TENSORBOARD = "tensorboard"
RECORD = "run.json"
CODE = "model.py"
MODEL = "model.keras"
HISTORY = "history.csv"
METRICS = "metrics.json"
EVALUATION = "evaluation.json"
CURVES = "curves.png"
CHECKPOINT = "checkpoint.npz"
EXAMPLES = "examples.npz"
PARTS = "parts.npz"
FILES = (RECORD, CODE, MODEL, HISTORY, METRICS, EVALUATION, CURVES, CHECKPOINT, EXAMPLES, PARTS)


class Options(Stored):
    """What a run was asked for beyond its spec. `None` leaves the choice to the recipe."""

    data: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    window_step: int | None = None
    epochs: int | None = None
    batch: int | None = None
    lr: float | None = None
    seed: int | None = None
    augment: bool | None = None
    precision: str | None = None
    weights: str | None = None
    fresh: tuple[str, ...] | None = None
    freeze: tuple[str, ...] | None = None

    def applied_to(self, recipe: Recipe | None) -> Recipe:
        """The recipe with these options in place of its own values."""
        given = self.model_dump(
            include={"data", "epochs", "batch", "lr", "seed"}, exclude_none=True
        )
        checked = Recipe(**given)
        changes = {name: getattr(checked, name) for name in given}
        if self.augment is False:
            changes["augment"] = ()
        return (recipe or Recipe()).model_copy(update=changes)


class _Versioned(Stored):
    format: int


class Record(_Versioned):
    """`run.json`: all that is settled when a run starts."""

    net: str
    sources: dict[str, str]
    """By the path that it was read from: where each spec file is kept. The spec comes first."""
    settings: dict[str, str]
    options: Options
    recipe: dict[str, Any]
    """Every key of `train(...)`, with the defaults filled in."""
    outputs: list[dict[str, Any]]
    """The task and the loss of each."""
    data: str
    """The name of the data set, or its absolute path."""
    fingerprint: str
    examples: dict[str, int]
    class_names: tuple[str, ...]
    preprocessing: dict[str, Any]
    precision: str
    versions: dict[str, str]
    body: tuple[str, ...] = ()
    """The layers that train at `body_rate` times the rate."""


class Run:
    """A run's folder, finished or not. Raises TrainingError if it is none."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        if not is_run(folder):
            help = "give the folder that `netspec train` wrote"
            raise TrainingError(f"{folder} is no run folder: it has no {RECORD}", help=help)
        with self.reading(RECORD) as path:
            if (
                not 1
                <= (found := _Versioned.model_validate_json(path.read_bytes()).format)
                <= FORMAT
            ):
                message = f"{folder} has run format {found}, and this netspec reads up to {FORMAT}"
                raise TrainingError(message, help="use the netspec that wrote it, or a later one")
            fields = json.loads(path.read_bytes())
            self.record = Record.model_validate(format_1.migrated(fields) if found == 1 else fields)

    @property
    def finished(self) -> bool:
        return (self.folder / METRICS).is_file()

    @cached_property
    def graph(self) -> Graph:
        """The net, from the run's own copy of the spec."""
        kept = {Path(path): self.folder / copy for path, copy in self.record.sources.items()}
        spec = next(iter(kept))
        shipped = (copy for copy in kept.values() if copy.parent == self.folder / SPEC / SHIPPED)
        kept |= {catalogue.FOLDER / copy.name: copy for copy in shipped}

        def read(path: Path) -> str:
            if path not in kept:
                raise MissingFileError(f"{self.folder} holds no copy of {path}")
            return read_text(kept[path])

        return elaborate(read(spec), str(spec), self.record.settings, read)

    @property
    def recipe(self) -> Recipe:
        """With what the run chose where the spec is silent, whatever would be chosen today."""
        recipe, stored = self.record.options.applied_to(self.graph.recipe), self.record.recipe
        chosen = {"optimizer": stored["optimizer"], "batch": stored["batch"]}
        if stored["optimizer"] == "muon":
            chosen |= {key: stored[key] for key in ("lr", "momentum", "weight_decay", "warmup")}
        return recipe.model_copy(update=chosen)

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        with self.reading(RECORD):
            return tuple(map(stored_task, self.record.outputs))

    @cached_property
    def preprocessing(self) -> Preprocessing:
        with self.reading(RECORD):
            return Preprocessing.model_validate(self.record.preprocessing)

    @cached_property
    def ledger(self) -> Ledger:
        """All that the model has met. Format 1 does not have it."""
        with self.reading(EXAMPLES) as path:
            return Ledger.from_bytes(path.read_bytes())

    @property
    def choices(self) -> dict[str, Choice]:
        """Which rows of the data each part has. Format 1 does not have it."""
        with self.reading(PARTS) as path, np.load(path) as stored:
            names = (name.partition("_of_") for name in stored.files)
            return {own: Choice(given, stored[own + of + given]) for own, of, given in names}

    @property
    def origin(self) -> Origin:
        return Origin(
            layers=layers_of(self.graph),
            preprocessing=self.preprocessing,
            outputs=tuple(self.record.outputs),
            examples=self.ledger.to_bytes() if self.record.format > 1 else b"",
        )

    @property
    def history(self) -> list[Epoch]:
        with self.reading(HISTORY) as path, path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
            return [Epoch.model_validate({k: v for k, v in row.items() if v}) for row in rows]

    @cached_property
    def metrics(self) -> Metrics:
        self.require_finished()
        with self.reading(METRICS) as path:
            return Metrics.model_validate_json(path.read_bytes())

    @cached_property
    def evaluation(self) -> Evaluation:
        """On the test part, as measured when training ended."""
        self.require_finished()
        with self.reading(EVALUATION) as path:
            return Evaluation.model_validate_json(path.read_bytes())

    @property
    def test_accuracy(self) -> float | None:
        return self.metrics.test_accuracy

    def require_finished(self) -> None:
        if not self.finished:
            help = f"go on with `netspec train SPEC --out {self.folder} --resume`"
            raise TrainingError(f"the run in {self.folder} has not finished", help=help)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Yields the path of one of the run's files, and names it if it cannot be read."""
        path = self.folder / name
        try:
            yield path
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join([*map(str, first["loc"]), first["msg"].lower()])
            raise TrainingError(f"{path} is damaged: {cause}") from None
        except OSError as error:
            raise TrainingError(f"cannot read {path}: {error.strerror or error}") from None
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise TrainingError(f"{path} is damaged: {error}") from None

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run of {self.record.net} in {self.folder}>"


def is_run(folder: str | PathLike[str]) -> bool:
    return Path(folder, RECORD).is_file()
