"""What the training peers report, under the names of netspec's metrics.json."""

import json
from time import perf_counter


class Clock:
    """Like netspec's rate, it leaves out validation, and the first epoch if there are several."""

    def __init__(self) -> None:
        self._seconds: list[float] = []

    def start(self, *_: object) -> None:
        self._started = perf_counter()

    def stop(self, *_: object) -> None:
        self._seconds.append(perf_counter() - self._started)

    def report(self, images: int, test_accuracy: float) -> None:
        timed = self._seconds[1:] or self._seconds
        rate = images * len(timed) / sum(timed)
        figures = {"images_per_second": rate, "training_seconds": sum(self._seconds)}
        print(json.dumps(figures | {"test_accuracy": test_accuracy}))
