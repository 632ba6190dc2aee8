"""All that can be checked and settled before a framework is loaded."""

from collections.abc import Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from netspec.analysis import Analysis
from netspec.codegen import generate
from netspec.data.file_cache import Watcher
from netspec.data.ledger import Ledger
from netspec.data.readers.arrays import Arrays
from netspec.data.sources import absolute, read_source
from netspec.data.splitting import split
from netspec.diagnostics import DataError, TrainingError
from netspec.ir.graph import Graph
from netspec.ir.layers import BatchNorm
from netspec.ir.recipe import MIXINGS, Recipe
from netspec.runs.folder import CHECKPOINT, RUNS, Options, Run, is_run
from netspec.runs.matching import Loaded, labelled_nodes, match
from netspec.runs.weight_files import read_weights
from netspec.tasks import Task, main_task, tasks_of
from netspec.tasks.labels import OtherClassesError
from netspec.training.defaults import settled
from netspec.training.lineage import (
    Past,
    inherited_by,
    past_of_weights,
    resumed_data,
    unsuited_heads,
)
from netspec.training.loading import Data, Inherited, load_data
from netspec.training.new_head import head_of, misfitting_heads, with_classes
from netspec.training.opening import wanted_by
from netspec.training.reusing import needs_of

_BODY_RATE = 0.1


class Plan(NamedTuple):
    analysis: Analysis
    options: Options
    recipe: Recipe
    source: str
    """The name of the data set, or its absolute path."""
    data: Data
    ledger: Ledger
    """All that the model will have met."""
    loaded: Loaded | None
    """The weights to start from."""
    resumed: Run | None
    body: tuple[str, ...] = ()
    """In fine-tuning under a new head: the layers that train more slowly."""

    @property
    def body_rate(self) -> float:
        return (self.recipe.body_rate or _BODY_RATE) if self.body else 1

    @property
    def graph(self) -> Graph:
        return self.analysis.graph

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.data.tasks

    @property
    def batch(self) -> int:
        return min(self.recipe.batch, len(self.data.train))


def plan_run(
    graph: Graph,
    options: Options,
    resumed: Run | None,
    watch: Watcher | None = None,
    arrays: Arrays | None = None,
    others: Sequence[Plan] = (),
) -> Plan:
    """`arrays` take the place of the data that the options or the recipe name.

    `others` are for new runs with the same options but `epochs`. One's data is taken if it suits.
    """
    if not graph.sources:
        raise TrainingError(
            f"`{graph.name}` is a model file's net, and a run needs a spec",
            help="`netspec import MODEL -o net.net --weights net.weights.h5` writes one to train",
        )
    if resumed:
        graph, options = resumed.graph, resumed_options(resumed, options)
    analysis = Analysis(graph)
    analysis.require_passed()
    recipe = resumed.recipe if resumed else _recipe(graph, options)
    recipe = recipe.model_copy(update={"data": options.data or recipe.data})
    tasks = resumed.tasks if resumed else tasks_of(graph, recipe)
    if options.fresh and not options.weights:
        raise TrainingError("--fresh names layers that --weights leaves out, but there is no file")
    labelled_nodes(graph, options.freeze or ())
    has_begun = resumed and (resumed.folder / CHECKPOINT).exists()
    file = read_weights(options.weights) if options.weights and not has_begun else None
    if file and not resumed and (heads := misfitting_heads(file, graph, options.fresh or ())):
        options = _with_fresh(options, heads)
    loaded = match(file, graph, options.fresh or ()) if file else None
    if recipe.data is None:
        help = "pass --data, or write train(data=...) in the net"
        raise TrainingError(f"no data is named to train `{graph.name}` on", help=help)
    for other in others:
        if needs_of(other.analysis, other.recipe) == needs_of(analysis, recipe):
            return _settled(other._replace(analysis=analysis, options=options, recipe=recipe))
    base = Path(graph.sources[0].path).parent if not options.data else Path()
    source = absolute(recipe.data, base)
    wanted = wanted_by(graph, tasks, options)
    if trained := resumed.preprocessing if resumed else file and file.origin.preprocessing:
        wanted, was = wanted.named_as(trained.inputs[0]), trained.inputs[0].shape
        if was[-1] != wanted.shape[-1] and prod(was) != prod(wanted.shape):
            wanted = wanted._replace(columns=(), row_order=None)
    found = read_source(recipe.data if arrays is None else arrays, wanted, base)
    # Data without a header passes the earlier names on.
    found = found._replace(
        columns=found.columns or wanted.columns,
        label_columns=found.label_columns or wanted.label_columns,
        group_column=found.group_column or wanted.group_column,
    )
    if resumed:
        data, ledger = resumed_data(resumed, found, watch)
        body = resumed.record.body
    else:
        past, inherited = Past(Ledger(), ()), Inherited()
        if file and loaded:
            past = past_of_weights(file, found, source, watch)
            inherited = inherited_by(graph, tasks, file, loaded, past)
        splitter = partial(split, recipe=recipe, earlier=past.ledger)
        try:
            data = load_data(found, graph, tasks, recipe, splitter, inherited, watch)
        except OtherClassesError as error:
            if not loaded:
                raise
            return plan_run(*_with_new_head(graph, options, error), None, watch, arrays)
        if loaded and (heads := unsuited_heads(graph, data.tasks, past.tasks, loaded.weights)):
            return plan_run(graph, _with_fresh(options, heads), None, watch, arrays)
        data, ledger = data._replace(notes=past.notes + data.notes), data.ledger(past.ledger)
        body = _body(graph, loaded, recipe)
    return _settled(Plan(analysis, options, recipe, source, data, ledger, loaded, resumed, body))


def _settled(plan: Plan) -> Plan:
    if plan.recipe.patience and not plan.data.validation:
        help = "leave it out, or raise `validation`"
        raise TrainingError("`patience` watches the validation part, which is empty", help=help)
    main = plan.tasks[main_task(plan.tasks)]
    gives_masks = bool(main.classes) and len(main.positions) > 1
    is_loaded = bool(plan.loaded and plan.loaded.weights and not plan.body)
    plan = plan._replace(recipe=settled(plan.recipe, len(plan.data.train), gives_masks, is_loaded))
    _check_batch_norms(plan)
    return plan


def _check_batch_norms(plan: Plan) -> None:
    """A last batch is filled up, so only the size of all batches counts."""
    held = labelled_nodes(plan.graph, plan.options.freeze or ())
    for node in plan.graph.nodes:
        learns = not node.layer.is_frozen and (node.shares or node.name) not in held
        if isinstance(node.layer, BatchNorm) and learns and plan.batch * prod(node.shape[:-1]) < 2:
            raise TrainingError(
                f"in batches of 1, `{node.name}` normalises a single value, which gives 0",
                node.span,
                help="train in larger batches; or freeze it, or use layernorm",
            )


def _body(graph: Graph, loaded: Loaded | None, recipe: Recipe) -> tuple[str, ...]:
    heads = {head_of(graph, output.node) for output in graph.outputs}
    if not loaded or not (recipe.body_rate or heads & {*loaded.fresh}):
        return ()
    return tuple(name for name in loaded.weights if name not in heads)


def _with_new_head(
    graph: Graph, options: Options, error: OtherClassesError
) -> tuple[Graph, Options]:
    """Raises the error where the data may just call some of the same classes otherwise."""
    output = next(each for each in graph.outputs if each.name == error.output)
    head, width = head_of(graph, output.node), graph.by_name[output.node].shape[-1]
    fresh, is_same_size = options.fresh or (), error.classes == max(2, width)
    if is_same_size and not error.are_all_new:
        help = f"use the names that the weights know; or start a new head with --fresh {head}"
        raise DataError(error.diagnostics[0].message, help=help) from None
    resized = graph if is_same_size else with_classes(graph, output.name, error.classes)
    if (
        resized is None
        or min(width, error.classes) < 2 - is_same_size
        or (is_same_size and head in fresh)
    ):
        raise error
    return resized, _with_fresh(options, [head])


def _with_fresh(options: Options, layers: Sequence[str]) -> Options:
    return options.model_copy(
        update={"fresh": (*dict.fromkeys([*(options.fresh or ()), *layers]),)}
    )


def run_to_resume(graph: Graph, out: Path | None) -> Run:
    """The run in `out`, or else the latest unfinished one of this net."""
    if out is None:
        runs = [Run(path) for path in RUNS.glob(f"{graph.name.lower()}-*") if is_run(path)]
        unfinished = [run for run in runs if not run.finished and _is_run_of(run, graph)]
        if not unfinished:
            message = f"{RUNS}/ holds no unfinished run of this `{graph.name}`"
            raise TrainingError(message, help="name the run's folder with --out")
        return max(unfinished, key=lambda run: run.folder.stat().st_mtime)
    run = Run(out)
    if not _is_run_of(run, graph):
        settings = "".join(f" --set {name}={text}" for name, text in run.record.settings.items())
        spec = out / next(iter(run.record.sources.values()))
        message = f"the run in {out} began with another net or recipe"
        raise TrainingError(message, help=f"its own spec is {spec}{settings}")
    return run


def _is_run_of(run: Run, graph: Graph) -> bool:
    def text(net: Graph) -> list[str]:
        return [source.text for source in net.sources]

    def meaning(net: Graph) -> object:
        inputs = [node.layer for node in net.inputs]
        return generate(net), inputs, net.recipe, [output.objective for output in net.outputs]

    # Without any --set, the run's own settings hold.
    unchanged = not graph.settings and text(graph) == text(run.graph)
    main = run.tasks[main_task(run.tasks)]
    has_output = run.record.options.weights and any(
        each.name == main.name for each in graph.outputs
    )
    with_head = has_output and with_classes(graph, main.name, main.shape[-1])
    return unchanged or any(meaning(net) == meaning(run.graph) for net in (graph, with_head) if net)


def resumed_options(run: Run, given: Options) -> Options:
    began = run.record.options.model_dump() | {"precision": run.record.precision}
    for name, value in given.model_dump(exclude={"data"}, exclude_none=True).items():
        was = run.record.recipe.get(name) if began[name] is None else began[name]
        if value != was and not (name == "fresh" and {*value} <= {*(was or ())}):
            raise TrainingError(
                f"the run in {run.folder} began with {name}={was}, and cannot go on with {value}",
                help=f"leave the option out; or start a new run with --weights {run.folder}"
                " once this one has finished",
            )
    return Options(**began | {"data": given.data or run.record.data})


def _recipe(graph: Graph, options: Options) -> Recipe:
    try:
        recipe = options.applied_to(graph.recipe)
    except ValidationError as error:
        first = error.errors()[0]
        raise TrainingError(f"`{first['loc'][0]}` {first['ctx']['error']}") from None
    if recipe.momentum is not None and recipe.optimizer not in ("muon", "sgd", "rmsprop"):
        raise TrainingError(f"`momentum` is for muon, sgd and rmsprop, not for {recipe.optimizer}")
    if recipe.nesterov and not (recipe.optimizer == "sgd" and recipe.momentum):
        raise TrainingError("`nesterov` needs optimizer=sgd and a `momentum`")
    for name in (step.name for step in recipe.augment):
        if name not in MIXINGS and all(len(node.shape) != 3 for node in graph.inputs):
            images = "images of height x width x channels"
            message = f"`{name}` in `augment` works on {images}; `{graph.name}` has none"
            raise TrainingError(message, graph.inputs[0].span)
        if name == "erase" and all(len(node.shape) < 2 for node in graph.inputs):
            message = f"`erase` needs positions, and the input of `{graph.name}` has only channels"
            raise TrainingError(message, graph.inputs[0].span)
    return recipe
