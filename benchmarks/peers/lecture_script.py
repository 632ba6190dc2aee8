"""The lecture's LeNet under a plain `fit`."""

import argparse
from pathlib import Path

import keras
import numpy as np
from clock import Clock
from keras import layers

from netspec.data.readers.archives import read_pickle

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="mnist.pkl.gz")
parser.add_argument("--epochs", type=int)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--until", type=float, help="a test accuracy at which it stops sooner")
options = parser.parse_args()

train, validation, test = (
    (part.inputs[0].reshape(-1, 28, 28, 1), keras.utils.to_categorical(part.labels[0]))
    for part in read_pickle(options.data).parts.values()
)
keras.utils.set_random_seed(options.seed)
model = keras.Sequential(
    [
        keras.Input((28, 28, 1)),
        layers.Conv2D(32, 5, activation="relu", kernel_initializer="uniform"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 5, activation="relu", kernel_initializer="uniform"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(100, activation="relu"),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile("sgd", "categorical_crossentropy", metrics=["accuracy"])
clock = Clock()
timing = keras.callbacks.LambdaCallback(on_epoch_begin=clock.start, on_test_begin=clock.stop)
for _ in range(options.epochs):
    # The lecture's Keras shuffled every epoch. Keras 3.16 on TensorFlow repeats the first order.
    order = np.random.permutation(len(train[0]))
    x, y = (each[order] for each in train)
    model.fit(x, y, 20, verbose=0, callbacks=[timing], validation_data=validation)
    if options.until and model.evaluate(*test, 500, verbose=0)[1] >= options.until:
        break
clock.report(len(train[0]), model.evaluate(*test, verbose=0)[1])
