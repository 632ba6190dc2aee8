"""Keras's table of a net: `lenet`, `resnet` or `vit`."""

import sys

import keras
from keras import layers, ops


class Tokens(layers.Layer):
    """Puts the class token before the patches, and adds the positions."""

    def build(self, shape):
        self.token = self.add_weight((1, shape[2]))
        self.positions = self.add_weight((1 + shape[1], shape[2]))

    def call(self, x):
        return ops.concatenate([ops.zeros_like(x[:, :1]) + self.token, x], 1) + self.positions


def vit(width=768, heads=12):
    """ViT-B/16."""
    image = keras.Input((224, 224, 3))
    x = Tokens()(layers.Reshape((-1, width))(layers.Conv2D(width, 16, 16)(image)))
    for _ in range(12):
        y = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(heads, width // heads)(y, y)
        y = layers.Dense(4 * width, "gelu")(layers.LayerNormalization()(x))
        x += layers.Dense(width)(y)
    return keras.Model(image, layers.Dense(1000, "softmax")(layers.LayerNormalization()(x)[:, 0]))


if sys.argv[1] == "resnet":
    model = keras.applications.ResNet50(weights=None)
elif sys.argv[1] == "vit":
    model = vit()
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
