"""Attention, learned positions and the class token."""

# mypy: allow-subclassing-any, allow-untyped-decorators
from math import prod
from typing import Any

import keras
from keras import layers, ops

from netspec.codegen.tiling import Tiling


class Windows(Tiling):
    """Cuts maps into windows, and joins them."""

    @property
    def order(self) -> list[int]:
        """Of the axes of tiled maps: batch, windows, cells, channels."""
        end = len(self.tiles) + 1
        cells = range(2, end, 3)
        return [*(a for a in range(end) if a not in cells), *cells, end]

    def split(self, x: Any) -> Any:
        """(batch, *positions, channels) to (batch, windows, cells, channels)."""
        channels = x.shape[-1]
        zeros = [(0, n - x.shape[axis]) for axis, n in enumerate(self.padded, 1)]
        if any(after for _, after in zeros):
            x = ops.pad(x, [(0, 0), *zeros, (0, 0)])
        if self.count > 1:
            x = ops.reshape(self.rolled(x, -1), (-1, *self.tiles, channels))
            x = ops.transpose(x, self.order)
        return ops.reshape(x, (-1, self.count, prod(self.sizes), channels))

    def join(self, x: Any) -> Any:
        channels = x.shape[-1]
        if self.count > 1:
            shape = (-1, *self.tiles, channels)
            x = ops.reshape(x, [shape[axis] for axis in self.order])
            x = ops.transpose(x, [self.order.index(a) for a in range(len(shape))])
        x = self.rolled(ops.reshape(x, (-1, *self.padded, channels)), 1)
        return x[(slice(None), *map(slice, self.lengths))]

    def rolled(self, x: Any, direction: int) -> Any:
        for axis, shift in enumerate(self.shifts, 1):
            if shift:
                first, last = ops.split(x, [-direction * shift % x.shape[axis]], axis)
                x = ops.concatenate([last, first], axis)
        return x

    def mask(self) -> Any:
        """-100 between cells that only the shift has brought together."""
        region = ops.zeros((1,), "int32")
        for length, shift in zip(self.padded, self.shifts, strict=True):
            wraps = ops.cast(ops.arange(length) < shift, "int32")
            region = 2 * region[..., None] + wraps
        region = self.split(region[..., None])[0, :, None]
        apart = ops.not_equal(region, ops.swapaxes(region, 2, 3))
        return -100 * ops.cast(apart, "float32")


@keras.saving.register_keras_serializable("netspec")
class WindowAttention(layers.Layer):
    """Multi-head attention among all positions, or within windows.

    It takes x, or [x, keys]. Without `units` it has no projections, and the channels
    hold the queries, the keys and the values.
    Weights: a kernel (inputs, outputs) and a bias for the queries, the keys, the values
    and the result; then the relative bias, table (*offsets, heads).
    """

    def __init__(
        self,
        heads: int,
        key_size: int,
        value_size: int | None = None,
        units: int | None = None,
        window: int | tuple[int, ...] | None = None,
        shift: int | tuple[int, ...] = 0,
        dilation: int | tuple[int, ...] = 1,
        relative: str | None = None,
        scale: float | None = None,
        qkv_bias: bool = True,
        use_bias: bool = True,
        dropout: float = 0.0,
        kernel_initializer: Any = "glorot_uniform",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.key_size = key_size
        self.value_size = value_size or key_size
        self.units = units
        self.window = window
        self.shift = shift
        self.dilation = dilation
        self.relative = relative
        self.scale = scale
        self.qkv_bias = qkv_bias
        self.use_bias = use_bias
        self.dropout = dropout
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        if dropout:
            self.seeds = keras.random.SeedGenerator()

    def build(self, shapes: Any) -> None:
        shape, source = (shapes, shapes) if isinstance(shapes[-1], int) else shapes
        keys, values = self.heads * self.key_size, self.heads * self.value_size
        if self.units:
            self.add_projection("query_", shape[-1], keys, self.qkv_bias)
            self.add_projection("key_", source[-1], keys, self.qkv_bias)
            self.add_projection("value_", source[-1], values, self.qkv_bias)
            self.add_projection("", values, self.units, self.use_bias)
        if self.relative:
            sizes = self.windows(source).sizes
            offsets = [2 * n - 1 for n in sizes] if self.relative == "signed" else sizes
            self.table = self.add_weight((*offsets, self.heads), "zeros", name="table")

    def add_projection(self, prefix: str, inputs: int, units: int, bias: bool) -> None:
        # An initializer draws the same numbers each time, and its copy draws others.
        start = keras.initializers.get(self.get_config()["kernel_initializer"])
        name = f"{prefix}kernel"
        setattr(self, name, self.add_weight((inputs, units), start, name=name))
        if bias:
            name = f"{prefix}bias"
            setattr(self, name, self.add_weight((units,), "zeros", name=name))

    def project(self, prefix: str, x: Any) -> Any:
        x = ops.matmul(x, getattr(self, f"{prefix}kernel"))
        bias = getattr(self, f"{prefix}bias", None)
        return x if bias is None else x + bias

    def windows(self, shape: Any) -> Windows:
        return Windows(shape[1:-1], self.window, self.shift, self.dilation)

    def call(self, inputs: Any, training: bool = False) -> Any:
        x, *keys = inputs if isinstance(inputs, list | tuple) else [inputs]
        own, theirs = self.windows(x.shape), self.windows((x, *keys)[-1].shape)
        x = own.split(x)
        source = theirs.split(keys[0]) if keys else x
        if self.units:
            q = self.project("query_", x)
            k, v = self.project("key_", source), self.project("value_", source)
        else:
            width, values = self.heads * self.key_size, self.heads * self.value_size
            q = x[..., :width]
            k, v = source[..., -width - values : -values], source[..., -values:]
        q, k, v = map(self.by_head, (q * (self.scale or self.key_size**-0.5), k, v))
        scores = ops.cast(ops.matmul(q, ops.swapaxes(k, 3, 4)), "float32")
        if self.relative:
            scores += self.relative_bias(own.sizes, theirs.sizes)
        if any(own.shifts):
            scores += own.mask()
        shares = ops.cast(ops.softmax(scores), self.compute_dtype)
        if training and self.dropout:
            shares = keras.random.dropout(shares, self.dropout, seed=self.seeds)
        y = ops.swapaxes(ops.matmul(shares, v), 2, 3)
        y = ops.reshape(y, (-1, *x.shape[1:3], self.heads * self.value_size))
        return own.join(self.project("", y) if self.units else y)

    def by_head(self, x: Any) -> Any:
        """(batch, windows, heads, cells, size)."""
        shape = (-1, *x.shape[1:3], self.heads, x.shape[-1] // self.heads)
        return ops.swapaxes(ops.reshape(x, shape), 2, 3)

    def relative_bias(self, queries: Any, keys: Any) -> Any:
        """(heads, queries, keys). The queries are spread evenly over the keys."""
        entry = ops.zeros((1, 1), "int32")
        for n, m, entries in zip(queries, keys, self.table.shape[:-1], strict=True):
            offset = ops.arange(n)[:, None] * -(-m // n) - ops.arange(m)
            offset = offset + m - 1 if self.relative == "signed" else ops.abs(offset)
            entry = entry[:, None, :, None] * entries + offset[None, :, None, :]
            entry = ops.reshape(entry, (entry.shape[0] * n, -1))
        table = ops.reshape(ops.cast(self.table, "float32"), (-1, self.heads))
        return ops.take(ops.transpose(table), entry, axis=1)

    def compute_output_shape(self, shapes: Any) -> Any:
        shape = shapes if isinstance(shapes[-1], int) else shapes[0]
        return (*shape[:-1], self.units or self.heads * self.value_size)

    def get_config(self) -> dict[str, Any]:
        names = ["heads", "key_size", "value_size", "units", "window", "shift"]
        names += ["dilation", "relative", "scale", "qkv_bias", "use_bias", "dropout"]
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in names},
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
        }


@keras.saving.register_keras_serializable("netspec")
class Positions(layers.Layer):
    """Adds a learned number to each value. Weights: table (*positions, channels)."""

    def build(self, shape: Any) -> None:
        start = keras.initializers.RandomNormal(stddev=0.02)
        self.table = self.add_weight(shape[1:], start, name="table")

    def call(self, x: Any) -> Any:
        return x + self.table

    def compute_output_shape(self, shape: Any) -> Any:
        return shape


@keras.saving.register_keras_serializable("netspec")
class ClassToken(layers.Layer):
    """Lays the positions in one row, behind `count` learned ones.

    Weights: tokens (count, channels).
    """

    def __init__(self, count: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count

    def build(self, shape: Any) -> None:
        start = keras.initializers.RandomNormal(stddev=0.02)
        self.tokens = self.add_weight((self.count, shape[-1]), start, name="tokens")

    def call(self, x: Any) -> Any:
        x = ops.reshape(x, (-1, prod(x.shape[1:-1]), x.shape[-1]))
        return ops.concatenate([ops.zeros_like(x[:, :1]) + self.tokens, x], 1)

    def compute_output_shape(self, shape: Any) -> Any:
        return (shape[0], self.count + prod(shape[1:-1]), shape[-1])
