"""What a run, or the weights that it starts from, has met and settled."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from netspec.data.examples import Found, are_files
from netspec.data.file_cache import Watcher
from netspec.data.ledger import Ledger, among
from netspec.data.sources import is_there, read_source
from netspec.data.splitting import Choice, Split
from netspec.diagnostics import DataError, NetspecError, TrainingError, counted
from netspec.ir.graph import Graph
from netspec.runs import format_1
from netspec.runs.folder import CODE, MODEL, RECORD, Run
from netspec.runs.matching import Loaded
from netspec.runs.weight_files import WeightsFile, read_weights
from netspec.tasks import Task, main_task
from netspec.training.loading import Data, Inherited, data_of
from netspec.training.new_head import head_of
from netspec.training.opening import Opened, labels_of, wanted_for


class Past(NamedTuple):
    ledger: Ledger
    tasks: tuple[Task, ...]
    notes: tuple[str, ...] = ()


class UnknownPastError(DataError):
    """A run of format 1 cannot tell what it was trained on."""


def past_of_weights(file: WeightsFile, found: Found, source: str, watch: Watcher | None) -> Past:
    """For training on `found`, which lies at `source`."""
    if file.run:
        return past_of(file.run, found, source, watch)
    return Past(file.origin.ledger, file.origin.tasks)


def past_of(
    run: Run, found: Found, source: str, watch: Watcher | None, unseen: bool = False
) -> Past:
    """For scoring some of `found`. Raises DataError if what the run has met cannot be known,
    unless the user vouches that the data is `unseen`, or it is plainly no copy of the run's."""
    if run.record.format > 1:
        return Past(run.ledger, run.tasks)
    try:
        return _recovered(run, found, watch)
    except UnknownPastError as error:
        if not (unseen or _has_other_classes(run, found) or _is_a_visitor(run, found)):
            raise DataError(
                f"{source} may hold examples that the run in {run.folder} was trained on",
                notes=[error.diagnostics[0].message],
                help=f"{error.diagnostics[0].help}. If it holds none, `evaluate` takes --unseen,"
                f" and --weights takes a copy of {MODEL} outside the folder",
            ) from None
    note = (
        f"{run.folder} has format 1 and cannot tell what it was trained on,"
        f" so the scores hold only if {source} has none of that"
    )
    return Past(Ledger(), tuple(_named_as_then(run, found, all_classes=False)), (note,))


def inherited_by(
    graph: Graph, tasks: Sequence[Task], file: WeightsFile, loaded: Loaded, past: Past
) -> Inherited:
    trained = file.origin.preprocessing.inputs if file.origin.preprocessing else ()
    pairs = zip(trained, graph.inputs, strict=True) if len(trained) == len(graph.inputs) else ()
    scalings = [
        each.scaling if len(each.scaling.offset) in (1, node.shape[-1]) else None
        for each, node in pairs
    ]
    return Inherited(scalings, class_names_of(graph, tasks, past.tasks, loaded.weights), True)


def class_names_of(
    graph: Graph, tasks: Sequence[Task], trained: Sequence[Task], loaded: Container[str]
) -> dict[str, tuple[str, ...]]:
    """By output, the names of its classes, where its head is among the `loaded` nodes."""
    pairs = zip(tasks, _learned_by_heads(graph, tasks, trained, loaded), strict=True)
    return {
        task.name: earlier.class_names
        for task, earlier in pairs
        if earlier and earlier.classes == task.classes
    }


def unsuited_heads(
    graph: Graph, tasks: Sequence[Task], trained: Sequence[Task], loaded: Container[str]
) -> list[str]:
    """The `loaded` ones that have learned another kind of task, or targets on another scale."""
    learned = _learned_by_heads(graph, tasks, trained, loaded)
    return [
        head_of(graph, output.node)
        for task, output, earlier in zip(tasks, graph.outputs, learned, strict=True)
        if earlier and not task.follows(earlier)
    ]


def _learned_by_heads(
    graph: Graph, tasks: Sequence[Task], trained: Sequence[Task], loaded: Container[str]
) -> list[Task | None]:
    if not trained:
        return [None] * len(tasks)
    by_name = {task.name: task for task in trained}
    by_place = len(tasks) == len(trained) and by_name.keys() != {task.name for task in tasks}
    found: list[Task | None] = []
    for index, (task, output) in enumerate(zip(tasks, graph.outputs, strict=True)):
        earlier = (
            trained[index] if by_place else by_name.get(task.name, trained[main_task(trained)])
        )
        found.append(earlier if head_of(graph, output.node) in loaded else None)
    return found


def resumed_data(run: Run, found: Found, watch: Watcher | None) -> tuple[Data, Ledger]:
    """The parts that the run began with. Raises TrainingError for other data."""
    other = TrainingError(
        f"{found.parts[min(found.parts)].name} is not the data that the run began on",
        help="give the same data with --data, or start a new run",
    )
    if run.record.format == 1:
        if format_1.fingerprint(found) != run.record.fingerprint:
            raise other
        return _as_format_1_split(run, found, watch)
    opened = Opened(found, run.graph, run.tasks, run.preprocessing.inputs, watch)
    if opened.fingerprint() != run.record.fingerprint:
        raise other
    return data_of(opened, Split(run.choices, []), opened.fittings), run.ledger


def _recovered(run: Run, at_hand: Found, watch: Watcher | None) -> Past:
    """A run of format 1 is split again, from its data as it was."""
    found = next(filter(partial(_is_data_of, run), _candidates(run, at_hand)), None)
    if found is None:
        raise _unknown(run, f"its data is no longer as it was at {run.record.data}")
    opened, choices, earlier = _opened_as_then(run, found, watch)
    ids = {key: opened.pools[part].ids[rows] for key, (part, rows) in choices.items()}
    none = np.zeros((0, 2), np.uint64)
    return Past(earlier.after(ids["train"], ids.get("validation", none), ids["test"]), opened.tasks)


def _is_data_of(run: Run, found: Found) -> bool:
    return "train" in found.parts and format_1.fingerprint(found) == run.record.fingerprint


def _candidates(run: Run, at_hand: Found) -> Iterator[Found]:
    """The data at hand; that in the run's own place; and that without files added since."""
    yield at_hand
    record, began = run.record, (run.folder / CODE).exists() and (run.folder / CODE).stat().st_mtime
    with suppress(DataError):
        yield (own := read_source(record.data, wanted_for(run, record.options.label_column)))
        if all(are_files(part.inputs[0]) for part in own.parts.values()):
            older = {
                key: part.take(
                    np.flatnonzero([os.path.getmtime(f) <= began for f in part.inputs[0]])
                )
                for key, part in own.parts.items()
            }
            yield own._replace(parts=older)


def _opened_as_then(
    run: Run, found: Found, watch: Watcher | None
) -> tuple[Opened, dict[str, Choice], Ledger]:
    tasks = _named_as_then(run, found, all_classes=True)
    opened = Opened(found, run.graph, tasks, run.preprocessing.inputs, watch)
    parent = _parent(run)
    earlier = _recovered(parent, found, watch).ledger if parent else Ledger()
    return opened, format_1.choices(opened.given(), run.recipe), earlier


def _parent(run: Run) -> Run | None:
    """The run that a run of format 1 started from. An `.h5` file came from an import."""
    weights = run.record.options.weights
    if not weights or weights.endswith(".h5"):
        return None
    with suppress(NetspecError):
        parent = read_weights(weights).run
        if not parent or (parent.record.format == 1 and not os.path.samefile(parent, run)):
            return parent
    raise _unknown(run, f"the run that it started from is no longer at {weights}")


def _unknown(run: Run, cause: str) -> UnknownPastError:
    return UnknownPastError(
        f"{run.folder} has format 1, which does not list its examples, and {cause}",
        help=f"put that back, or write its new place into {run.folder / RECORD}",
    )


def _as_format_1_split(run: Run, found: Found, watch: Watcher | None) -> tuple[Data, Ledger]:
    """Training goes on as it began, so it is the test part that gives way."""
    opened, choices, earlier = _opened_as_then(run, found, watch)
    given = opened.given()
    trained = np.append(earlier.trained, given["train"].ids[choices["train"].rows])
    part, rows = choices["test"]
    unseen = rows[~among(given[part].ids[rows], trained)]
    if not unseen.size:
        raise DataError(f"the run has trained on all of its test part, from {given[part].name}")
    count = len(rows) - len(unseen)
    notes = [f"{counted(count, 'test example')} left out, as trained on"] if count else []
    split = Split(choices | {"test": Choice(part, unseen)}, notes)
    data = data_of(opened, split, opened.fittings)._replace(left_out=count)
    return data, data.ledger(earlier)


def _named_as_then(run: Run, found: Found, all_classes: bool) -> list[Task]:
    """Format 1 kept the class names of the main output alone."""
    first = found.parts.get("train") or next(iter(found.parts.values()))
    main = run.tasks[main_task(run.tasks)]
    tasks = []
    for index, task in enumerate(run.tasks):
        labels = labels_of(first, index)
        if task.class_names or not task.classes:
            tasks.append(task)
        elif len(first.labels) == 1 and task.classes == main.classes:
            tasks.append(task.changed(class_names=main.class_names))
        elif all_classes or labels.array.dtype.kind in "SU":
            tasks.append(task.named([labels], (), ()))
        else:
            tasks.append(task.changed(class_names=tuple(map(str, range(task.classes)))))
    return tasks


def _is_a_visitor(run: Run, found: Found) -> bool:
    """A run that has come without its data is tried on a few examples, or on a test part."""
    size = sum(part.size for part in found.parts.values())
    is_new = "test" in found.parts or 2 * size < run.record.examples["train"]
    return is_new and not is_there(run.record.data)


def _has_other_classes(run: Run, found: Found) -> bool:
    labels = [labels_of(part, main_task(run.tasks)).array for part in found.parts.values()]
    known = [name.casefold() for name in run.record.class_names]
    are_names = all(each.dtype.kind == "U" for each in labels) and not "".join(known).isdecimal()
    return are_names and not any(np.isin(np.strings.lower(each), known).any() for each in labels)
