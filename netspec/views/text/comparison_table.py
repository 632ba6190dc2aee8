"""What `compare` prints: a column for each run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from netspec.ir.values import expression
from netspec.views.text.page import Block, Cells, Page, Paragraph, Table
from netspec.views.text.writers import Content, Format, formatted
from netspec.views.wording import bytes_text, one_line

if TYPE_CHECKING:
    from netspec.runs.comparison import Comparison, Side

_COUNT, _SHARE, _NUMBER = "{:,.0f}".format, "{:.2%}".format, "{:.4g}".format
_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "params": ("Parameters", _COUNT),
    "macs": ("MACs", _COUNT),
    "ram": ("RAM in int8", bytes_text),
    "flash": ("Flash in int8", bytes_text),
    "epochs": ("Epochs run", _COUNT),
    "training_seconds": ("Training time", "{:,.1f} s".format),
    "images_per_second": ("Images/s", _COUNT),
    "device_name": ("Device", one_line),
    "precision": ("Precision", one_line),
    "val_loss": ("Validation loss", _NUMBER),
    "val_accuracy": ("Validation accuracy", _SHARE),
    "test_loss": ("Test loss", _NUMBER),
    "test_accuracy": ("Test accuracy", _SHARE),
    "test_balanced_accuracy": ("Test balanced accuracy", _SHARE),
    "test_mean_iou": ("Test mean IoU", _SHARE),
    "test_mean_f1": ("Test mean F1", _SHARE),
    "test_mae": ("Test mean absolute error", _NUMBER),
    "test_r2": ("Test R²", _NUMBER),
}
_ONLY_IF_UNLIKE = ("device_name", "precision")
_NOTHING = "–"


def comparison_text(comparison: Comparison, format: Format, page: Page) -> str:
    sides = comparison.runs

    def blocks(width: int) -> Iterator[Block]:
        titles, *columns = zip(*_rows(comparison), strict=True)
        names, shown = Cells("", titles, numeric=False), list[Cells]()
        for side, texts in zip(sides, columns, strict=True):
            column = Cells(f" {one_line(side.run)}", texts)
            if shown and not Table(names, *shown, column).fits(width):
                yield Table(names, *shown)
                shown = []
            shown.append(column)
        yield Table(names, *shown)
        for side in sides:
            if not side.finished:
                yield Paragraph(f"The run in {one_line(side.run)} has not finished.")
        if not comparison.same_test:
            yield Paragraph("These runs have different test parts, so their scores do not compare.")

    def data() -> object:
        runs = [side._asdict() for side in sides]
        return {
            "runs": runs,
            "differences": comparison.differences,
            "same_test": comparison.same_test,
        }

    def records() -> list[dict[str, object]]:
        return [
            {"run": side.run, "net": side.net}
            | {
                f"{group}.{name}": _text(getattr(side, group).get(name), "")
                for group, names in comparison.differences.items()
                for name in names
            }
            | {name: _figures(side).get(name) for name in _FIGURES}
            for side in sides
        ]

    return formatted(Content(blocks, data, records), format, page)


def _rows(comparison: Comparison) -> Iterator[list[str]]:
    sides = comparison.runs
    yield ["Net", *(side.net for side in sides)]
    for group, names in comparison.differences.items():
        for name in names:
            title = f"train: {name}" if group == "recipe" else name
            yield [title, *(_text(getattr(side, group).get(name), _NOTHING) for side in sides)]
    for name, (title, text) in _FIGURES.items():
        values = [_figures(side).get(name) for side in sides]
        if len({*values} - {None}) > (name in _ONLY_IF_UNLIKE):
            yield [title, *(_NOTHING if each is None else text(each) for each in values)]


def _figures(side: Side) -> dict[str, Any]:
    return side.cost | side.time | side.scores


def _text(value: object, nothing: str) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_text(each, nothing) for each in value)}]"
    return nothing if value is None else one_line(expression(value))
