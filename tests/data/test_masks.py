"""Masks whose values or files could be taken for others."""

import numpy as np
import pytest
from PIL import Image

from netspec import DataError
from netspec.data.masks import MaskColumn
from netspec.data.preprocessing import Fitting
from netspec.ir.recipe import Recipe
from netspec.tasks import Labels, tasks_of
from netspec.tasks.labels import OtherClassesError
from tests.data.helpers import contents, load, load_test
from tests.data.test_layouts import CLASSES, COLOURS, SEGMENTER, pairs, with_palette, write
from tests.support import net

THING = np.uint8(CLASSES > 1)
GREYS = np.arange(256, dtype=np.uint8).reshape(4, 8, 8)


def named(classes, masks, trained=()):
    (task,) = tasks_of(net(SEGMENTER.format(classes)), Recipe())
    return task.named([Labels("masks", masks)], (), trained)


def scans(root, classes, masks, suffix="png", part=""):
    """Each image shows 100 times its classes."""
    for number, (own, mask) in enumerate(zip(classes, masks, strict=True)):
        write(root / part / f"images/{number}.png", np.uint8(own * 100 + number + len(part) * 5))
        write(root / part / f"masks/{number}.{suffix}", mask)
    return root


def shrunk(classes):
    """With a palette of its own colours, or as plain grey."""
    used, indices = np.unique(2 - classes, return_inverse=True)
    image = Image.fromarray(np.uint8(indices))
    image.putpalette(COLOURS[2 - used].tobytes())
    return image if classes.any() else classes


def is_read_right(part):
    x, y = contents(part)
    return np.array_equal(x[..., 0] // 100, y)


def test_gif_files_of_class_numbers(tmp_path):
    """Pillow writes those of 0 and 2 with the indices 0 and 1."""
    classes, body = [c if n % 2 else c // 2 * 2 for n, c in enumerate(CLASSES)], SEGMENTER.format(3)
    trained = load(scans(tmp_path / "a", classes, classes, "gif"), body)
    assert all(map(is_read_right, trained[:3]))
    some = scans(tmp_path / "b", classes[::2], classes[::2], "gif")
    assert is_read_right(load_test(some, trained, body))


@pytest.mark.parametrize(("factors", "count"), [((0, 1, 1), 2), ((1, 2), 3)])
def test_palettes_of_just_a_file_s_own_colours(tmp_path, factors, count):
    classes = [each * factors[n % len(factors)] for n, each in enumerate(THING)]
    root, body = scans(tmp_path, classes, map(shrunk, classes)), SEGMENTER.format(count)
    trained = load(root, body)
    assert all(map(is_read_right, trained[:3]))
    assert is_read_right(load_test(root, trained, body, seen=True))


def test_palettes_of_one_colour_that_are_filled_up_with_black(tmp_path):
    classes = [each * (1 + n % 2) for n, each in enumerate(THING)]
    masks = [Image.fromarray(COLOURS[each]).quantize() for each in classes]
    assert is_read_right(load(scans(tmp_path, classes, masks), SEGMENTER.format(3)).train)


def test_parts_with_palettes_of_their_own(tmp_path):
    scans(tmp_path, CLASSES, map(with_palette, CLASSES), part="train")
    scans(tmp_path, THING * 2, map(shrunk, THING * 2), part="test")
    assert all(map(is_read_right, load(tmp_path, SEGMENTER.format(3))[:3]))


def test_class_numbers_with_and_without_a_palette(tmp_path):
    masks = [with_palette(each) if n % 2 else each for n, each in enumerate(CLASSES)]
    data = load(scans(tmp_path, CLASSES, masks), SEGMENTER.format(3))
    assert (data.tasks[0].class_names, is_read_right(data.train)) == (("0", "1", "2"), True)


def test_an_inverted_colour_map_changes_no_class(tmp_path):
    masks = [Image.fromarray(255 * each) for each in THING]
    for mask in masks[::2]:
        mask.putpalette(GREYS.ravel()[::-1].repeat(3).tobytes())
    assert is_read_right(load(scans(tmp_path, THING, masks), SEGMENTER.format(2)).train)


def test_one_thing_in_red_and_in_white(tmp_path):
    masks = [COLOURS[2 * each] if n % 2 else 255 * each for n, each in enumerate(THING)]
    with pytest.raises(DataError, match="of 0 and #c80000, and others of 0 and 255"):
        load(scans(tmp_path, THING, masks), SEGMENTER.format(2))


@pytest.mark.parametrize("trained", [("0", "1", "2"), ("#000000", "#008000", "#c80000")])
def test_a_white_thing_needs_a_new_head_of_two_classes(trained):
    with pytest.raises(OtherClassesError) as error:
        named(3, 255 * THING, trained)
    assert (error.value.classes, error.value.are_all_new) == (2, True)


def test_a_white_thing_takes_the_place_of_a_red_one():
    task = named(2, 255 * THING, ("#000000", "#c80000"))
    assert np.array_equal(task.encode(Labels("masks", 255 * THING)), THING)


@pytest.mark.parametrize(
    ("classes", "trained", "later", "message"),
    [
        (3, CLASSES, 255 * THING, "of 0 and 255, and not of 0, 1 and 2"),
        (2, COLOURS[THING], 255 * THING, "of 0 and 255, and not of 0 and #008000"),
        (2, GREYS, THING, "of 0 and 1, and not of 0 and 255"),
    ],
)
def test_later_masks_that_would_be_all_background(classes, trained, later, message):
    with pytest.raises(DataError, match=message):
        named(classes, trained).encode(Labels("masks", later))


@pytest.mark.parametrize(
    ("classes", "masks", "count"),
    [
        (21, GREYS, 2),
        (2, np.where(GREYS < 151, GREYS, 255), 151),
        (21, GREYS % 16 * 17, 16),
        (21, np.uint8([[0, 0, 0], [128, 0, 0], [224, 224, 192]])[CLASSES], 2),
    ],
)
def test_the_classes_that_a_new_head_gets(classes, masks, count):
    with pytest.raises(OtherClassesError) as error:
        named(classes, masks)
    assert error.value.classes == count


@pytest.mark.parametrize("masks", [CLASSES + 1, np.uint8([0, 128, 255])[CLASSES], COLOURS[CLASSES]])
def test_classes_are_written_as_the_masks_were(masks):
    assert np.array_equal(named(3, masks).mask.written(CLASSES), masks)


def test_an_image_with_two_masks(tmp_path):
    """In DRIVE, `mask` has the camera's field of view, and `1st_manual` the vessels."""
    pairs(tmp_path, CLASSES, "images/{}_training.tif", "1st_manual/{}_manual1.png")
    pairs(tmp_path, CLASSES[::-1], "images/{}_training.tif", "mask/{}_training_mask.png")
    with pytest.raises(
        DataError, match=r"0_training\.tif has two masks: .*mask\.png and .*manual1"
    ):
        load(tmp_path, SEGMENTER.format(3))


def test_padding_a_mask_of_another_resolution(tmp_path):
    root = pairs(tmp_path, CLASSES.repeat(2, 1).repeat(2, 2))
    assert is_read_right(load(root, SEGMENTER.format(3) + "; train(fit=pad)").train)
    with pytest.raises(DataError, match="would not lie over its image of 6x6"):
        load(root, "input(12x12x1); conv(3, 1, act=softmax); train(fit=pad)")


@pytest.mark.parametrize(("orientation", "size"), [(1, (333, 335)), (6, (335, 333))])
def test_the_size_of_a_jpeg_that_is_square_once_reduced(tmp_path, orientation, size):
    (exif := Image.Exif())[274] = orientation
    Image.new("L", (335, 333)).save(tmp_path / "a.jpg", exif=exif)
    assert Fitting(name="x", shape=(32, 32, 1)).decode(tmp_path / "a.jpg").size == size


def test_a_jpeg_mask_in_colour_is_refused(tmp_path):
    Image.new("RGB", (8, 8), "red").save(path := tmp_path / "mask.jpg")
    with pytest.raises(DataError, match="JPEG file in colour"):
        MaskColumn(np.array([str(path)]), Fitting(name="x", shape=(8, 8, 1)), None)
