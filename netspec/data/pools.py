"""One part of a source, opened: each example checked, identified and ready to be picked."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from netspec.data.digests import group_digests, rounding_digests
from netspec.data.examples import Array, Examples, are_files, check_finite
from netspec.data.file_cache import Watcher
from netspec.data.image_column import ImageColumn
from netspec.data.masks import MaskColumn
from netspec.data.parts import Column, Lazy, converted
from netspec.data.preprocessing import Fitting, centre, sampled
from netspec.data.scaling import Scaling
from netspec.data.spread import A_SAMPLE
from netspec.data.survey import Survey, has_fractions, joined_ids, survey_of
from netspec.diagnostics import DataError
from netspec.ir.shapes import Shape, shape_text


class Values:
    """One input of some examples, in the data's own numbers."""

    def __init__(self, array: Array, fitting: Fitting, where: str, watch: Watcher | None) -> None:
        self._where = where
        self._column: Array | ImageColumn
        self.size: Shape | None = None
        """Of the images, if all have one."""
        self.sizes: Array | None = None
        if are_files(array):
            self._column = ImageColumn(array, fitting, watch)
            self.survey: Survey = self._column.survey
            self.are_images, self.sizes = True, self._column.sizes
            sizes = np.unique(self.sizes, axis=0)
            if len(sizes) == 1 and fitting.fit == "pad":
                self.size = tuple(sizes[0].tolist())
            return
        self._column = fitting.arrange(array, where)
        with np.errstate(over="ignore", invalid="ignore"):
            self.survey = survey_of(self._column if array.ndim < 4 else array)
        check_finite(self.survey.extremes, "inputs", where)
        self.are_images = fitting.takes_pixels(array.shape[1:], self.survey)
        self.size = self._column.shape[1:3] if len(fitting.shape) == 3 else None
        self.sizes = np.array([self.size]) if self.size else None

    @property
    def positions(self) -> Shape:
        return self._column.shape[1:-1] if isinstance(self._column, np.ndarray) else ()

    def sample(self, rows: Array) -> Array:
        """Some millions of the numbers of those examples."""
        step = 1 + len(rows) * self._column[rows[:1]].size // 2**22
        return self._column[rows[::step]]

    def check_channels(self, scaling: Scaling, rows: Array) -> None:
        if scaling.is_standardised and len(rows) >= A_SAMPLE:
            scaling.check_channels(self.sample(rows), self._where)

    def levels(self, fitting: Fitting, rows: Array) -> Column:
        """Those examples, scaled and fitted."""
        column, level = self._column, fitting.scaling.leveller(self.survey, self._where)
        if isinstance(column, ImageColumn):
            return Lazy(rows, lambda some: level(column[some], some))
        return converted(column, rows, lambda some: fitting.apply(level(column[some], some)))


class Pool:
    def __init__(self, examples: Examples, fittings: Sequence[Fitting], watch: Watcher | None):
        if len(examples.inputs) != len(fittings):
            names = ", ".join(f"`{fitting.name}`" for fitting in fittings)
            raise DataError(
                f"{examples.name} has one input, but the net has {len(fittings)}",
                help=f"give an .npz file with the keys {names}",
            )
        self.name = examples.name
        self.groups = None if examples.groups is None else group_digests(examples.groups)
        pairs = zip(examples.inputs, fittings, strict=True)
        self.inputs = [Values(array, fitting, self.name, watch) for array, fitting in pairs]
        self.ids = _ids(examples, [values.survey for values in self.inputs], self.groups)
        """For each example: a `Survey`'s two digests, then all others that it may be known by."""

    def check_scale(self, fittings: Sequence[Fitting], rows: Array, same_source: bool) -> None:
        for values, fitting in zip(self.inputs, fittings, strict=True):
            fitting.scaling.check(values.survey.take(rows), self.name, same_source)
            values.check_channels(fitting.scaling, rows)

    def mask_labels(
        self,
        masks: MaskColumn,
        rows: Array,
        numbered: Callable[[Array], Array],
        covering: tuple[Fitting, Shape, tuple[float, ...] | None],
    ) -> Column:
        """`numbered` makes classes of codes. `covering` is as for `position_labels`."""
        sizes = self.inputs[0].sizes
        assert sizes is not None
        stretch = np.log(masks.sizes / sizes)
        for row in np.flatnonzero(np.abs(stretch[:, 0] - stretch[:, 1]) > 0.03).tolist():
            raise DataError(
                f"the mask {masks.paths[row]} is {shape_text(masks.sizes[row].tolist())},"
                f" but its image is {shape_text(sizes[row].tolist())}"
            )
        fitting = covering[0]
        for row in np.flatnonzero((masks.sizes != sizes).any(axis=1)).tolist():
            mask, image = (tuple(each[row].tolist()) for each in (masks.sizes, sizes))
            inner = [fitting.inner_size(each, fitting.fitted_shape[:2]) for each in (mask, image)]
            if np.ptp(inner, axis=0).max() > 1:
                raise DataError(
                    f"the mask {masks.paths[row]} is {shape_text(mask)}, and once padded would"
                    f" not lie over its image of {shape_text(image)}",
                    help="give it the size of its image, or use fit=resize",
                )
        return Lazy(rows, lambda some: _covered(numbered(masks[some]), *covering))

    def position_labels(
        self,
        labels: Array,
        rows: Array,
        fitting: Fitting,
        output: tuple[str, Shape],
        stride: tuple[float, ...] | None,
        blank: int,
    ) -> Column:
        """Labels for the positions of an output, which has a name and those sizes."""
        name, positions = output
        size, image = labels.shape[1 : len(positions) + 1], self.inputs[0].positions
        if size == positions and image == fitting.fitted_shape[:-1]:
            return np.asarray(labels[rows])
        if size == image and len(size) == 2:
            return converted(
                labels,
                rows,
                lambda some: _covered(
                    fitting.place(labels[some], nearest=labels.dtype.kind == "i", blank=blank),
                    fitting,
                    positions,
                    stride,
                ),
            )
        raise DataError(
            f"{self.name} has labels of {shape_text(size)} for inputs of"
            f" {shape_text(image)}, but the output `{name}` has {shape_text(positions)}"
            f" positions for inputs of {shape_text(fitting.shape[:-1])}",
            help="give labels of the size of their images" if len(size) == 2 else "",
        )


def _ids(examples: Examples, surveys: Sequence[Survey], groups: Array | None) -> Array:
    ids = joined_ids(tuple(surveys))
    columns, own = [ids], ids[:, 0]
    rounds = [*map(has_fractions, examples.inputs)]
    if any(rounds):
        others = [each.ids[:, 0] for each, has in zip(surveys, rounds, strict=True) if not has]
        floats = [*compress(examples.inputs, rounds)]
        columns += rounding_digests(floats, own, sum(others, np.zeros_like(own)))
    if examples.marks is not None:
        columns.append(np.where(examples.marks, examples.marks, own[:, None]))
    return np.column_stack(columns if groups is None else [*columns, groups])


def _covered(
    labels: Array, fitting: Fitting, positions: Shape, stride: tuple[float, ...] | None
) -> Array:
    """Position labels that are fitted as their images are, cut to the cells that the output covers.

    Unpadded windows lose a border (the U-Net), and strides leave fewer positions than pixels.
    """
    covered, cells = [], []
    for axis, count in enumerate(positions):
        side, margin = fitting.shape[axis], fitting.fitted_shape[axis] - fitting.shape[axis]
        span = min(side, round(count * stride[axis])) if stride else side
        covered.append(span + margin)
        cells.append(count + margin * count // span)
    return sampled(centre(labels, tuple(covered)), tuple(cells))
