"""From what a reader has found to the three parts that a run takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from netspec.data.examples import Array, Found
from netspec.data.file_cache import Watcher
from netspec.data.ledger import Ledger
from netspec.data.part_names import PART_WORDS
from netspec.data.parts import Part
from netspec.data.preprocessing import Fitting, Preprocessing, expected_by
from netspec.data.scaling import Scaling
from netspec.data.splitting import Choice, Given, Split
from netspec.diagnostics import counted
from netspec.ir.graph import Graph
from netspec.ir.recipe import Recipe
from netspec.ir.shapes import shape_text
from netspec.tasks import Labels, Task, main_task
from netspec.tasks.classes import Classification
from netspec.tasks.regression import Regression
from netspec.training.opening import Opened, labels_of, with_masks

_CLASSES_SHOWN = 20

Splitter = Callable[[Mapping[str, Given]], Split]


class Data(NamedTuple):
    train: Part
    validation: Part | None
    test: Part
    tasks: tuple[Task, ...]
    preprocessing: Preprocessing
    choices: dict[str, Choice]
    ids: dict[str, Array]
    """Of each part's examples."""
    left_out: int
    """Of the source's own test part."""
    fingerprint: str
    notes: tuple[str, ...]
    """For the user: the classes, and what was left out, inferred or resized."""

    def ledger(self, earlier: Ledger) -> Ledger:
        none = np.zeros((0, 2), np.uint64)
        return earlier.after(*(self.ids.get(part, none) for part in PART_WORDS))


class Inherited(NamedTuple):
    """What the weights that a run starts from have settled."""

    scalings: Sequence[Scaling | None] = ()
    """By input. None for one whose channels are no longer those that were standardised."""
    class_names: Mapping[str, Sequence[str]] = {}
    """By output."""
    has_weights: bool = False


def data_of(
    opened: Opened, split: Split, fittings: Sequence[Fitting], notes: Sequence[str] = ()
) -> Data:
    choices, main = split.parts, main_task(opened.tasks)
    parts = {key: opened.part(choice, fittings) for key, choice in choices.items()}
    tested, task = opened.pools.get("test"), opened.tasks[main]
    notes = [*notes, *split.notes, *map(_fitting_note, fittings)]
    if task.classes:
        notes.append(_classes_note(task, opened.class_counts(main, choices["train"].rows)))
    return Data(
        parts["train"],
        parts.get("validation"),
        parts["test"],
        opened.tasks,
        Preprocessing(inputs=tuple(fittings)),
        choices,
        {key: opened.pools[part].ids[rows] for key, (part, rows) in choices.items()},
        len(tested.ids) - len(parts["test"]) if tested else 0,
        opened.fingerprint(),
        tuple(filter(None, notes)),
    )


def named_tasks(found: Found, tasks: Sequence[Task], inherited: Inherited) -> list[Task]:
    parts = [found.parts[key] for key in PART_WORDS if key in found.parts]
    return [
        task.named(
            [labels_of(part, index) for part in parts],
            found.class_names,
            inherited.class_names.get(task.name, ()),
        )
        for index, task in enumerate(tasks)
    ]


def load_data(
    found: Found,
    graph: Graph,
    tasks: Sequence[Task],
    recipe: Recipe,
    splitter: Splitter,
    inherited: Inherited,
    watch: Watcher | None = None,
) -> Data:
    """For a new run, whose training part decides how all is scaled. Raises DataError."""
    fittings = [Fitting.of(node, recipe) for node in graph.inputs]
    headers = ("columns", "label_columns", "group_column", "row_order")
    fittings[0] = fittings[0].model_copy(update={key: getattr(found, key) for key in headers})
    found = with_masks(found, fittings[0], watch)
    opened = Opened(found, graph, named_tasks(found, tasks, inherited), fittings, watch)
    split = splitter(opened.given())
    pool, rows = opened.pools["train"], split.parts["train"].rows
    # Imported weights, and a net that gives its input back, need it as it is.
    is_free = all(map(_takes_any_scale, tasks)) and bool(
        inherited.scalings or not inherited.has_weights
    )
    fittings = []
    for index, (node, values) in enumerate(zip(graph.inputs, pool.inputs, strict=True)):
        expected, survey = expected_by(graph, node), values.survey.take(rows)
        earlier = inherited.scalings[index] if inherited.scalings else None
        decide = earlier.continued if earlier else Scaling.decide
        scaling = decide(survey, values.are_images, expected, pool.name)
        if earlier:
            values.check_channels(scaling, rows)
        elif is_free and not (values.are_images or expected.is_stated or expected.scales_itself):
            scaling = scaling.standardising(values.sample(rows))
        fittings.append(opened.fittings[index].model_copy(update={"scaling": scaling}))
    largest = max(fitting.scaling.largest for fitting in fittings)
    opened.tasks = tuple(
        task.weighted(opened.class_counts(index, rows), recipe)
        if task.classes
        else task.calibrated(Labels(pool.name, opened.labels["train"][index][rows]), graph, largest)
        for index, task in enumerate(opened.tasks)
    )
    for key, choice in split.parts.items():
        if choice.part == key != "train":
            opened.check(choice, fittings, same_source=not inherited.scalings)
    return data_of(opened, split, fittings, found.notes)


def _takes_any_scale(task: Task) -> bool:
    return not isinstance(task, Regression) or task.is_scalable


def _fitting_note(fitting: Fitting) -> str:
    found, size = fitting.trained_size, fitting.fitted_shape[:2]
    notes = []
    if found not in (None, size) and len(fitting.shape) == 3:
        sizes = f"{shape_text(found or ())} are fitted to {shape_text(size)}"
        notes.append(f"images of {sizes} (fit={fitting.fit})")
    if (scaling := fitting.scaling).kind == "deep":
        notes.append(
            f"deep images: {scaling.black:g} is taken as black, {scaling.white:g} as white"
        )
    if scaling.is_standardised:
        notes.append(f"`{fitting.name}` is scaled to a mean of 0 and a deviation of 1")
    return "\n".join(notes)


def _classes_note(task: Task, counts: Array) -> str:
    counts, total = counts[: task.classes], counts[task.classes :].sum() or counts.sum()
    pairs = [f"{name} ({n:,})" for name, n in zip(task.class_names, counts.tolist(), strict=True)]
    if len(pairs) > _CLASSES_SHOWN:
        rest = counts[_CLASSES_SHOWN - 1 :]
        pairs[_CLASSES_SHOWN - 1 :] = [
            f"and {len(rest):,} more of {rest.min():,} to {rest.max():,}"
        ]
    unit = "position" if task.positions else "example"
    note = f"Classes, with their {counted(int(total), f'training {unit}')}: {', '.join(pairs)}"
    if isinstance(task, Classification) and task.class_weights:
        note += f"\nRare classes weigh more in the loss{', which has Dice in it' * bool(task.dice)}"
    return note
