"""A net is given the values that it expects, and data in other units is refused."""

import json

import numpy as np
import pytest
from PIL import Image

import netspec
from netspec import DataError
from netspec.data.readers.arrays import by_columns
from netspec.data.readers.times import time_ranks
from netspec.data.scaling import as_levels
from netspec.inference.export.description import description
from netspec.inference.export.source import Source
from netspec.inference.single import fittings_for, net_input
from netspec.runs.origin import Origin
from tests.data.helpers import contents, load, load_test, npz
from tests.support import net

RANDOM = np.random.default_rng(0)
HEAD = "flatten; out: dense(2, act=softmax)"
LABELS = np.arange(40) % 2


def in_training(folder, start, x):
    """What the net is given of the last 10 examples, which are the test part."""
    source = npz(folder, x_train=x[:-10], y_train=LABELS[:-10], x_test=x[-10:], y_test=LABELS[-10:])
    data = load(source, f"{start}; {HEAD}")
    scaling = data.preprocessing.inputs[0].scaling
    return scaling.for_net(as_levels(contents(data.test)[0]), np.flip, np.asarray)


def in_run(start, example):
    graph = net(f"{start}; {HEAD}")
    return net_input(example, graph, graph.inputs[0], fittings_for(graph, Origin())[0])


def described(body, origin=None):
    graph = net(body)
    return json.loads(description(Source(graph, {"out": {}}, origin), channels_first=False))


@pytest.mark.parametrize(
    ("start", "low", "high"),
    [
        ("input(4x4x1, range=(0, 4095))", 0, 900),
        ("input(4x4x1, range=(0, 4095))", 0, 200),
        ("input(4x4x1); rescale(1 / 65535)", 7000, 9000),
        ("input(4x4x1); rescale(1 / 10000)", 0, 17000),
    ],
)
def test_a_net_for_deep_pixels_gets_them_as_they_are(tmp_path, start, low, high):
    x = RANDOM.integers(low, high, (40, 4, 4, 1), np.uint16)
    Image.fromarray(x[0, ..., 0]).save(tmp_path / "a.png")
    np.testing.assert_allclose(in_run(start, tmp_path / "a.png"), x[0], atol=0.01)
    np.testing.assert_allclose(in_training(tmp_path, start, x), x[-10:], atol=0.01)


def test_pixels_of_another_depth_are_brought_to_a_deep_range(tmp_path):
    for dtype, factor in ((np.uint8, 4095 / 255), (np.uint16, 4095 / 65535)):
        x = RANDOM.integers(0, np.iinfo(dtype).max, (40, 4, 4, 1), dtype)
        given = in_training(tmp_path, "input(4x4x1, range=(0, 4095))", x)
        np.testing.assert_allclose(given, x[-10:] * factor, atol=0.01)


@pytest.mark.parametrize("first", ["random_flip", "maxpool(2x2)", "flatten", "pad(1)"])
def test_a_division_behind_layers_that_keep_the_scale_is_not_done_twice(tmp_path, first):
    x = RANDOM.integers(0, 256, (40, 4, 4, 1), np.uint8)
    given = in_training(tmp_path, f"input(4x4x1); {first}; rescale(1 / 255)", x)
    np.testing.assert_allclose(given, x[-10:], atol=1e-3)


def test_a_signal_that_is_rescaled_later_is_left_as_it_is(tmp_path):
    x = RANDOM.normal(0, 1000, (40, 6, 1))
    given = in_training(tmp_path, "input(6x1); gaussian_noise(0.5); rescale(1 / 1000)", x)
    np.testing.assert_allclose(given, x[-10:], rtol=1e-6)


def test_a_standardize_without_statistics_scales_nothing(tmp_path):
    x = RANDOM.normal(100_000, 500, (40, 6, 1))
    assert np.abs(in_training(tmp_path, "input(6x1); standardize", x)).max() < 5


@pytest.mark.parametrize(
    ("means", "deviations"),
    [([5000, 0.5], [500, 0.1]), ([0, 0, 0, 0], [900, 900, 900, 1]), ([100_000, 20, 50], 5)],
)
def test_no_column_is_drowned_by_the_others(tmp_path, means, deviations):
    x = RANDOM.normal(means, deviations, (40, len(means)))
    assert in_training(tmp_path, f"input({len(means)})", x).std(axis=0).min() > 0.3


def test_pictures_without_a_channel_axis_are_pixels(tmp_path):
    x = RANDOM.integers(0, 256, (40, 8, 8), np.uint8)
    np.testing.assert_allclose(in_run("input(8x8)", x[0]), x[0] / 255, atol=1e-6)
    given = in_training(tmp_path, "input(8x8, range=(-1, 1))", x)
    np.testing.assert_allclose(given, x[-10:] / 127.5 - 1, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_one_example_beyond_the_stated_range_is_brought_into_it(dtype):
    x, start = RANDOM.integers(0, 256, (4, 4, 3)).astype(dtype), "input(4x4x3, range=(-1, 1))"
    np.testing.assert_allclose(in_run(start, x), x / 127.5 - 1, atol=1e-6)
    np.testing.assert_allclose(in_run(start, x / 255), x / 255, atol=1e-6)


def test_one_target_in_other_units_is_refused(tmp_path):
    body, x = "input(3); dense(3); train(loss=mse)", RANDOM.normal(size=(80, 3))
    y = RANDOM.normal([250_000, 1.7, 0], [40_000, 0.1, 0], (80, 3))
    y[-20:, 2] = 1  # a constant has no units to compare with
    parts = {"x_train": x[:60], "y_train": y[:60], "x_test": x[60:]}
    trained = load(npz(tmp_path, **parts, y_test=y[60:]), body)
    for factor in (100, 0.01):
        source = npz(tmp_path, **parts, y_test=y[60:] * [1, factor, 1])
        with pytest.raises(DataError, match="as target 2, which is another scale"):
            load(source, body)
        with pytest.raises(DataError, match="as target 2, which is another scale"):
            load_test(source, trained, body)


@pytest.mark.parametrize(
    "dates",
    [
        ["Jan 02, 2021", "Dec 31, 2020", "Apr 30, 2020"],
        ["2-Jan-21", "31-Dec-20", "30-Apr-20"],
        ["Sat, 2 January 2021", "Thu, 31 December 2020", "Thu, 30 April 2020"],
        ["2021-01-02 09:00:00 UTC", "2021-01-02 08:00:00 UTC", "2020-04-30 10:00:00 UTC"],
    ],
)
def test_dates_with_words_have_an_order(dates):
    assert time_ranks([dates]).tolist() == [2, 1, 0]


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_missing_name_is_no_class(missing):
    assert by_columns(np.array(["cat", missing], object), ()).dtype == object  # which is refused


def test_a_description_names_the_class_that_one_sigmoid_speaks_for():
    task = {"kind": "binary", "name": "out", "shape": [1], "class_names": ["cat", "dog"]}
    (output,) = described("input(3); out: dense(1, act=sigmoid)", Origin(outputs=(task,)))[
        "outputs"
    ]
    assert (output["class_names"], output["otherwise"]) == (["dog"], "cat")


def test_a_description_follows_the_range_of_a_flat_input():
    (taken,) = described("input(64, range=(-1, 1)); out: dense(2)")["inputs"]
    assert (taken["factor"], taken["offset"]) == ([2 / 255], [-1])


@pytest.fixture(scope="module")
def pressures(tmp_path_factory):
    """A run on standardised numbers, and its examples."""
    x = RANDOM.normal([100_000, 0.5], [500, 0.1], (40, 2))
    graph = net("input(2); dense(2, act=softmax); train(epochs=1)")
    return netspec.train(graph, data=(x, LABELS), out=tmp_path_factory.mktemp("run")), x


def test_fine_tuning_refuses_one_channel_in_other_units(pressures, tmp_path):
    run, x = pressures
    source = npz(tmp_path, x=x * [1, 1000], y=LABELS)
    with pytest.raises(DataError, match="in channel 2, which is another scale"):
        load(source, "input(2); dense(2, act=softmax)", weights=str(run.folder))


def test_fine_tuning_standardises_other_channels_anew(pressures, tmp_path):
    source = npz(tmp_path, x=RANDOM.normal([5, 100_000, 70], [1, 500, 9], (40, 3)), y=LABELS)
    body, run = "input(3); dense(2, act=softmax)", str(pressures[0].folder)
    data = load(source, body, weights=run, fresh=("dense1",))
    given = data.preprocessing.inputs[0].scaling.for_net(contents(data.train)[0], None, np.asarray)
    np.testing.assert_allclose([given.mean(0), given.std(0)], [[0] * 3, [1] * 3], atol=1e-3)


def test_an_onnx_file_gives_its_standardisation_back(pressures, tmp_path):
    run, x = pressures
    spec, weights = tmp_path / "a.net", tmp_path / "a.weights.h5"
    netspec.import_model(netspec.export(run, tmp_path / "a.onnx").path, spec, weights=weights)
    own = netspec.run(run.graph, x[0], weights=run.folder)
    again = netspec.run(spec, x[0], weights=weights)
    np.testing.assert_allclose(again.inputs[0].values, own.inputs[0].values, atol=1e-3)


@pytest.mark.parametrize("first", ["rescale(1, -1000)", "flatten; standardize"])
def test_mixed_precision_rounds_no_input_before_it_is_scaled(first):
    from netspec.tasks import tasks_of
    from netspec.training.scoring import ScoringModel
    from netspec.training.weights import assign

    graph = net(f"input(1x1); {first}; dense(1, bias=false, init=ones); train(loss=mse)")
    scoring = ScoringModel(graph, tasks_of(graph, graph.recipe), "mixed_bfloat16")
    statistics = {"mean": np.float32([1000]), "variance": np.float32([1]), "count": np.int64(0)}
    assign(scoring.model, graph, {"standardize1": statistics})
    (found,) = scoring([np.float32([[[1000.5]], [[1001.25]]])])
    assert np.ravel(found).tolist() == [0.5, 1.25]
