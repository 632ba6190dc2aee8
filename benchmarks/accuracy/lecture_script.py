"""The lecture's LeNet under a plain `fit`, to set beside `netspec train lenet_keras`.

python benchmarks/accuracy/lecture_script.py mnist.pkl.gz [EPOCHS]
"""

import sys
from pathlib import Path
from time import perf_counter

import keras
from keras import layers

from netspec.training.data.archives import read_pickle

parts = read_pickle(Path(sys.argv[1])).parts
train, validation, test = (
    (part.inputs[0].reshape(-1, 28, 28, 1), keras.utils.to_categorical(part.labels[0]))
    for part in map(parts.get, ("train", "validation", "test"))
)
keras.utils.set_random_seed(0)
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
starts, seconds = [], []
clock = keras.callbacks.LambdaCallback(
    on_epoch_begin=lambda *_: starts.append(perf_counter()),
    on_test_begin=lambda _: seconds.append(perf_counter() - starts[-1]),
)
epochs = int(sys.argv[2]) if sys.argv[2:] else 20
model.fit(*train, 20, epochs, verbose=2, callbacks=[clock], validation_data=validation)
timed = seconds[1:] or seconds
print(f"{len(train[0]) * len(timed) / sum(timed):,.0f} images/s")
print(f"test error {1 - model.evaluate(*test, verbose=0)[1]:.2%}")
