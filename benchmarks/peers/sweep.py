"""Prints the seconds for one setting of ResNet-50: `netspec COUNT` or `keras COUNT`."""

import sys
import time


def with_netspec(size, classes):
    import netspec

    return netspec.analyze("resnet", size=size, classes=classes).totals.params


def with_keras(size, classes):
    import keras

    keras.backend.clear_session()
    model = keras.applications.ResNet50(weights=None, input_shape=(size, size, 3), classes=classes)
    return model.count_params()


count_params = {"netspec": with_netspec, "keras": with_keras}[sys.argv[1]]
count = int(sys.argv[2])
count_params(224, 1000)
start = time.perf_counter()
for setting in range(count):
    count_params(64 + setting, 10 + setting)
print((time.perf_counter() - start) / count)
