"""What a model has met is known again: in a group, in another window, and with fewer digits."""

import numpy as np
import pytest
from PIL import Image

from netspec import DataError, TrainingError
from netspec.data.examples import Examples, Wanted
from netspec.data.ledger import Ledger, among
from netspec.data.pools import Pool
from netspec.data.preprocessing import Fitting
from netspec.data.readers.arrays import read_arrays
from netspec.data.readers.tables import read_csv
from netspec.data.single import read_example
from netspec.data.splitting import Given, split
from netspec.ir.recipe import Recipe
from netspec.tasks import Labels, tasks_of
from tests.data.helpers import classifier, contents, load, load_test, npz
from tests.data.test_layouts import CLASSES, COLOURS, SEGMENTER, pairs
from tests.data.test_misreadings import Frame
from tests.support import net

RANDOM = np.random.default_rng(0)
ROWS = classifier("3", 2)


def pool_of(examples):
    return Pool(examples, [Fitting(name="x", shape=examples.inputs[0].shape[1:])], None)


def ids_of(x):
    return pool_of(Examples("x", (x,), ())).ids


def table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.mark.parametrize(("width", "decimals"), [(2, 6), (4, 4), (12, 3), (100, 4), (100, 6)])
def test_a_copy_with_fewer_decimals_is_the_same_and_no_other_example_is(width, decimals):
    x, others = RANDOM.normal(size=(2, 300, width))
    assert among(ids_of(x.round(decimals)), ids_of(x)).all()
    assert among(ids_of(x), ids_of(x.round(decimals))).all()
    assert not among(ids_of(others), ids_of(x)).any()


def test_divided_pixels_with_three_decimals_are_the_pixels():
    x = RANDOM.integers(0, 256, (50, 64), np.uint8)
    assert among(ids_of((x / 255).round(3)), ids_of(x)).all()


@pytest.mark.parametrize(
    ("offset", "size"),
    [
        ([101_325] + [0] * 39, 1),
        ([48.137, 11.575], 0.01),
        ([0] * 8, 1e-5),
        ([0], 1),
        ([1] * 99, 1e-5),
    ],
)
def test_examples_that_lie_close_together_stay_different(offset, size):
    x, others = offset + size * RANDOM.normal(size=(2, 500, len(offset)))
    assert not among(ids_of(others), ids_of(x)).any()


def test_a_rounded_copy_shares_the_part_of_its_example(tmp_path):
    x = RANDOM.normal(size=(100, 3))
    data = load(npz(tmp_path, x=np.vstack([x, x.round(6)]), y=np.arange(200) % 2), ROWS)
    train, test = (contents(part)[0] for part in (data.train, data.test))
    assert np.abs(train[:, None] - test).max(axis=-1).min() > 1e-3


def patients(path, header="patient", name="{:03}"):
    """The first value tells the patient."""
    rows = ([name.format(n // 4), n // 4, *RANDOM.normal(size=2), n % 2] for n in range(120))
    return table(path, f"{header},a,b,c,label", rows)


@pytest.mark.parametrize(("header", "option"), [("patient", None), ("ward", "ward"), ("ward", "1")])
def test_other_examples_of_a_trained_group_are_not_scored(tmp_path, header, option):
    trained = load(patients(tmp_path / "a.csv", header), ROWS, group_column=option)
    scored = load_test(patients(tmp_path / "b.csv", header, "{}"), trained, ROWS, seen=True)
    assert {*contents(scored)[0][:, 0]} == {*contents(trained.test)[0][:, 0]}


def test_a_blank_that_every_group_has_joins_none_and_is_not_scored(tmp_path):
    x = RANDOM.normal(size=(120, 3)) * (np.arange(120) % 4 > 0)[:, None]
    data = npz(tmp_path, x=x, y=np.arange(120) % 2, patients=np.arange(120) // 4)
    trained = load(data, ROWS)
    for part in (trained.test, load_test(data, trained, ROWS, seen=True)):
        assert contents(part)[0].any(axis=1).tolist() == [True] * 9


def test_a_later_run_holds_out_no_group_that_an_earlier_one_trained_on(tmp_path):
    first = load(patients(tmp_path / "a.csv"), ROWS)
    later = read_csv(patients(tmp_path / "b.csv"), Wanted(("x",), ("y",), (3,), 2, 2)).parts[
        "train"
    ]
    pool = pool_of(later)
    given = {"train": Given("b", pool.ids, np.zeros(120, int), pool.groups)}
    rows = split(given, Recipe(seed=5), first.ledger(Ledger())).parts["test"].rows
    assert {*later.inputs[0][rows, 0]}.isdisjoint(contents(first.train)[0][:, 0])


def windows(path, values, length, times=None, **options):
    times = range(len(values)) if times is None else times
    table(path, "time,a,label", ([t, v, 0] for t, v in zip(times, values, strict=True)))
    return read_csv(path, Wanted(("x",), ("y",), (length, 1), 2, 2, **options)).parts["train"]


NOISE = RANDOM.normal(size=3000)
SPIKES = NOISE * (RANDOM.random(3000) < 0.05)


@pytest.mark.parametrize(
    ("values", "copy", "length"),
    [(NOISE, NOISE, 4), (NOISE, NOISE, 200), (SPIKES, SPIKES, 40), (NOISE, NOISE.round(5), 40)],
)
def test_a_window_is_known_just_if_it_overlaps_a_trained_row(tmp_path, values, copy, length):
    first = windows(tmp_path / "a.csv", values, length)
    trained = np.flatnonzero(np.abs(first.places - 1500) < 400)
    shifted = windows(tmp_path / "b.csv", copy[7:], length + 1, window_step=3)
    offsets = shifted.places[:, None] + 7 - first.places[trained]
    overlaps = ((-length <= offsets) & (offsets < length)).any(axis=1)
    known = among(pool_of(shifted).ids, pool_of(first).ids[trained, :-1])  # without the groups
    is_flat = ~shifted.inputs[0].any(axis=(1, 2))
    assert np.array_equal(known[~is_flat], overlaps[~is_flat])


@pytest.mark.parametrize(
    "time",
    [
        "{0}",
        "2024-03-{1:02} {2:02}:00",
        "{1}.3.2024 {2}:00",
        "3/{1}/2024 {3}:00 {4}",
    ],
)
def test_rows_must_be_in_order_of_time(tmp_path, time):
    times = np.array(
        [
            time.format(n, 1 + n // 24, n % 24, n % 12 or 12, "AM" if n % 24 < 12 else "PM")
            for n in range(400)
        ]
    )
    assert windows(tmp_path / "a.csv", NOISE[:400], 20, times).size > 15
    for order in (np.arange(400)[::-1], RANDOM.permutation(400)):
        with pytest.raises(DataError, match="are not in order of time"):
            windows(tmp_path / "a.csv", NOISE[:400], 20, times[order])


def test_no_window_spans_a_restart_of_the_time(tmp_path):
    steps = np.arange(1000) % 50
    found = windows(tmp_path / "a.csv", steps + NOISE[:1000] / 100, 20, steps)
    assert (np.diff(found.inputs[0], axis=1) > 0).all()


def test_a_later_table_has_its_labels_under_the_same_name(tmp_path):
    rows = [[*RANDOM.normal(size=2), 1 - n % 2, n % 2] for n in range(40)]
    trained = load(table(tmp_path / "a.csv", "a,A,label,good", rows), ROWS, label_column="good")
    later = table(tmp_path / "b.csv", "good,label,A,a", [row[::-1] for row in rows])
    x, y = contents(load_test(later, trained, ROWS))
    np.testing.assert_allclose(np.c_[x, y], rows, rtol=1e-6)


def test_an_input_is_never_taken_for_the_missing_labels(tmp_path):
    rows = [[*RANDOM.normal(size=2), n % 2, n // 2 % 2] for n in range(40)]
    table(tmp_path / "train.csv", "a,b,c,label", rows)
    unlabelled = table(tmp_path / "test.csv", "a,b,c", [row[:3] for row in rows])
    trained = load(tmp_path, ROWS)
    assert (len(trained.test), "test.csv is left out" in trained.notes[0]) == (4, True)
    with pytest.raises(DataError, match="but no column of labels"):
        load_test(unlabelled, trained, ROWS)


def test_one_column_in_other_units_is_another_scale(tmp_path):
    x, y = [170, 40_000, 0] + RANDOM.normal(size=(80, 3)) * [10, 9000, 1], np.arange(80) % 2
    trained = load(npz(tmp_path, x=x, y=y), ROWS)
    assert len(load_test(npz(tmp_path, x=x * [1.1, 1, 3], y=y), trained, ROWS)) == 80
    for factors in ([0.01, 1, 1], [1, 1, 1000]):
        with pytest.raises(DataError, match=r"in channel [13], which is another scale"):
            load_test(npz(tmp_path, x=x * factors, y=y), trained, ROWS)


def test_one_example_goes_by_the_names_of_its_columns(tmp_path):
    fitting = Fitting(name="x", shape=(2, 2), columns=("a", "b"))
    values = np.array([[1.5, 2], [3, 4]])
    for given in (table(tmp_path / "a.csv", "b,a", values), Frame(["B", "A"], values)):
        found = read_example(given, fitting)[0].sample(np.zeros(1, int))
        assert found[0].tolist() == [[2, 1.5], [4, 3]]
    with pytest.raises(DataError, match="has no column `a`"):
        read_example(Frame(["b", "other"], values), fitting)


def test_frames_of_labels_and_frames_in_a_mapping_go_by_name():
    values = np.array([[1, 2], [3, 4]])
    wanted = Wanted(("x",), ("y",), (2,), 2, 0, columns=("a", "b"), label_columns=("p", "q"))
    x, y = Frame(["b", "a"], values), Frame(["q", "p"], values)
    for given in ((x, y), {"x_train": x, "y_train": y}):
        found = read_arrays(given, wanted).parts["train"]
        assert found.inputs[0].tolist() == found.labels[0].tolist() == [[2, 1], [4, 3]]


def test_masks_whose_palette_has_the_classes_in_another_order(tmp_path):
    def folder(name, shift):
        masks = [Image.fromarray((classes + shift) % 3) for classes in CLASSES]
        for mask in masks:
            mask.putpalette(np.roll(COLOURS, shift, axis=0).tobytes())
        return pairs(tmp_path / name, masks)

    trained = load(folder("a", 0), SEGMENTER.format(3))
    with pytest.raises(DataError, match="palette in another order"):
        load_test(folder("b", 1), trained, SEGMENTER.format(3))


def test_the_units_of_a_trained_regression_keep_their_names():
    graph = net("input(3); dense(2); train(loss=mse)")
    (task,) = tasks_of(graph, graph.recipe)
    named = task.named([Labels("a", np.ones((4, 2)))], ("width", "height"), ("height", "width"))
    assert named.class_names == ("height", "width")


def test_batch_norm_needs_more_than_one_value(tmp_path):
    data = npz(tmp_path, x=RANDOM.normal(size=(30, 3)), y=np.arange(30) % 2)
    body = "input(3); dense(4); norm: batchnorm; dense(2, act=softmax)"
    with pytest.raises(TrainingError, match="`norm` normalises a single value"):
        load(data, body, batch=1)
    assert load(data, body, batch=1, freeze=("norm",))
