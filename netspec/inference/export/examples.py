"""The examples that an export is calibrated, checked and scored on, as the net is given them."""

from collections.abc import Iterator, Sequence

import numpy as np

from netspec.analysis import Analysis
from netspec.backend import load_keras
from netspec.data.examples import Array, Found
from netspec.data.file_cache import Watcher
from netspec.data.ledger import among
from netspec.data.parts import Part
from netspec.data.sources import read_source
from netspec.data.splitting import Choice
from netspec.diagnostics import DataError
from netspec.inference.export.formats import Batch
from netspec.inference.export.source import Source
from netspec.runs.folder import Run
from netspec.tasks import Task
from netspec.tasks.base import Tensor
from netspec.training.lineage import past_of
from netspec.training.opening import Opened, wanted_for

_CALIBRATED = 512
_CONTRASTS = (1, 0.7, 0.4, 0.1)


def made_up(source: Source) -> Batch:
    """Seeded noise on the scale of the inputs. The examples differ in contrast."""
    random, batch = np.random.default_rng(0), []
    for fitting in source.fittings:
        scaling, shape = fitting.scaling, (len(_CONTRASTS), *fitting.shape)
        low, high = -1.0 if scaling.kind == "numbers" else 0.0, 1.0
        if scaling.spread:
            low, high = scaling.spread.least, scaling.spread.greatest
        levels = (random.uniform(low, high, shape).T * _CONTRASTS).T.astype(np.float32)
        batch.append(np.ascontiguousarray(scaling.for_net(levels, np.flip, np.asarray)))
    return batch


def training_part(run: Run, data: str, label_column: str | None, watch: Watcher | None) -> Part:
    """A seeded sample of the examples in `data` that the run was trained on. Raises DataError."""
    found = read_source(data, wanted_for(run, label_column))
    past, fittings = past_of(run, found, data, watch), run.preprocessing.inputs
    if examples := found.parts.get("train"):
        opened = Opened(Found({"train": examples}), run.graph, past.tasks, fittings, watch)
        rows = np.flatnonzero(among(opened.pools["train"].ids, past.ledger.trained))
        if rows.size:
            sample = np.random.default_rng(0).permutation(rows)[:_CALIBRATED]
            return opened.part(Choice("train", np.sort(sample)), fittings)
    raise DataError(
        f"{data} holds no example that the run in {run.folder} is known to be trained on",
        help="--int8 calibrates on the training data; give its place with --data",
    )


def batches(run: Run, part: Part, tasks: Sequence[Task]) -> Iterator[tuple[Batch, list[Tensor]]]:
    """The inputs, and the labels of as many outputs as there are `tasks`."""
    ops = load_keras().ops
    from netspec.training.augmentation import Preparation
    from netspec.training.feeding import inference_batch

    analysis = Analysis(run.graph)
    prepare = Preparation(analysis, tuple(tasks), run.preprocessing)
    for inputs, labels in part.batches(np.arange(len(part)), inference_batch(analysis, 8)):
        wanted = map(ops.convert_to_tensor, labels[: len(tasks)])
        batch = prepare(map(ops.convert_to_tensor, inputs), wanted)
        given: list[Array] = [ops.convert_to_numpy(batch[f"input{i}"]) for i in range(len(inputs))]
        yield given, [batch[f"labels{index}"] for index in range(len(tasks))]
