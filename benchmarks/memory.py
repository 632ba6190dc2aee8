"""The memory that `analyze --batch` predicts, beside the peak of TensorFlow's CPU allocator.

Run it with `python -m benchmarks.memory`. Each net runs as a traced graph in float32.
"""

import gc
import os

# Only this allocator keeps statistics on a CPU. It is chosen when TensorFlow is imported.
os.environ.update(TF_CPU_ALLOCATOR_USE_BFC="true", KERAS_BACKEND="tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import tensorflow as tf

import netspec
from netspec.analysis.memory import memory
from netspec.training.model import build_model

DEVICE = "CPU:0"
CASES = (
    ("lenet_keras", {}, 256),
    ("typical_cnn", {}, 256),
    ("alexnet_keras", {}, 16),
    ("resnet_cifar", {}, 64),
    ("resnet", {"depth": 18}, 8),
    ("mobilenet", {}, 8),
)


def peak_of(step, images, baseline):
    """The most bytes in use during a step, after a first one has made all lasting state."""
    step(images)
    tf.config.experimental.reset_memory_stats(DEVICE)
    step(images)
    return tf.config.experimental.get_memory_info(DEVICE)["peak"] - baseline


def measure(graph, batch):
    """The peaks of inference and of a training step with the recipe's optimizer."""
    keras.backend.clear_session()
    gc.collect()
    baseline = tf.config.experimental.get_memory_info(DEVICE)["current"]
    model = build_model(graph)
    images = tf.random.uniform((batch, *graph.inputs[0].shape))
    settings = {"momentum": graph.recipe.momentum} if graph.recipe.momentum else {}
    optimizer = keras.optimizers.get({"class_name": graph.recipe.optimizer, "config": settings})

    @tf.function
    def train(images):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(images, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    return peak_of(tf.function(model), images, baseline), peak_of(train, images, baseline)


def main():
    tf.get_logger().setLevel("ERROR")
    print("| Net | Batch | Inference, MiB | Measured | Ratio | Training, MiB | Measured | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for spec, settings, batch in CASES:
        analysis = netspec.analyze(spec, **settings)
        needs = memory(analysis, batch)
        with tf.device(DEVICE):
            peaks = measure(analysis.graph, batch)
        cells = [
            f"{predicted / 2**20:,.1f} | {peak / 2**20:,.1f} | {peak / predicted:.2f}"
            for predicted, peak in zip((needs.inference, needs.training.total), peaks, strict=True)
        ]
        name = " ".join([spec, *(f"{key}={value}" for key, value in settings.items())])
        print(f"| {name} | {batch} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
