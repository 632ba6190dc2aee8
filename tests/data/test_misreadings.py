"""Data that could be read in a wrong way without anybody's noticing."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from netspec import DataError
from netspec.data.examples import Wanted
from netspec.data.ledger import Ledger
from netspec.data.readers.arrays import read_arrays
from netspec.data.readers.tables import read_csv
from netspec.data.splitting import Given, split
from netspec.inference.queries import queries
from netspec.ir.recipe import Recipe
from netspec.runs.folder import Options
from netspec.tasks import Labels, tasks_of
from netspec.tasks.labels import OtherClassesError
from netspec.training.loading import Inherited, load_data
from netspec.training.planning import plan_run
from tests.data.helpers import (
    class_folders,
    class_names,
    classifier,
    contents,
    load,
    load_test,
    npz,
)
from tests.data.test_layouts import CLASSES, COLOURS, SEGMENTER, WINDOWS, pairs, photos, write
from tests.support import net

FLAGS = "input(4x4x1); flatten; dense(2, act=sigmoid)"


def numbers_and_labels(part):
    x, y = contents(part)
    return x[:, 0, 0, 0], y


@pytest.mark.parametrize(
    ("header", "name"), [(",id,label", "{}"), ("id,file,label", "{:03}.png"), ("", "{:03}.png")]
)
def test_the_number_of_a_row_names_no_image(tmp_path, header, name):
    table = photos(tmp_path, header, lambda n: f"{n},{name.format(29 - n)},{'abc'[(29 - n) % 3]}")
    numbers, y = numbers_and_labels(load(table, label_column="last").train)
    assert np.array_equal(numbers % 3, y)


def test_two_columns_that_could_name_the_images(tmp_path):
    table = photos(tmp_path, "a,b,label", lambda n: f"{n * 7 % 30},{29 - n},{n % 3}")
    with pytest.raises(DataError, match="columns 1 and 2 could each name the image files"):
        load(table)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,split,label", "{name}.png,{part},{label}"),
        ("file,set,label", "C:\\old\\{part}\\{name}.png,{part},{label}"),
        ("file,label", "/old/{part}/{name}.png,{label}"),
    ],
)
def test_a_name_that_two_folders_have(tmp_path, header, row):
    rows = [header]
    for n in range(30):
        part, name = ("train", n) if n < 20 else ("test", n - 20)
        write(tmp_path / f"{part}/{name}.png", np.full((4, 4), n, np.uint8))
        rows.append(row.format(name=name, part=part, label=n % 3))
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    for part in load(tmp_path / "labels.csv")[:3]:
        numbers, y = numbers_and_labels(part)
        assert np.array_equal(numbers % 3, y)


def test_a_row_for_each_label_of_an_image(tmp_path):
    tags = [["big"], ["odd"], ["big", "odd"]]
    table = photos(tmp_path, "id,label", lambda n: "\n".join(f"{n},{t}" for t in tags[n % 3]))
    numbers, y = numbers_and_labels(load(table, FLAGS).train)
    assert np.array_equal(y, np.array([[1, 0], [0, 1], [1, 1]])[numbers % 3])


def one_hot_table(folder, names):
    def row(n):
        return f"{n}," + ",".join(str(int("abc"[n % 3] == name)) for name in names)

    return photos(folder, f"id,{','.join(names)}", row)


@pytest.mark.parametrize("ending", ["softmax", "sigmoid"])
def test_label_columns_meet_trained_units_by_name(tmp_path, ending):
    graph = net(f"input(4x4x1); flatten; dense(3, act={ending})")
    (task,) = tasks_of(graph, Recipe())
    found = read_csv(one_hot_table(tmp_path, "cab"), Wanted(("x",), ("y",), (4, 4, 1), 3, 3))
    inherited = Inherited((), {task.name: ("a", "b", "c")}, True)
    data = load_data(
        found, graph, [task], Recipe(), lambda given: split(given, Recipe(), Ledger()), inherited
    )
    numbers, y = numbers_and_labels(data.train)
    assert class_names(data) == ("a", "b", "c")
    assert np.array_equal(numbers % 3, y if y.ndim == 1 else y.argmax(axis=1))


def test_other_label_columns_are_not_scored_by_their_place(tmp_path):
    trained = load(one_hot_table(tmp_path, "abc"))
    with pytest.raises(DataError, match=r"label columns b, c and other, but .* a, b and c"):
        load_test(photos(tmp_path, "id,b,c,other", lambda n: f"{n},1,0,0"), trained)


def test_a_feature_in_words_is_not_taken_for_the_label(tmp_path):
    (tmp_path / "a.csv").write_text("sex,age,weight,stroke\nf,31,60,0\nm,72,85,1\nf,80,70,1")
    wanted = Wanted(("x",), ("y",), (3,), 2, 2)
    with pytest.raises(DataError, match=r"(?s)ambiguous.* both of the first and the last"):
        read_csv(tmp_path / "a.csv", wanted)
    found = read_csv(tmp_path / "a.csv", wanted._replace(class_names=("f", "m")))
    assert found.label_columns == ("sex",)


def test_input_columns_do_not_change_places(tmp_path):
    (tmp_path / "a.csv").write_text("weight,size,label\n1,2,0\n3,4,1")
    wanted = Wanted(("x",), ("y",), (2,), 2, 2, columns=("height", "weight"))
    with pytest.raises(DataError, match="has no column `height`"):
        read_csv(tmp_path / "a.csv", wanted)


def test_palettes_in_any_order_go_by_colour(tmp_path):
    masks = []
    for number, classes in enumerate(CLASSES):
        masks.append(Image.fromarray((classes + number) % 3))
        masks[-1].putpalette(np.roll(COLOURS, number, axis=0).tobytes())
    x, y = contents(load(pairs(tmp_path, masks), SEGMENTER.format(3)).train)
    assert np.array_equal(x[..., 0] // 100, y)


@pytest.mark.parametrize(
    ("masks", "suffix", "message"),
    [
        (CLASSES % 2, "jpg", "nothing but 0"),
        ([c % 2 * (1, 255)[n % 2] for n, c in enumerate(CLASSES)], "png", "of 0 and 1, and others"),
        ([np.uint8([0, n + 1, 255])[c] for n, c in enumerate(CLASSES)], "png", "has 2 classes"),
    ],
)
def test_masks_that_are_not_of_two_classes(tmp_path, masks, suffix, message):
    with pytest.raises(DataError, match=message):
        load(pairs(tmp_path, masks, mask="masks/{}." + suffix), SEGMENTER.format(2))


def test_mask_values_meet_trained_units_by_name():
    (task,) = tasks_of(net(SEGMENTER.format(3)), Recipe())
    for values, trained in (
        (np.uint8([1, 2, 3]), ("1", "2", "3")),
        (COLOURS, ("#000000", "#008000", "#c80000")),
    ):
        labels = Labels("masks", values[CLASSES % 2])
        assert np.array_equal(task.named([labels], (), trained).encode(labels), CLASSES % 2)
    with pytest.raises(OtherClassesError, match="was trained on") as error:
        task.named([Labels("masks", COLOURS[CLASSES])], (), ("#000000", "#0000ff", "#008000"))
    assert not error.value.are_all_new


def test_a_given_test_part_loses_the_groups_that_the_weights_have_met():
    def given(numbers):
        ids = np.uint64(numbers)[:, None].repeat(2, axis=1)
        return Given("data", ids, np.zeros(len(ids), int), np.array(numbers) // 2)

    parts = {"train": given(range(10, 50)), "test": given([2, 3, 4, 5])}
    assert split(parts, Recipe(), Ledger(np.uint64([3]))).parts["test"].rows.tolist() == [2, 3]


def test_rows_that_were_trained_on_are_known_in_other_windows(tmp_path):
    def recording(name, first, stop):
        rows = (f"s{n // 300},{n},{n * 7919 % 101},{'abc'[n // 100 % 3]}" for n in range(stop))
        kept = [row for n, row in enumerate(rows) if first <= n % 100 < 100 - first]
        (tmp_path / name).write_text("\n".join(["subject,a,b,label", *kept]))
        return tmp_path / name

    def steps(part):
        return {*contents(part)[0][..., 0].ravel().tolist()}

    trained = load(recording("a.csv", 0, 3000), WINDOWS)
    scored = steps(load_test(recording("trimmed.csv", 3, 3000), trained, WINDOWS, seen=True))
    assert scored
    assert scored <= steps(trained.test)


class Frame:
    """What is used of a pandas table."""

    def __init__(self, columns, values):
        self.columns, self._values = columns, values

    def __array__(self, dtype=None, copy=None):
        return self._values

    def __iter__(self):
        return iter(self.columns)


def asked(tmp_path, shape, given, columns=()):
    body, x = classifier("x".join(map(str, shape))), np.random.default_rng(0).random((30, *shape))
    data = load(npz(tmp_path, x=x, y=np.arange(30) % 3), body)
    fitting = data.preprocessing.inputs[0].model_copy(update={"columns": columns})
    run = SimpleNamespace(
        graph=net(body),
        tasks=data.tasks,
        record=SimpleNamespace(options=Options()),
        preprocessing=SimpleNamespace(inputs=[fitting]),
    )
    return queries(run, given)[0].examples.inputs[0]


@pytest.mark.parametrize(
    ("shape", "given", "count"),
    [
        ((16, 16, 3), (40, 50, 3), 1),
        ((16, 16, 1), (64, 64), 1),
        ((16, 16, 1), (5, 256), 5),
        ((16, 16, 1), (5, 20, 20), 5),
        ((16, 16, 3), (3, 16, 16), 3),
    ],
)
def test_one_image_of_another_size_is_no_batch_of_its_rows(tmp_path, shape, given, count):
    assert len(asked(tmp_path, shape, np.zeros(given))) == count


def test_the_columns_of_a_data_frame_go_by_name(tmp_path):
    values, wanted = np.array([[5, 6], [7, 8], [9, 10]]), Wanted(("x",), ("y",), (2,), 2, 2)
    assert asked(tmp_path, (2,), Frame([0, 1], values)).tolist() == values.tolist()
    frame = Frame(["b", "a"], values)
    assert asked(tmp_path, (2,), frame, ("a", "b"))[0].tolist() == [6, 5]
    found = read_arrays(((frame, [0, 1, 0]), (Frame(["a", "b"], values), [0, 1, 0])), wanted)
    assert (found.columns, found.parts["test"].inputs[0][0].tolist()) == (("b", "a"), [6, 5])


def test_ids_tell_series_apart(tmp_path):
    def read(series_of):
        rows = (f"{n},{series_of(n)},{series_of(n)},{n},{'ab'[n // 150]}" for n in range(300))
        (tmp_path / "a.csv").write_text("\n".join(["time,unit_id,a,b,label", *rows]))
        return read_csv(tmp_path / "a.csv", Wanted(("x",), ("y",), (20, 2), 2, 2)).parts["train"]

    windows = read(lambda n: n // 50)
    assert (windows.inputs[0][..., 0] == windows.groups.astype(int)[:, None]).all()
    with pytest.raises(DataError, match="`unit_id`, the rows of 3 series alternate"):
        read(lambda n: n % 3)


def test_the_sessions_of_one_person_stay_together(tmp_path):
    table = photos(tmp_path, "id,session,patient,label", lambda n: f"{n},s{n},p{n // 3},{n % 3}")
    assert sum(len({*numbers_and_labels(part)[0] // 3}) for part in load(table)[:3]) == 10


@pytest.mark.parametrize(
    ("recipe", "option", "batch"),
    [
        ("", None, 4),
        ("; train(optimizer=adam)", None, 8),
        ("; train(batch=128)", None, 128),
        ("", 2, 2),
    ],
)
def test_masks_go_in_small_batches_unless_told_otherwise(tmp_path, recipe, option, batch):
    options = Options(data=str(pairs(tmp_path, CLASSES)), batch=option)
    assert plan_run(net(SEGMENTER.format(3) + recipe), options, None).recipe.batch == batch


def by_channel(folder, name="{channel}_{step}"):
    """A table of 5x2 signals whose value is 10 times the step, plus the channel; and those."""
    signals = np.arange(40)[:, None, None] / 64 + 10 * np.arange(5)[:, None] + np.arange(2)
    names = [name.format(channel=c, step=t) for c in (1, 2) for t in range(5)]
    rows = [[*each.T.ravel(), n % 3] for n, each in enumerate(signals)]
    header = ",".join([*names, "label"])
    np.savetxt(folder / "wide.csv", rows, "%.10g", ",", header=header, comments="")
    return folder / "wide.csv", signals


def is_in_steps(part):
    x = contents(part)[0]
    return np.allclose(x - x[:, :1, :1], 10 * np.arange(5)[:, None] + np.arange(2))


@pytest.mark.parametrize("name", ["ch{channel}_{step}", "t{step}_ch{channel}"])
def test_a_row_with_one_channel_after_another(tmp_path, name):
    body, (table, signals) = classifier("5x2"), by_channel(tmp_path, name)
    trained = load(table, body)
    assert is_in_steps(trained.train)
    flat = signals.transpose(0, 2, 1).reshape(40, 10)
    assert np.array_equal(trained.preprocessing.inputs[0].arrange(flat, ""), signals)
    shaped = load(npz(tmp_path, x=signals, y=np.arange(40) % 3), body)
    later = load_test(table, shaped, body, seen=True)
    assert is_in_steps(later)
    assert len(later) == len(shaped.test)


def test_a_run_on_flat_rows_without_names_reads_later_ones_alike(tmp_path):
    body, (table, signals) = classifier("5x2"), by_channel(tmp_path)
    flat = signals.transpose(0, 2, 1).reshape(40, 10)
    trained = load(npz(tmp_path, x=flat, y=np.arange(40) % 3), body)
    later = load_test(table, trained, body, seen=True)
    assert np.array_equal(contents(later)[0], contents(trained.test)[0])


def test_one_column_in_small_units_is_standardised_and_a_rare_flag_is_not(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(4000, 3)), np.arange(4000) % 3
    small, flagged = x * (1, 1, 0.003), np.column_stack([x[:, :2], np.arange(4000) == 7])
    scalings = [
        load(npz(tmp_path, x=each, y=y), classifier("3")).preprocessing.inputs[0].scaling
        for each in (small, flagged)
    ]
    assert scalings[0].factor == pytest.approx((1, 1, 1 / 0.003), rel=0.05)
    assert not scalings[1].is_standardised


def folders_and_table(root, header, cells):
    class_folders(root, ["one"], count=20)
    class_folders(root, ["two"], count=20, first=20)
    (root / "about.csv").write_text(
        "\n".join([header, *(f"{n}.png,{cells(n)}" for n in range(40))])
    )
    return root


def test_a_table_with_other_classes_than_the_folders(tmp_path):
    body = classifier(classes=2)
    agreeing = folders_and_table(tmp_path / "a", "file,label", lambda n: n // 20)
    assert class_names(load(agreeing, body)) == ("one", "two")
    other = folders_and_table(tmp_path / "b", "file,label", lambda n: n % 2)
    with pytest.raises(DataError, match=r"about\.csv gives the images other classes"):
        load(other, body)


def test_a_table_beside_class_folders_gives_the_groups(tmp_path):
    root = folders_and_table(tmp_path, "file,patient,age,site", lambda n: f"p{n // 4},{n},arm")
    data = load(root, classifier(classes=2))
    train, validation, test = ({*(numbers_and_labels(part)[0] // 4)} for part in data[:3])
    assert train.isdisjoint(validation | test)
    assert validation.isdisjoint(test)
