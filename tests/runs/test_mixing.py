"""`mixup`, `cutmix` and `erase`. Example i is all i + 1, so each pixel says where it came from."""

import numpy as np
import pytest
from keras import ops

from netspec.diagnostics import TrainingError
from netspec.runs.folder import Options
from netspec.tasks import tasks_of
from netspec.training.planning import plan_run
from netspec.training.scoring import ScoringModel
from netspec.training.step import TrainingStep
from tests.runs.test_steps import preparation_of
from tests.support import net

COUNT = 60
OWN = np.arange(1.0, COUNT + 1)
PARTNERS = np.roll(OWN, -1)
CLASSES = np.arange(COUNT) % 3
HEAD = "flatten; dense(3, act=softmax)"


def mixed(shape, layers, augment, labels=CLASSES):
    graph = net(f"input({shape}); {layers}; train(optimizer=sgd, augment=[{augment}])")
    preparation = preparation_of(graph)
    x = np.multiply.outer(OWN, np.ones(graph.inputs[0].shape)).astype("float32")
    draws = preparation.mixing.draws(np.random.default_rng(0), COUNT)
    draws = {key: ops.convert_to_tensor(each) for key, each in draws.items()}
    batch = preparation([ops.convert_to_tensor(x)], [ops.convert_to_tensor(labels)], None, draws)
    return graph, {key: np.array(each) for key, each in batch.items()}


@pytest.mark.parametrize("augment", ["mixup(1)", "cutmix", "mixup, cutmix"])
@pytest.mark.parametrize("shape", ["7x9x2", "20x1", "4x5x3x1", "6"])
def test_a_label_has_the_share_that_its_example_has_of_the_input(shape, augment):
    _, batch = mixed(shape, HEAD, augment)
    taken = (batch["input0"].reshape(COUNT, -1).mean(axis=1) - OWN) / (PARTNERS - OWN)
    np.testing.assert_allclose(batch["mix0"], taken, atol=1e-4)
    assert 0.3 < taken.mean() < 0.7
    assert (batch["labels0"], batch["other_labels0"]) == (
        pytest.approx(CLASSES),
        pytest.approx(np.roll(CLASSES, -1)),
    )


def test_the_loss_is_that_of_the_mixed_labels():
    graph, batch = mixed("6", HEAD, "mixup(1)")
    batch["input0"] /= COUNT
    scoring = ScoringModel(graph, tasks_of(graph, graph.recipe))
    tensors = {key: ops.convert_to_tensor(each) for key, each in batch.items()}
    step = TrainingStep(scoring, graph.recipe, "float32")
    loss, _ = step.loss(tensors | {"share": ops.ones(COUNT) / COUNT})
    kernel, bias = scoring.model.get_weights()
    logits = batch["input0"] @ kernel + bias
    logs = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    mix, own = batch["mix0"][:, None], np.eye(3)[CLASSES]
    wanted = (1 - mix) * own + mix * np.roll(own, -1, axis=0)
    assert float(loss) == pytest.approx(-(wanted * logs).sum() / COUNT, rel=1e-5)


@pytest.mark.parametrize(("layers", "border"), [("conv(61, 1x1", 0), ("conv(61, 3x3", 1)])
def test_cutmix_pastes_position_labels_with_their_pixels(layers, border):
    inner = slice(border, 8 - border)
    labels = np.multiply.outer(OWN, np.ones((8, 8)))[:, inner, inner].astype(int)
    _, batch = mixed("8x8x1", f"{layers}, act=softmax)", "cutmix", labels)
    assert "mix0" not in batch
    assert (batch["labels0"] != labels).any()
    np.testing.assert_array_equal(batch["labels0"], batch["input0"][:, inner, inner, 0])


def test_erase_blanks_one_box_in_half_of_the_examples():
    _, batch = mixed("20x20x2", HEAD, "erase(0.25)")
    blank = batch["input0"][..., 0] == 0
    boxes = blank.any(axis=2)[:, :, None] & blank.any(axis=1)[:, None, :]
    np.testing.assert_array_equal(blank, boxes)
    assert 20 < blank.any(axis=(1, 2)).sum() < 40
    assert 0.2 < blank.mean(axis=(1, 2)).max() <= 0.25
    assert batch.keys() == {"input0", "labels0"}


def test_erase_needs_positions():
    with pytest.raises(TrainingError, match="`erase` needs positions"):
        plan_run(net(f"input(6); {HEAD}; train(augment=[erase])"), Options(), None)
