"""A source's parts as a net meets them: every example checked, identified and labelled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xxhash import xxh3_64

from netspec.analysis.figures import measure
from netspec.data.examples import Array, Examples, Found, Wanted, are_files
from netspec.data.file_cache import Watcher
from netspec.data.masks import MaskColumn, settle_palettes
from netspec.data.part_names import PART_WORDS
from netspec.data.parts import Column, Part
from netspec.data.pools import Pool, Values
from netspec.data.preprocessing import Fitting
from netspec.data.splitting import Choice, Given
from netspec.ir.graph import Graph
from netspec.runs.folder import Options, Run
from netspec.tasks import Labels, Task, main_task
from netspec.tasks.classes import Classification
from netspec.tasks.flags import Flags


def wanted_by(graph: Graph, tasks: Sequence[Task], options: Options) -> Wanted:
    main = tasks[main_task(tasks)]
    return Wanted(
        inputs=tuple(node.name for node in graph.inputs),
        outputs=tuple(task.name for task in tasks),
        shape=graph.inputs[0].shape,
        values=main.shape[-1],
        classes=main.classes,
        has_positions=bool(main.positions),
        takes_flags=isinstance(main, Flags),
        class_names=main.class_names,
        label_column=options.label_column,
        group_column=options.group_column,
        window_step=options.window_step,
    )


def wanted_for(run: Run, label_column: str | None) -> Wanted:
    """For data that may be another than the run's own."""
    options = run.record.options.model_copy(update={"label_column": label_column})
    wanted = wanted_by(run.graph, run.tasks, options)._replace(needs_groups=False)
    return wanted.named_as(run.preprocessing.inputs[0])


def labels_of(examples: Examples, output: int) -> Labels:
    """One array of labels serves every output."""
    return Labels(examples.name, examples.labels[output % len(examples.labels)])


def with_masks(found: Found, fitting: Fitting, watch: Watcher | None) -> Found:
    """With mask files decoded."""

    def opened(labels: Any) -> Any:
        are_paths = isinstance(labels, np.ndarray) and are_files(labels)
        return MaskColumn(labels, fitting, watch) if are_paths else labels

    parts = {k: p._replace(labels=(*map(opened, p.labels),)) for k, p in found.parts.items()}
    columns: list[object] = [each for part in parts.values() for each in part.labels]
    settle_palettes([each for each in columns if isinstance(each, MaskColumn)])
    return found._replace(parts=parts)


class Opened:
    def __init__(
        self,
        found: Found,
        graph: Graph,
        tasks: Sequence[Task],
        fittings: Sequence[Fitting],
        watch: Watcher | None,
    ) -> None:
        self.graph, self.tasks, self.fittings = graph, tuple(tasks), list(fittings)
        found = found.with_labels_as(tasks[main_task(tasks)].class_names)
        found = with_masks(found, fittings[0], watch)
        examples = {key: found.parts[key] for key in PART_WORDS if key in found.parts}
        # Labels are quick to check, and images slow to decode.
        self.labels: dict[str, list[Any]] = {
            key: [task.encode(labels_of(each, index)) for index, task in enumerate(tasks)]
            for key, each in examples.items()
        }
        self.pools: dict[str, Pool] = {}
        for key, each in examples.items():
            self.pools[key] = pool = Pool(each, self.fittings, watch)
            if key == "train" and fittings[0].scaling.spread is None:
                has_masks = isinstance(self.labels[key][0], MaskColumn)
                pairs = zip(self.fittings, pool.inputs, strict=True)
                self.fittings = [_with_sizes(*pair, has_masks) for pair in pairs]

    def given(self) -> dict[str, Given]:
        return {
            key: Given(pool.name, pool.ids, _strata(self.labels[key]), pool.groups)
            for key, pool in self.pools.items()
        }

    def check(self, choice: Choice, fittings: Sequence[Fitting], same_source: bool) -> None:
        """Raises DataError if those examples are on another scale than training's."""
        pool, rows = self.pools[choice.part], choice.rows
        pool.check_scale(fittings, rows, same_source)
        for task, labels in zip(self.tasks, self.labels[choice.part], strict=True):
            if not task.classes:
                task.check(Labels(pool.name, labels[rows]))

    def part(self, choice: Choice, fittings: Sequence[Fitting]) -> Part:
        pool, rows = self.pools[choice.part], choice.rows
        pairs = zip(pool.inputs, fittings, strict=True)
        inputs = [values.levels(fitting, rows) for values, fitting in pairs]
        labels: list[Column] = []
        for array, task, output in zip(
            self.labels[choice.part], self.tasks, self.graph.outputs, strict=True
        ):
            if not task.positions:
                labels.append(array[rows])
                continue
            stride = next(r for r in measure(self.graph) if r.name == output.node).total_stride
            mask = task.mask if isinstance(task, Classification) else None
            if mask and isinstance(array, MaskColumn):
                covering = fittings[0], task.positions, stride
                labels.append(pool.mask_labels(array, rows, mask.numbered, covering))
            else:
                sizes, blank = (task.name, task.positions), -1 if mask else 0
                labels.append(pool.position_labels(array, rows, fittings[0], sizes, stride, blank))
        return Part(inputs, labels)

    def class_counts(self, output: int, rows: Array) -> Array:
        """In those rows of the training part. For flags, the number of all labels follows."""
        task, labels = self.tasks[output], self.labels["train"][output]
        counts = np.zeros(task.classes + 1, np.int64)
        if isinstance(task, Classification) and task.mask and isinstance(labels, MaskColumn):
            codes, cells = map(np.array, zip(*labels.counts(rows).items(), strict=True))
            np.add.at(counts, task.mask.numbered(codes), cells)
            return counts[:-1]
        # `bincount` copies to 64 bits, which large masks should not be all at once.
        for some in np.array_split(rows, min(len(rows), 1 + labels.size // 2**22)):
            if isinstance(task, Flags):
                flags = labels[some].reshape(-1, task.classes)
                counts += [*(flags > 0).sum(axis=0), (flags[:, 0] >= 0).sum()]
            else:
                counts += np.roll(np.bincount(labels[some].ravel() + 1, None, len(counts)), -1)
        return counts if isinstance(task, Flags) else counts[:-1]

    def fingerprint(self) -> str:
        digest = xxh3_64()
        for key, pool in self.pools.items():
            for each in (pool.ids[:, 0], *self.labels[key]):
                array = each.digests if isinstance(each, MaskColumn) else each
                digest.update(np.ascontiguousarray(array).data)
        return f"{sum(len(pool.ids) for pool in self.pools.values())}-{digest.hexdigest()}"


def _with_sizes(fitting: Fitting, values: Values, has_masks: bool) -> Fitting:
    if values.sizes is None:
        return fitting
    return fitting.model_copy(
        update={
            # Masks are fitted before this is known, and their images must be fitted alike.
            "trained_size": None if has_masks else values.size,
            "usual_size": tuple(np.median(values.sizes, axis=0).astype(int).tolist()),
            "largest_size": tuple(values.sizes.max(axis=0).tolist()),
        }
    )


def _strata(labels: Sequence[Array]) -> Array:
    classes = [each for each in labels if each.ndim == 1]
    return classes[-1] if classes else np.zeros(len(labels[0]), np.int32)
