"""Asking a trained net about new examples, as a stream."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netspec.data.examples import Array
from netspec.data.file_cache import decoded
from netspec.data.pools import Pool
from netspec.data.preprocessing import Fitting, centre
from netspec.data.scaling import as_levels
from netspec.data.survey import Storage
from netspec.diagnostics import DataError, NetspecError, counted
from netspec.inference.heatmaps import GradCam
from netspec.inference.pictures import image_of, mask_picture, save_png, with_heat
from netspec.inference.predictor import Predictor
from netspec.inference.queries import Files, Rows, Wishes
from netspec.inference.segmenting import Segmenter
from netspec.ir.shapes import Shape
from netspec.tasks import main_task
from netspec.tasks.classes import Classification
from netspec.tasks.mask_values import MaskValues
from netspec.tasks.scores import Prediction
from netspec.training.engines import Engine


class _Example(NamedTuple):
    file: str | None
    row: int | None
    name: str
    levels: Sequence[Array]
    """For each input."""
    size: Shape
    """Of an image, before it was fitted."""


class Answerer:
    def __init__(
        self, predictor: Predictor, engine: Engine, fittings: Sequence[Fitting], wishes: Wishes
    ) -> None:
        self._predictor, self._fittings, self._wishes = predictor, fittings, wishes
        self._main = main_task(predictor.tasks)
        self._task = task = predictor.tasks[self._main]
        self._segmenter = None
        if task.makes_masks and len(fittings) == 1:
            self._segmenter = Segmenter(predictor, fittings[0])
        self.is_slow = bool(self._segmenter)
        self._grad_cam = GradCam.of(predictor, engine) if wishes.heatmaps else None
        if wishes.heatmaps and not self._grad_cam:
            raise NetspecError("a heat map needs a net that gives one answer for a whole image")

    def answers(self, query: Files | Rows) -> Iterator[Prediction | DataError]:
        """In order. A file that cannot be read gives its error."""
        waiting: list[_Example] = []
        for each in self._files(query) if isinstance(query, Files) else self._rows(query):
            if isinstance(each, DataError):
                yield each
            elif self._segmenter:
                yield self._segmented(each, self._segmenter)
            else:
                waiting.append(each)
            if len(waiting) == self._predictor.batch:
                yield from self._batch(waiting)
                waiting = []
        yield from self._batch(waiting) if waiting else ()

    def _files(self, query: Files) -> Iterable[_Example | DataError]:
        if len(self._fittings) > 1:
            inputs = counted(len(self._fittings), "input")
            raise DataError(f"the net has {inputs}, but an image file is only one")
        fitting, names = self._fittings[0], dict(zip(query.paths, query.names, strict=True))
        fitting.canvas(query.paths[0])

        def example(path: str) -> _Example:
            own = fitting
            if self._segmenter:
                own = _at_size(fitting, self._segmenter.scaled_size(fitting.size_of(path)))
            levels, size = _levels(path, own)
            return _Example(path, None, names[path], [levels], size)

        share = 1 if self._segmenter else max(1, min(64, self._predictor.batch // 2))
        return decoded(query.paths, example, share)

    def _rows(self, query: Rows) -> Iterator[_Example]:
        fittings, rows = self._fittings, np.arange(query.size)
        pool = Pool(query.examples, fittings, None)
        pool.check_scale(fittings, rows, same_source=False)
        size = pool.inputs[0].size or ()
        if self._segmenter:
            fittings = [_at_size(fittings[0], self._segmenter.scaled_size(size))]
        columns = [values.levels(f, rows) for values, f in zip(pool.inputs, fittings, strict=True)]
        places, names = query.places, query.names
        for some in np.array_split(rows, -(-len(rows) // self._predictor.batch)):
            for row, *levels in zip(some, *(column[some] for column in columns), strict=True):
                yield _Example(query.file, places[row], names[row], levels, size)

    def _batch(self, examples: list[_Example]) -> Iterator[Prediction]:
        inputs = [_stacked(side) for side in zip(*(each.levels for each in examples), strict=True)]
        scores = self._predictor.scores(inputs)[0][self._main]
        answers = self._task.predictions(scores, self._wishes.top)
        if self._grad_cam and self._wishes.heatmaps:
            names = self._task.class_names
            classes = [names.index(each.label) if each.label else 0 for each in answers]
            for index, heat in enumerate(self._grad_cam(inputs[0], classes)):
                path = self._wishes.heatmaps / f"{examples[index].name}.png"
                self._draw_heat(examples[index], heat, path)
                answers[index] = answers[index]._replace(heatmap=str(path))
        for example, answer in zip(examples, answers, strict=True):
            yield answer._replace(file=example.file, row=example.row)

    def _draw_heat(self, example: _Example, heat: Array, path: Path) -> None:
        """Over the file itself where the net saw all of it, or else over what the net saw."""
        fitting = self._fittings[0]
        levels = centre(example.levels[0][None], fitting.shape)[0]
        if (
            example.row is None
            and example.file
            and fitting.fit == "resize"
            and not fitting.crop_from
        ):
            levels = _levels(example.file, _at_size(fitting, example.size))[0]
        image = image_of(levels) or image_of(as_levels(levels).mean(axis=-1, keepdims=True))
        assert image
        save_png(with_heat(image, heat), path)

    def _segmented(self, example: _Example, segmenter: Segmenter) -> Prediction:
        task = self._task
        assert isinstance(task, Classification)
        classes = segmenter(example.levels[0], example.size)
        shares = np.bincount(classes.ravel(), minlength=task.classes) / classes.size
        answer = task.prediction(shares, self._wishes.top)._replace(
            file=example.file, row=example.row
        )
        mask = task.mask or MaskValues((*range(task.classes),))
        if not self._wishes.masks:
            return answer if example.file else answer._replace(values=mask.written(classes))
        path = self._wishes.masks / f"{example.name}.png"
        save_png(mask_picture(classes, mask), path)
        return answer._replace(mask=str(path))


def _at_size(fitting: Fitting, size: Shape) -> Fitting:
    shape = (*size, fitting.shape[-1])
    return fitting.model_copy(update={"shape": shape, "fit": "resize", "crop_from": None})


def _levels(path: str, fitting: Fitting) -> tuple[Array, Shape]:
    """Each file on its own, so that its answer does not depend on the others."""
    found = fitting.decode(path, identified=False)
    if found.storage == Storage.FILE_8 and fitting.scaling.kind == "8-bit":
        return found.pixels, found.size
    survey = found.survey()
    fitting.scaling.check(survey, path)
    return fitting.scaling.leveller(survey, path)(found.pixels[None], np.zeros(1, int))[
        0
    ], found.size


def _stacked(levels: Sequence[Array]) -> Array:
    alike = len({each.dtype for each in levels}) == 1
    return np.stack(levels if alike else [*map(as_levels, levels)])
