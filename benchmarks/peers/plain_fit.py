"""A spec's model and recipe under a plain `fit`, with the options of `netspec train`.

The data is an .npz with three parts, or a folder with train, val and test.
"""

import argparse
from math import ceil
from pathlib import Path
from typing import Any

import keras
import numpy as np
from clock import Clock
from keras import layers

import netspec
from netspec.ir.values import Choice
from netspec.tasks import tasks_of
from netspec.training.model import build_model
from netspec.training.step import make_optimizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("spec")
parser.add_argument("--data", type=Path)
parser.add_argument("--set", action="append", default=[])
for name in ("--batch", "--epochs", "--seed"):
    parser.add_argument(name, type=int, default=0)
parser.add_argument("--tuned", action="store_true", help="AdamW, warm-up, cosine, 32 steps a call")
options = parser.parse_args()

graph = netspec.load(options.spec, **dict(each.split("=") for each in options.set))
recipe, shape = graph.recipe, graph.inputs[0].shape
if options.tuned:
    tuned = {"optimizer": "adamw", "lr": 0.005, "weight_decay": 0.05, "warmup": 0.5}
    recipe = recipe.model_copy(update=tuned | {"schedule": Choice("cosine")})
(task,) = tasks_of(graph, recipe)
keras.utils.set_random_seed(options.seed)


def read(part: str) -> tuple[tuple[Any, ...], int]:
    """The arguments for `fit`, and how many examples they hold."""
    if options.data.is_dir():
        files = keras.utils.image_dataset_from_directory(
            options.data / part,
            label_mode="categorical",
            batch_size=options.batch,
            image_size=shape[:2],
            verbose=False,
        )
        return (files,), len(files.file_paths)
    stored = np.load(options.data)
    x, y = stored[f"x_{part}"], keras.utils.to_categorical(stored[f"y_{part}"], task.classes)
    return (x, y, options.batch), len(x)


AUGMENTATIONS = {
    "flip": lambda: layers.RandomFlip("horizontal"),
    "crop": lambda _: keras.Sequential(
        [layers.RandomCrop(*shape[:2]), layers.CenterCrop(*shape[:2])]
    ),
    "rotate": lambda degrees: layers.RandomRotation(degrees / 360, "constant"),
    "zoom": lambda share: layers.RandomZoom(share, fill_mode="constant"),
    "shift": lambda by: layers.RandomTranslation(
        by / shape[0], by / shape[1], "constant", "bilinear" if by % 1 else "nearest"
    ),
}

(train, count), (validation, _), (test, _) = map(read, ("train", "val", "test"))
steps = [AUGMENTATIONS[step.name](*step.args) for step in recipe.augment]
model = keras.Sequential([layers.Rescaling(1 / 255), *steps, build_model(graph)])
if task.gives == "distances":
    model.add(layers.Rescaling(-1 / task.temperature))
optimizer = make_optimizer(recipe)
if recipe.schedule.name == "cosine":  # a step schedule does not step in so few epochs
    each = ceil(count / options.batch)
    peak, warming = float(optimizer.learning_rate), round(recipe.warmup * each)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, options.epochs * each - warming, warmup_target=peak, warmup_steps=warming
    )
    optimizer = optimizer.from_config(optimizer.get_config() | {"learning_rate": schedule})
loss = keras.losses.CategoricalCrossentropy(task.gives != "probabilities", recipe.label_smoothing)
model.compile(optimizer, loss, metrics=["accuracy"], steps_per_execution=32 if options.tuned else 1)
clock = Clock()
model.fit(
    *train,
    epochs=options.epochs,
    verbose=0,
    callbacks=[keras.callbacks.LambdaCallback(clock.start, on_test_begin=clock.stop)],
    validation_data=validation[:2] if validation[1:] else validation[0],
)
clock.report(count, model.evaluate(*test, verbose=0)[1])
