"""KerasTuner's Hyperband on a spec's search space. Prints its best accuracy against time, as JSON.

It draws only from the settings that fit the budgets, which it could not tell by itself. It trains
with a plain `fit` and Keras's default Adam, without augmentation.
Its clock starts when its libraries are loaded.
"""

import argparse
import json
import tempfile
import time

import keras
import keras_tuner
import numpy as np

import netspec
from netspec.training.model import build_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("spec")
parser.add_argument("--data", help="an .npz of 8-bit images, with all three parts")
parser.add_argument("--seconds", type=float, help="it stops with the first epoch that ends later")
parser.add_argument("--max-epochs", type=int, default=9)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

START = time.perf_counter()
stored = np.load(options.data)
train, validation, test = (
    (stored[f"x_{part}"] / np.float32(255), keras.utils.to_categorical(stored[f"y_{part}"]))
    for part in ("train", "val", "test")
)
candidates = netspec.candidates(options.spec).candidates
curve, best = [], {}
keras.utils.set_random_seed(options.seed)


def model_of(number):
    graph = netspec.load(options.spec, **candidates[number].settings)
    model = build_model(graph)
    loss = keras.losses.CategoricalCrossentropy(label_smoothing=graph.recipe.label_smoothing)
    model.compile("adam", loss, metrics=["accuracy"])
    model.candidate = number
    return model


class Watch(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        seconds = time.perf_counter() - START
        if not curve or logs["val_accuracy"] > curve[-1][1]:
            curve.append((round(seconds, 1), round(logs["val_accuracy"], 4)))
            best.update(candidate=self.model.candidate, weights=self.model.get_weights())
        if seconds > options.seconds:
            raise keras_tuner.errors.FatalError("the time is up")


with tempfile.TemporaryDirectory() as folder:
    tuner = keras_tuner.Hyperband(
        lambda hp: model_of(hp.Int("candidate", 0, len(candidates) - 1)),
        objective="val_accuracy",
        max_epochs=options.max_epochs,
        seed=options.seed,
        directory=folder,
    )
    try:
        tuner.search(
            *train, batch_size=128, validation_data=validation, callbacks=[Watch()], verbose=0
        )
        finished = True
    except keras_tuner.errors.FatalError:
        finished = False
seconds = time.perf_counter() - START
winner = model_of(best["candidate"])
winner.set_weights(best["weights"])
result = {
    "seconds": seconds,
    "finished": finished,
    "trials": len(tuner.oracle.trials),
    "curve": curve,
    "settings": candidates[best["candidate"]].settings,
    "test_accuracy": winner.evaluate(*test, batch_size=256, verbose=0)[1],
}
print(json.dumps(result))
