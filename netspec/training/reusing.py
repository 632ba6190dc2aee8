"""When data that was prepared for one net serves another as it is."""

from netspec.analysis import Analysis
from netspec.data.preprocessing import Fitting, expected_by
from netspec.ir.recipe import Recipe
from netspec.ir.walks import back_through
from netspec.tasks import tasks_of


def needs_of(analysis: Analysis, recipe: Recipe) -> list[object]:
    """All that reading, splitting, scaling and labelling ask of a net that starts afresh."""
    graph = analysis.graph
    needs: list[object] = [recipe.data, recipe.seed, recipe.validation, recipe.class_weight]
    needs += [(Fitting.of(node, recipe), expected_by(graph, node)) for node in graph.inputs]
    for task, output in zip(tasks_of(graph, recipe), graph.outputs, strict=True):
        needs.append(task)
        if task.positions:
            needs.append(analysis.by_name[output.node].total_stride)
        if not task.classes:  # the targets' units go into the last layer with weights
            head = back_through(graph, output.node, lambda node: not _learns(analysis, node.name))
            needs += [(node.name, node.layer, node.shape) for node in head]
    return needs


def _learns(analysis: Analysis, name: str) -> bool:
    return bool(analysis.by_name[name].cost.params)
