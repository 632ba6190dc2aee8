"""Which examples count as the same, and which part each falls into."""

import numpy as np
import pytest
from PIL import Image

from netspec import DataError
from netspec.data.preprocessing import Fitting
from netspec.data.survey import survey_of
from tests.data.helpers import class_names, classifier, contents, load, npz, numbered

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 256, (40, 4, 4), np.uint8)


def indices(part):
    return set(contents(part)[0][:, 0, 0, 0].tolist())


@pytest.mark.parametrize(
    "copy",
    [
        X.astype(int),
        X * 1.0,
        X / 255,
        X / 256,
        X.reshape(40, 16),
        np.stack([X] * 3, -1),
        X[::-1].T.copy().T[::-1],
    ],
)
def test_an_example_is_the_same_in_any_type(copy):
    assert np.array_equal(survey_of(copy).ids, survey_of(X).ids)


def test_an_image_file_is_the_same_as_its_array(tmp_path):
    Image.fromarray(X[0]).save(tmp_path / "a.bmp")
    for shape in ((4, 4, 1), (9, 9, 3)):
        found = Fitting(name="x", shape=shape).decode(tmp_path / "a.bmp")
        assert found.ids[0] == survey_of(X).ids[0, 0]


def test_small_differences_make_other_examples():
    signals = RANDOM.normal(size=(500, 8)) * 1e-6
    for batch in (signals, np.abs(signals), np.abs(signals) + np.eye(8)[0], np.eye(300)):
        assert len(np.unique(survey_of(batch).ids[:, 0])) == len(batch)


def test_equal_examples_fall_into_one_part(tmp_path):
    data = load(npz(tmp_path, x=np.tile(numbered(60), (3, 1, 1)), y=np.arange(180) % 3))
    assert [len(part) for part in data[:3]] == [147, 15, 18]
    assert sum(len(indices(part)) for part in data[:3]) == 60
    assert any("repeats 120 examples" in note for note in data.notes)


def test_a_blank_that_fills_the_data_stays_in_training(tmp_path):
    x = np.concatenate([numbered(31), numbered(1).repeat(59, 0)])
    for seed in range(30):
        data = load(npz(tmp_path, x=x, y=np.arange(90) % 3), classifier(train=f"seed={seed}"))
        assert 0 in indices(data.train)


def test_where_given_parts_overlap_training_gives_way(tmp_path):
    x, y = numbered(30), np.arange(30) % 3
    spans = {"train": slice(0, 24), "val": slice(18, 27), "test": slice(21, 30)}
    arrays = {
        f"{n}_{part}": a[rows] for part, rows in spans.items() for n, a in (("x", x), ("y", y))
    }
    data = load(npz(tmp_path, **arrays))
    assert [sorted(indices(part)) for part in data[:3]] == [
        [*range(18)],
        [18, 19, 20],
        [*range(21, 30)],
    ]
    assert sum(note.startswith("3 examples of the train part") for note in data.notes) == 2
    with pytest.raises(DataError, match=r"all of the train part .* is also in the test part"):
        load(npz(tmp_path, x_train=x, y_train=y, x_test=x, y_test=y))


def write(root, *folders):
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for number in range(6):
            pixels = RANDOM.integers(0, 256, (4, 4), np.uint8)
            Image.fromarray(pixels).save(root / folder / f"{number}.png")
    return root


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set/{}", "test_set/{}"),
        ("Training/{}", "Testing/{}"),
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("archive/Pets/TrainData/{}", "archive/Pets/TestData/{}"),
        ("train_test_split/train2017/images/{}", "train_test_split/test2017/images/{}"),
        ("{}/train", "{}/test"),
        ("trainset/{}", "testset/{}"),
        ("trn/{}", "tst/{}"),
    ],
)
def test_parts_are_never_classes(tmp_path, train, test):
    write(tmp_path, *(part.format(name) for part in (train, test) for name in ("cat", "dog")))
    data = load(tmp_path, classifier(classes=2, train="validation=0"))
    assert (class_names(data), len(data.train), len(data.test)) == (("cat", "dog"), 12, 12)
    assert data.notes[-1] == "Classes, with their 12 training examples: cat (6), dog (6)"


def test_images_to_predict_are_left_out_and_names_may_differ_in_case(tmp_path):
    data = load(write(tmp_path, "train/a", "train/b", "test/B", "pred/pred"), classifier(classes=2))
    assert contents(data.test)[1].tolist() == [1] * 6
    assert "6 files left out" in data.notes[0]


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (("train", "test"), "has no sub-folders"),
        (("training_set", "test_set", "more"), "not just its parts"),
        (("train/a", "train/b", "test/a", "extra/a"), "not just its parts"),
        (("tr/a", "tr/b", "te/a", "te/b"), "these could be the classes"),
        (("train/steam", "train/diesel", "car"), "not just its parts"),
        (("v1/train/a", "v1/test/a", "v2/train/a", "v2/test/a"), "looks like a part"),
    ],
)
def test_layouts_that_could_mean_two_things(tmp_path, folders, message):
    with pytest.raises(DataError, match=message):
        load(write(tmp_path, *folders), classifier(classes=2))


@pytest.mark.parametrize(
    "names", [("freight_train", "test_tube"), ("freight_train/day", "bus/day")]
)
def test_a_class_may_have_such_a_word_in_its_name(tmp_path, names):
    data = load(write(tmp_path, *names), classifier(classes=2))
    assert set(class_names(data)) == {name.partition("/")[0] for name in names}


@pytest.mark.parametrize("header", ["image_id", "number"])
def test_a_column_of_ids_is_no_picture(tmp_path, header):
    rows = "".join(f"{i:04},{'abc'[i % 3]}\n" for i in range(60))
    (tmp_path / "labels.csv").write_text(f"{header},label\n{rows}")
    with pytest.raises(DataError, match="for image files, give a folder"):
        load(tmp_path / "labels.csv")
