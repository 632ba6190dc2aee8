"""Keras's table of a net: `lenet` or `resnet`."""

import sys

import keras
from keras import layers

if sys.argv[1] == "resnet":
    model = keras.applications.ResNet50(weights=None)
else:
    model = keras.Sequential(
        [
            keras.Input((32, 32, 1)),
            layers.Conv2D(6, 5, activation="tanh"),
            layers.AveragePooling2D(2),
            layers.Conv2D(16, 5, activation="tanh"),
            layers.AveragePooling2D(2),
            layers.Conv2D(120, 5, activation="tanh"),
            layers.Flatten(),
            layers.Dense(84, activation="tanh"),
            layers.Dense(10),
        ]
    )
model.summary()
