"""Turns examples as they are stored into the tensors of a batch, augmented for training."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import keras
from keras import layers, ops

from netspec.analysis import Analysis
from netspec.data.preprocessing import Preprocessing
from netspec.ir.recipe import MIXINGS
from netspec.ir.shapes import Shape
from netspec.ir.values import Choice
from netspec.tasks import Task
from netspec.training.engines.base import Batch, Tensor
from netspec.training.mixing import Mixing, mixed_input, mixed_labels

# Nearest-neighbour shifts round, so the last whole pixel needs this much more to get its share.
_ROUNDING = 0.499
# Keras's colour layers clip to a range. Float data has none, so it gets this one.
_UNBOUNDED = 2.0**40


class Preparation:
    """Scales, crops and augments. With no `steps`, a crop is central and nothing is random."""

    def __init__(
        self,
        analysis: Analysis,
        tasks: tuple[Task, ...],
        preprocessing: Preprocessing,
        steps: tuple[Choice, ...] = (),
    ) -> None:
        self._scalings = [fitting.scaling for fitting in preprocessing.inputs]
        graph = analysis.graph
        self._shapes = [node.shape for node in graph.inputs]
        self._tasks = tasks
        self._steps = tuple(step for step in steps if step.name not in MIXINGS)
        self.mixing = Mixing(steps)
        self._strides = [analysis.by_name[output.node].total_stride for output in graph.outputs]
        self._chains: dict[str, _Chain] = {}

    def fit(self, inputs: Sequence[Any], labels: Sequence[Any]) -> None:
        """Make the layers for examples like these. That cannot happen in compiled code."""
        images = [index for index, shape in enumerate(self._shapes) if len(shape) == 3]
        if not (self._steps and images):
            return
        for index in images:
            size, bounded = inputs[index].shape[1:3], inputs[index].dtype == "uint8"
            moves = _Moves(size, self._shapes[index][:2], size)
            self._chains[f"input{index}"] = _Chain(self._steps, moves, bounded)
        given, wanted = inputs[images[0]].shape[1:3], self._shapes[images[0]][:2]
        for index, task in enumerate(self._tasks):
            if len(task.positions) == 2:
                covered = self._covered(index, labels[index].shape[1:3], wanted)
                moves = _Moves(given, wanted, covered, is_labels=True)
                self._chains[f"labels{index}"] = _Chain(self._steps, moves, bounded=None)

    def _covered(self, output: int, cells: Shape, sizes: Shape) -> list[float]:
        """What so many of an output's cells span, in those of an input of these sizes."""
        positions = self._tasks[output].positions
        strides = self._strides[output] or [a / b for a, b in zip(sizes, positions, strict=False)]
        return [count * stride for count, stride in zip(cells, strides, strict=False)]

    def __call__(
        self,
        inputs: Iterable[Tensor],
        labels: Iterable[Tensor],
        seed: Tensor = None,
        draws: Batch = {},  # noqa: B006
    ) -> Batch:
        """`draws` are those of `mixing`."""
        batch = {}
        for index, each in enumerate(inputs):
            each = _scaled(each)
            if chain := self._chains.get(f"input{index}"):
                each = chain(each, seed)
            each = mixed_input(_central(each, self._shapes[index][:-1]), draws)
            for_net = self._scalings[index].for_net
            batch[f"input{index}"] = for_net(each, ops.flip, ops.convert_to_tensor)
        for index, each in enumerate(labels):
            task, own = self._tasks[index], {}
            size = each.shape[: 1 + len(task.positions)]
            each = ops.reshape(ops.cast(each, "float32"), (*size, -1))
            if chain := self._chains.get(f"labels{index}"):
                # A channel of ones moves with the labels, and is 0 where none has come.
                moved = chain(ops.concatenate([each, ops.ones_like(each[..., :1])], axis=-1), seed)
                each = moved[..., :-1]
                if task.classes:  # below 0 is no label
                    each = ops.where(moved[..., -1:] > 0, each, -1.0)
                own["known"] = _central(moved[..., -1], task.positions)
            own["labels"] = task.label_tensor(_central(each, task.positions))
            sizes = max(self._shapes, key=len)[:-1]
            covered = self._covered(index, task.positions, sizes)
            own = mixed_labels(own, draws, sizes, task.positions, covered)
            batch |= {f"{key}{index}": tensor for key, tensor in own.items()}
        return batch


def _scaled(tensor: Tensor) -> Tensor:
    is_bytes = keras.backend.standardize_dtype(tensor.dtype) == "uint8"
    return ops.cast(tensor, "float32") / 255 if is_bytes else ops.cast(tensor, "float32")


def _central(tensor: Tensor, size: Shape) -> Tensor:
    spare = [has - wanted for has, wanted in zip(tensor.shape[1:], size, strict=False)]
    if not any(spare):
        return tensor
    window = [slice(s // 2, s // 2 + wanted) for s, wanted in zip(spare, size, strict=True)]
    return tensor[(slice(None), *window)]


class _Moves:
    """Makes the layers that move pixels, or the labels that lie over them."""

    def __init__(
        self, given: Shape, wanted: Shape, covered: Sequence[float], is_labels: bool = False
    ) -> None:
        self._spare = [has - needs for has, needs in zip(given, wanted, strict=True)]
        self._covered = covered
        """The height and width of the moved tensor, in the image's pixels."""
        self._interpolation = "nearest" if is_labels else "bilinear"

    def layer(self, step: Choice) -> Any:
        if step.name == "flip":
            return layers.RandomFlip("horizontal", dtype="float32")
        amount = step.args[0]
        filling = {"fill_mode": "constant", "interpolation": self._interpolation}
        if step.name == "rotate":
            return layers.RandomRotation(min(1, amount / 360), **filling, dtype="float32")
        if step.name == "zoom":
            return layers.RandomZoom(amount, **filling, dtype="float32")
        # Keras's RandomCrop takes one window for a whole batch, so a crop is a shift as well.
        crops = [(spare // 2 - spare, spare // 2) for spare in self._spare]
        ranges = crops if step.name == "crop" else [(-amount, amount)] * 2
        extra = 0.0
        if amount == int(amount):
            extra, filling["interpolation"] = _ROUNDING, "nearest"
        factors = [
            (max(-1, (low - extra) / size), min(1, (high + extra) / size))
            for (low, high), size in zip(ranges, self._covered, strict=True)
        ]
        return layers.RandomTranslation(*factors, **filling, dtype="float32")


class _Chain:
    """Keras's layers for the steps. Chains of the same steps draw alike from the same seed."""

    def __init__(self, steps: tuple[Choice, ...], moves: _Moves, bounded: bool | None) -> None:
        self._generator = keras.random.SeedGenerator(0)
        self._layers = list(self._make(steps, moves, bounded))

    @staticmethod
    def _make(
        steps: tuple[Choice, ...], moves: _Moves, bounded: bool | None
    ) -> Iterator[tuple[int, Any]]:
        low, high = (0.0, 1.0) if bounded else (-_UNBOUNDED, _UNBOUNDED)
        for place, step in enumerate(steps):
            if step.name not in ("brightness", "contrast"):
                yield place, moves.layer(step)
            elif bounded is not None and step.name == "contrast":
                yield place, layers.RandomContrast(step.args[0], (low, high), dtype="float32")
            elif bounded is not None:
                factor = step.args[0] / (high - low)
                yield place, layers.RandomBrightness(factor, (low, high), dtype="float32")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        state = self._generator.state
        for place, layer in self._layers:
            start = ops.cast(ops.stack([seed, ops.ones_like(seed) * 100 * place]), state.dtype)
            with keras.StatelessScope([(state, start)]):
                drawn = layer.get_random_transformation(images, seed=self._generator)
            images = ops.reshape(layer.transform_images(images, drawn), images.shape)
        return images
