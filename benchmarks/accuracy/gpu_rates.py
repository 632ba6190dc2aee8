"""Images a second of `netspec.train` and of a plain `fit` of the same model, on noise.

python benchmarks/accuracy/gpu_rates.py lenet5 lenet_keras alexnet resnet
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import sets

import netspec
from netspec.training.backend import load_keras

EPOCHS = 3


def plain_rate(graph, data):
    """With no augmentation, and like netspec's rate without the first epoch."""
    keras = load_keras()
    from netspec.training.learner import make_optimizer
    from netspec.training.model import build_model

    stored, (height, width, _) = np.load(data), graph.inputs[0].shape
    x, y = stored["x_train"][:, :height, :width] / np.float32(255), stored["y_train"]
    model, ends = build_model(graph), []
    model.compile(make_optimizer(graph.recipe), "sparse_categorical_crossentropy")
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(perf_counter()))
    model.fit(x, y, batch_size=graph.recipe.batch, epochs=EPOCHS, verbose=0, callbacks=[clock])
    return len(x) * (EPOCHS - 1) / (ends[-1] - ends[0])


def main(names):
    for name in names:
        graph = netspec.load(name)
        shape, classes = graph.inputs[0].shape, graph.nodes[-1].shape[-1]
        count, shape = (2560, (256, 256, 3)) if shape[0] > 200 else (20_000, shape)
        with tempfile.TemporaryDirectory() as scratch:
            data = sets.noise(Path(scratch, "noise.npz"), count, shape, classes)
            metrics = netspec.train(graph, data=data, epochs=EPOCHS, out=f"{scratch}/run").metrics
            ours = metrics.images_per_second
            print(f"{name}: {ours:,.0f} ({metrics.device_name}, {metrics.precision})", flush=True)
            plain = plain_rate(graph, data)
            print(f"{name}: plain fit {plain:,.0f}, {ours / plain:.1f}x", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
