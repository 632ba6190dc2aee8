"""Exporting a net with its weights."""

import os
from contextlib import ExitStack
from pathlib import Path

from netspec.api.devices import Location, running, unheard, watcher
from netspec.api.inference import scored_data
from netspec.api.overwriting import refuse_to_overwrite
from netspec.api.specs import Spec, analyze, load
from netspec.data.parts import Part
from netspec.data.sources import absolute, is_there
from netspec.diagnostics import DataError, ModelError, NetspecError
from netspec.files import is_stream, replacing
from netspec.importers.formats import is_model
from netspec.inference.export.checking import check
from netspec.inference.export.description import description
from netspec.inference.export.examples import batches, made_up, training_part
from netspec.inference.export.formats import format_of
from netspec.inference.export.measuring import Export, latency_ms, scores
from netspec.inference.export.source import Source
from netspec.inference.forward import has_random_weights
from netspec.inference.test_data import TestData
from netspec.ir.graph import Graph
from netspec.limits import own_recursion_limit
from netspec.runs.folder import Run
from netspec.runs.matching import match
from netspec.runs.weight_files import read_weights
from netspec.training.engines import Request, start_engine
from netspec.training.events import Event, Listener, Note

_RANDOM = "The weights are random and seeded, as those of `run`; --weights loads trained ones"


@own_recursion_limit()
def export(
    source: Spec,
    path: Location,
    /,
    *,
    weights: Location | None = None,
    int8: bool = False,
    data: Location | None = None,
    label_column: str | None = None,
    force: bool = False,
    progress: Listener = unheard,
    **settings: object,
) -> Export:
    """Write a run, or a spec with `weights`, in the format that the suffix of `path` names.

    The file is kept only once its runtime has answered as the Keras model does. `int8` calibrates
    on the run's training data, whose new place `data` may give. Other keywords are `load`'s.
    """
    file, notes = Path(path), []

    def listener(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.text)
        progress(event)

    form = format_of(file, int8)
    target = form.load()
    if is_stream(file):
        raise NetspecError(f"{file} is no regular file, so an export to it cannot be checked")
    net = _source(source, weights, settings, listener)
    beside = file if form.holds_description else file.with_name(f"{file.name}.json")
    paths = dict.fromkeys((beside, file))
    for each in paths:
        refuse_to_overwrite(each, net.graph, weights, data, force=True)
    place = None if data is None else absolute(os.fspath(data), Path())
    training = _training(net, place, label_column, listener) if int8 else None
    test = _test(net, place, label_column, listener)

    engine = start_engine(Request("cpu"))
    with running(engine, "while exporting", "close other programs"), ExitStack() as drafts:
        run = net.run
        calibration = [x for x, _ in batches(run, training, ())] if run and training else None
        written = {each: drafts.enter_context(replacing(each)) for each in paths}
        if not form.holds_description:
            about = description(net, form.channels_first, form.feeding[int8])
            written[beside].write_text(about + "\n", "utf-8")
        target.write(net, written[file], calibration)
        for each, draft in written.items():
            if each.exists():
                refuse_to_overwrite(each, new=draft.read_bytes(), force=force)

        runner = target.runner(net, written[file])
        batch = next(batches(run, test.part, ()))[0] if run and test else made_up(net)
        difference = check(net, form, runner, batch, is_float=not int8)
        own, of_source = scores([runner, net], run, test) if run and test else (None, None)
        return Export(
            path=file,
            runtime=form.runtime,
            dtype="int8" if int8 else "float32",
            bytes=written[file].stat().st_size,
            max_difference=difference,
            latency_ms=latency_ms(runner, batch),
            score=own,
            source_score=of_source,
            test_examples=len(test.part) if test else 0,
            calibration_examples=len(training or ()),
            description=beside,
            notes=tuple(notes),
        )


def _source(
    given: Spec, weights: Location | None, settings: dict[str, object], progress: Listener
) -> Source:
    if isinstance(given, str | os.PathLike) and os.path.isdir(given):
        run = Run(given)
        if weights is not None or settings:
            message = f"{run.folder} is a run, which has its own weights and settings"
            raise ModelError(message, help=f"export a spec with --weights {run.folder}")
        return Source(run.graph, match(read_weights(run), run.graph).weights, run.origin, run)
    if not isinstance(given, Graph) and is_model(given):
        raise ModelError(
            f"{given} is a model, but `export` takes a run folder or a spec",
            help=f"convert it with `netspec import {given} -o net.net --weights net.weights.h5`",
        )
    analysis = analyze(load(given, **settings))
    analysis.require_passed()
    graph = analysis.graph
    if weights is None:
        if has_random_weights(graph):
            progress(Note(_RANDOM))
        return Source(graph)
    file = read_weights(weights)
    loaded = match(file, graph)
    progress(Note(str(loaded)))
    source = Source(graph, loaded.weights, file.origin, file.run)
    if file.run and _ends(source) != _ends(Source(file.run.graph, {}, file.origin)):
        progress(
            Note(f"The inputs or outputs are not those of {file.run.folder}, so it has no data")
        )
        source.run = None
    return source


def _ends(source: Source) -> list[object]:
    inputs = [(each.shape, each.scaling) for each in source.fittings]
    return [*inputs, *((task.shape, task.gives) for task in source.tasks)]


def _run_of(source: Source, option: str) -> Run:
    if not source.run:
        raise DataError(
            f"{option} needs the data of a run, and this export has no run",
            help="export the folder that `netspec train` wrote, or give it as --weights",
        )
    return source.run


def _training(source: Source, data: str | None, column: str | None, progress: Listener) -> Part:
    run = _run_of(source, "--int8")
    if data is None and not is_there(run.record.data):
        message = f"--int8 calibrates on the run's data, which is no longer at {run.record.data}"
        raise DataError(message, help="give its new place with --data")
    column = column or run.record.options.label_column
    return training_part(run, data or run.record.data, column, watcher(progress))


def _test(
    source: Source, data: str | None, column: str | None, progress: Listener
) -> TestData | None:
    """Data that was asked for must be there; the run's own need not."""
    if data is not None or column is not None:
        option = "--label-column" if data is None else "--data"
        return scored_data(_run_of(source, option), data, column, progress)
    try:
        return scored_data(source.run, None, column, progress) if source.run else None
    except DataError as error:
        progress(Note(f"No accuracy is measured: {error.diagnostics[0].message}"))
        return None
