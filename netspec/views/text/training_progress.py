"""A run as it goes on: a progress bar on a terminal, and a line for each epoch."""

import sys
from pathlib import Path
from time import monotonic
from types import TracebackType

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from netspec.diagnostics import counted, printable
from netspec.runs.results import Epoch
from netspec.training.events import (
    Decoding,
    Event,
    Note,
    Predicting,
    Progress,
    Started,
    Trying,
    Unreadable,
)


class TrainingProgress:
    """A listener for `train`. Use it as a context, so that the bar is taken away in any case."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        """Known once the run has started."""
        self._console = Console(stderr=True, highlight=False, markup=False, emoji=False)
        columns = (
            TextColumn("{task.description}"),
            BarColumn(None),
            TextColumn("{task.fields[now]}"),
        )
        self._bar = Bar(
            *columns,
            console=self._console,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", total=1, now="")
        self._epochs = 0
        self._first: tuple[float, float] | None = None

    def __enter__(self) -> "TrainingProgress":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._hide()

    def __call__(self, event: Event) -> None:
        match event:
            case Note():
                self._say(event.text)
            case Decoding():
                self._count("Reading images", *event)
            case Predicting():
                self._count("Predicting", *event)
            case Trying():
                self._count("Trying", *event)
            case Unreadable():
                self._say(f"warning: {printable(event.message)}; it is left out")
            case Started():
                self._start(event)
            case Progress():
                self._advance(event)
            case Epoch():
                self._say(self._epoch_line(event))

    def _say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def _count(self, description: str, done: int, total: int) -> None:
        if done < total:
            self._show(description, done / total, f"{done:,} of {total:,}")
        else:
            self._hide()

    def _show(self, description: str, share: float, text: str) -> None:
        self._bar.update(self._task, description=description, completed=share, now=text)
        if self._console.is_terminal:
            self._bar.start()

    def _hide(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _start(self, started: Started) -> None:
        record, devices = started.record, started.devices
        self.folder, self._epochs = started.folder, started.epochs
        parts = ", ".join(f"{count:,} {part}" for part, count in record.examples.items())
        several = f"{devices.replicas} × " if devices.replicas > 1 else ""
        self._say(f"Training {record.net} on {record.data} ({parts})")
        self._say(
            f"Device: {several}{devices.kind.upper()} ({devices.name}),"
            f" {devices.backend}, {record.precision}"
        )
        behind = f", resumed after {counted(started.done, 'epoch')}" if started.done else ""
        self._say(f"Run folder: {started.folder}{behind}")
        self._show("", started.done / started.epochs, "compiling")

    def _advance(self, now: Progress) -> None:
        # The clock starts after the first call, which includes compiling.
        since, share = self._first = self._first or (monotonic(), now.share)
        figures = [_figures(now.loss, now.accuracy), f"{now.images_per_second:,.0f} images/s"]
        if now.share > share:
            left = round((monotonic() - since) * (1 - now.share) / (now.share - share))
            figures.append(f"{left // 3600}:{left // 60 % 60:02}:{left % 60:02} left")
        self._show(f"{now.epoch}/{self._epochs}", now.share, "  ".join(figures))

    def _epoch_line(self, epoch: Epoch) -> str:
        place = f"{epoch.epoch:>{len(str(self._epochs))}}/{self._epochs}"
        figures = [place, _figures(epoch.loss, epoch.accuracy)]
        if epoch.val_loss is not None:
            figures.append(f"val {_figures(epoch.val_loss, epoch.val_accuracy)}")
        return "  ".join([*figures, f"{epoch.images_per_second:,.0f} images/s"])


def _figures(loss: float, accuracy: float | None) -> str:
    loss_text = f"loss {loss:.4f}" if 1e-3 <= loss < 1e4 else f"loss {loss:.1e}"
    return loss_text if accuracy is None else f"{loss_text}  acc {accuracy:6.2%}"
