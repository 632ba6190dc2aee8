"""What every task answers. Only the methods that take tensors load Keras."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from netspec.data.examples import Array
from netspec.diagnostics import DataError
from netspec.ir import meaning
from netspec.ir.graph import Graph
from netspec.ir.recipe import Recipe
from netspec.ir.shapes import Shape, shape_text
from netspec.tasks.scores import Kind, Prediction, Stored

Tensor = Any


class Labels(NamedTuple):
    """One output's labels in one part, as the data holds them."""

    where: str
    array: Any
    """An array; or a `MaskColumn`, for a class at each position."""


class Details(Protocol):
    def add(self, scores: Tensor, labels: Array) -> None:
        """One batch."""

    def fields(self) -> dict[str, object]:
        """Those of a `Score`."""


class Task(Stored):
    """One output as a thing to learn. A run stores it, with all that the data has settled."""

    kind: ClassVar[Kind]
    has_accuracy: ClassVar[bool] = True

    name: str
    shape: Shape
    positions: Shape = ()
    """The spatial sizes if there is a label for each position."""
    gives: meaning.Kind = "logits"
    """What the output's values mean."""
    loss: str = "cross_entropy"
    """`cross_entropy`, `dice`, `mse`, `mae`, or `rbf` for the criterion of LeCun et al., 1998."""
    temperature: float = 1
    weight: float = 1
    class_names: tuple[str, ...] = ()
    """For a regression, those of its values, if the data has any."""

    @property
    def classes(self) -> int:
        return 0

    @property
    def makes_masks(self) -> bool:
        """Whether it gives a class for each pixel of a picture."""
        return bool(self.classes) and len(self.positions) == 2

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def stored(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.model_dump(mode="json")}

    def as_saved(self) -> Self:
        """As it holds for the saved model, and not for the one that is being trained."""
        return self

    def named(self, parts: Sequence[Labels], given: Sequence[str], trained: Sequence[str]) -> Self:
        """With its classes named, from the labels of all parts, the training part first.

        `given` is what the source calls its numbers; `trained` is what loaded weights call them.
        """
        return self

    def weighted(self, counts: Array, recipe: Recipe) -> Self:
        """With the loss suited to how often each class holds in the training examples."""
        return self

    def check(self, labels: Labels) -> None:
        """Raises DataError if encoded labels are unlike those of training."""

    def calibrated(self, labels: Labels, graph: Graph, largest_input: float) -> Self:
        """With all else that the labels of the training examples decide."""
        return self

    def follows(self, trained: "Task") -> bool:
        """Whether a head that has learned that task is a start for this one, once calibrated."""
        return bool(self.classes) == bool(trained.classes)

    def encode(self, labels: Labels) -> Array:
        """The labels as training takes them. Raises DataError."""
        raise NotImplementedError

    def label_tensor(self, labels: Tensor) -> Tensor:
        """From float32 of shape (examples, *positions, values)."""
        return labels

    def scores(self, output: Tensor) -> Tensor:
        """float32 of shape (examples, *positions, values): logits, or the values themselves."""
        from keras import ops

        return ops.reshape(ops.cast(output, "float32"), (-1, *self.positions, self.shape[-1]))

    def losses(self, scores: Tensor, labels: Tensor, smoothing: float = 0) -> Tensor:
        """One for each example and position."""
        raise NotImplementedError

    def known(self, labels: Tensor) -> Tensor | None:
        """1 at each position that has a label, if the labels themselves can say."""
        return None

    def objective(self, scores: Tensor, labels: Tensor, losses: Tensor) -> Tensor:
        """What training makes small: the losses, unless units or rare classes call for more."""
        return losses

    def hits(self, scores: Tensor, labels: Tensor) -> Tensor:
        """For each example and position: the share of its decisions that are right."""
        raise NotImplementedError

    def figures(self, scores: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """The fields of a `Score` that are means."""
        return {"loss": self.losses(scores, labels), "accuracy": self.hits(scores, labels)}

    def sheet(self) -> Details:
        """What gathers the other fields."""
        raise NotImplementedError

    def predictions(self, scores: Tensor, top: int) -> list[Prediction]:
        """They do not yet say which example each is for."""
        raise NotImplementedError

    def mismatch(self, labels: Labels, wanted: str) -> DataError:
        shape = labels.array.shape[1:]
        found = f"labels of {shape_text(shape)}" if shape else "one label an example"
        return DataError(
            f"{labels.where} has {found}, but the output `{self.name}` ({shape_text(self.shape)})"
            f" needs {wanted}"
        )

    def one_for_each_value(self, labels: Labels) -> Array:
        """The sizes of position labels are checked later, beside those of their images."""
        array: Array = labels.array
        if not self.positions and array[0].size == self.shape[-1]:
            return array.reshape(-1, *self.shape)
        values = array[..., None] if array.ndim == len(self.shape) else array
        if self.positions and values.shape[len(self.shape) :] == self.shape[-1:]:
            return values
        raise self.mismatch(labels, "a label for each of its values")


def main_task(tasks: Sequence[Task]) -> int:
    """Which task a run's accuracy speaks of: the first of those with the greatest weight."""
    return max(range(len(tasks)), key=lambda index: tasks[index].weight)


def distances(loss: str, errors: Tensor) -> Tensor:
    """`mse` or `mae`, over the last axis."""
    from keras import ops

    return ops.mean(ops.square(errors) if loss == "mse" else ops.abs(errors), axis=-1)
