"""Small nets drawn at random, so that speed is measured where it was not tuned."""

from random import Random

_SHAPES = ("28x28x1", "32x32x3", "40x40x1", "48x48x3")
_BATCHES = (16, 32, 50, 64, 100, 128, 256)
_NORMED = "conv({filters}, {size}, stride={stride}, pad=same, bias=false); batchnorm(act=relu)"
_STAGES = (
    "conv({filters}, {size}, pad=same, act=relu); maxpool(2x2)",
    "conv({filters}, {size}, stride=2, pad=same, act=relu)",
    _NORMED.replace("{stride}", "2"),
    _NORMED.replace("{stride}", "1") + "; maxpool(2x2)",
    _NORMED.replace("{stride}", "2") + "; residual {{ conv({filters}, 3, pad=same) }}; relu",
    "conv({filters}, 1, act=relu); depthwise({size}, stride=2, pad=same); batchnorm(act=relu)",
)
_HEADS = ("flatten", "global_avgpool", "flatten; dense({units}, act=relu){dropout}")
_OPTIMIZERS = ("adam", "adam", "adamw", "sgd, momentum=0.9", "rmsprop")


def drawn_net(random: Random, kind: int) -> tuple[str, int]:
    """A spec and a batch size. The kinds of stage come in turn, so that each is drawn."""
    filters, lines = random.randint(6, 24), [f"input({random.choice(_SHAPES)})"]
    for _ in range(random.randint(2, 3)):
        size = random.choice((3, 3, 5))
        lines.append(_STAGES[kind % len(_STAGES)].format(filters=filters, size=size))
        filters = 2 * filters if random.random() < 0.7 else filters + 8
    dropout = random.choice(("", "; dropout(0.3)"))
    lines.append(random.choice(_HEADS).format(units=random.randint(32, 128), dropout=dropout))
    lines += ["dense(10, act=softmax)", f"train(optimizer={random.choice(_OPTIMIZERS)})"]
    body = "".join(f"  {line}\n" for line in lines)
    return f"net Drawn {{\n{body}}}\n", random.choice(_BATCHES)
