"""Scoring a trained net on one part of a data set."""

import heapq

import numpy as np
from keras import ops

from netspec.data.examples import Array
from netspec.data.parts import Part
from netspec.data.preprocessing import centre
from netspec.inference.heatmaps import GradCam
from netspec.inference.pictures import data_url, image_of, mask_picture, with_heat
from netspec.inference.predictor import Predictor
from netspec.runs.results import Evaluation
from netspec.tasks import main_task
from netspec.tasks.classes import Classification
from netspec.tasks.mask_values import MaskValues
from netspec.tasks.scores import MaskSample, Mistake, Score
from netspec.tasks.sheets import Sheet
from netspec.training.engines import Engine

_THUMBNAIL, _MASK_SIDE = 64, 160
_MASKS = 6


def evaluate(
    predictor: Predictor, engine: Engine, part: Part, source: str, left_out: int
) -> Evaluation:
    main, sheets = main_task(predictor.tasks), [Sheet(task) for task in predictor.tasks]
    task, masks = predictor.tasks[main], _WorstMasks()
    for scores, labels in predictor.over(part):
        for sheet, own, wanted in zip(sheets, scores, labels, strict=True):
            sheet.add(own, wanted)
        if isinstance(task, Classification) and task.makes_masks and task.mask:
            masks.add(
                task.probabilities(scores[main]).argmax(-1), ops.convert_to_numpy(labels[main])
            )
    score = sheets.pop(main).score()
    if isinstance(task, Classification) and task.mask:
        score = score.model_copy(update={"masks": masks.samples(part, task.mask, predictor)})
    outputs = (_with_pictures(score, part, predictor, engine), *(s.score() for s in sheets))
    return Evaluation(data=source, examples=len(part), outputs=outputs, left_out=left_out)


def _seen(part: Part, rows: list[int], predictor: Predictor) -> Array:
    """The first input's levels, cut as the net sees them."""
    return centre(part.take(np.array(rows))[0][0], predictor.scoring.graph.inputs[0].shape)


def _with_pictures(score: Score, part: Part, predictor: Predictor, engine: Engine) -> Score:
    if not score.mistakes:
        return score
    levels = _seen(part, [each.index for each in score.mistakes], predictor)
    if image_of(levels[0]) is None:
        return score
    heats: list[Array | None] = [None] * len(levels)
    if grad_cam := GradCam.of(predictor, engine):
        wrong = [score.class_names.index(each.predicted) for each in score.mistakes]
        starts = range(0, len(levels), predictor.batch)
        runs = (slice(start, start + predictor.batch) for start in starts)
        heats = [heat for some in runs for heat in grad_cam(levels[some], wrong[some])]
    mistakes = tuple(map(_pictured, score.mistakes, levels, heats))
    return score.model_copy(update={"mistakes": mistakes})


def _pictured(mistake: Mistake, levels: Array, heat: Array | None) -> Mistake:
    image = image_of(levels)
    assert image
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    heatmap = None if heat is None else data_url(with_heat(image, heat), _THUMBNAIL)
    return mistake.model_copy(update={"thumbnail": data_url(image, _THUMBNAIL), "heatmap": heatmap})


class _WorstMasks:
    def __init__(self) -> None:
        self._worst: list[tuple[float, int, Array, Array]] = []
        self._count = 0

    def add(self, predicted: Array, labels: Array) -> None:
        for chosen, true in zip(
            predicted, labels.reshape(predicted.shape).astype(int), strict=True
        ):
            wrong = float(((chosen != true) & (true >= 0)).mean())
            self._worst.append((wrong, -self._count, true, chosen.copy()))
            self._count += 1
        self._worst = heapq.nlargest(_MASKS, self._worst, key=lambda each: each[:2])

    def samples(self, part: Part, mask: MaskValues, predictor: Predictor) -> tuple[MaskSample, ...]:
        found = []
        for wrong, place, true, chosen in self._worst:
            image = image_of(centre(_seen(part, [-place], predictor), predictor.covered)[0])
            truth, guess = (data_url(mask_picture(m, mask), _MASK_SIDE) for m in (true, chosen))
            picture = image and data_url(image, _MASK_SIDE)
            found.append(
                MaskSample(index=-place, image=picture, truth=truth, predicted=guess, wrong=wrong)
            )
        return tuple(found)
