"""Attention, learned positions and the class token."""

# mypy: allow-subclassing-any
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from netspec.codegen.tiling import Tiling
from netspec.codegen.torch.custom.initializers import init


class Windows(Tiling):
    """Cuts maps into windows, and joins them."""

    @property
    def order(self) -> list[int]:
        """Of the axes of tiled maps: batch, windows, cells, channels."""
        end = len(self.tiles) + 2
        cells = range(3, end, 3)
        return [0, *(a for a in range(2, end) if a not in cells), *cells, 1]

    def split(self, x: Tensor) -> Tensor:
        """(batch, channels, *positions) to (batch, windows, cells, channels)."""
        zeros = [(0, n - x.shape[axis]) for axis, n in enumerate(self.padded, 2)]
        if any(after for _, after in zeros):
            x = nn.functional.pad(x, [cells for pair in zeros[::-1] for cells in pair])
        x = self.rolled(x, -1).reshape(*x.shape[:2], *self.tiles).permute(self.order)
        return x.reshape(-1, self.count, prod(self.sizes), x.shape[-1])

    def join(self, x: Tensor) -> Tensor:
        shape = (-1, x.shape[-1], *self.tiles)
        x = x.reshape([shape[axis] for axis in self.order])
        x = x.permute([self.order.index(axis) for axis in range(len(shape))])
        x = self.rolled(x.reshape(*shape[:2], *self.padded), 1)
        return x[(..., *map(slice, self.lengths))]

    def rolled(self, x: Tensor, direction: int) -> Tensor:
        shifts = [direction * shift for shift in self.shifts]
        return x.roll(shifts, [*range(2, x.dim())]) if any(shifts) else x

    def mask(self, device: torch.device) -> Tensor:
        """-100 between cells that only the shift has brought together."""
        region = torch.zeros(1, 1, device=device)
        for length, shift in zip(self.padded, self.shifts, strict=True):
            wraps = torch.arange(length, device=device) < shift
            region = 2 * region[..., None] + wraps
        region = self.split(region)[0, :, None]
        return -100.0 * (region != region.mT)


class WindowAttention(nn.Module):
    """Multi-head attention among all positions, or within windows.

    Keys and values come from x, or from a second tensor. `channels` are those of the
    two, and of the result. Without them there are no projections, and the channels hold
    the queries, the keys and the values. `offsets` is the shape of the relative bias.
    """

    def __init__(
        self,
        heads: int,
        key_size: int,
        value_size: int | None = None,
        channels: Any = None,
        window: int | tuple[int, ...] | None = None,
        shift: int | tuple[int, ...] = 0,
        dilation: int | tuple[int, ...] = 1,
        offsets: tuple[int, ...] | None = None,
        signed: bool = True,
        scale: float | None = None,
        qkv_bias: bool = True,
        bias: bool = True,
        dropout: float = 0.0,
        weight: Any = "glorot_uniform",
    ) -> None:
        super().__init__()
        self.heads, self.signed, self.scale = heads, signed, scale
        self.dropout, self.projects = dropout, bool(channels)
        self.partition = window, shift, dilation
        self.keys, self.values = heads * key_size, heads * (value_size or key_size)
        if channels:
            own, theirs, units = [channels] * 3 if type(channels) is int else channels
            self.query = init(nn.Linear(own, self.keys, qkv_bias), weight)
            self.key = init(nn.Linear(theirs, self.keys, qkv_bias), weight)
            self.value = init(nn.Linear(theirs, self.values, qkv_bias), weight)
            self.output = init(nn.Linear(self.values, units, bias), weight)
        self.table = nn.Parameter(torch.zeros(heads, *offsets)) if offsets else None

    def forward(self, x: Tensor, keys: Tensor | None = None) -> Tensor:
        own = Windows(x.shape[2:], *self.partition)
        theirs = own if keys is None else Windows(keys.shape[2:], *self.partition)
        x = own.split(x)
        source = x if keys is None else theirs.split(keys)
        if self.projects:
            q, k, v = self.query(x), self.key(source), self.value(source)
        else:
            q, source = x[..., : self.keys], source[..., -self.keys - self.values :]
            k, v = source.split([self.keys, self.values], -1)
        y = nn.functional.scaled_dot_product_attention(
            *map(self.by_head, (q, k, v)),
            attn_mask=self.added_scores(own, theirs, q),
            dropout_p=self.dropout * self.training,
            scale=self.scale,
        )
        y = y.unflatten(1, (own.count, self.heads)).transpose(2, 3).flatten(3)
        return own.join(self.output(y) if self.projects else y)

    def by_head(self, x: Tensor) -> Tensor:
        """(batch, windows * heads, cells, size): the fused kernels take four axes."""
        return x.unflatten(3, (self.heads, -1)).transpose(2, 3).flatten(1, 2)

    def added_scores(self, own: Windows, theirs: Windows, q: Tensor) -> Tensor | None:
        terms = [own.mask(q.device)] if any(own.shifts) else []
        if self.table is not None:
            terms.append(self.relative_bias(self.table, own.sizes, theirs.sizes))
        if not terms:
            return None
        scores = sum(terms[1:], terms[0]).expand(own.count, self.heads, -1, -1)
        return scores.flatten(0, 1)[None].to(q.dtype)

    def relative_bias(self, table: Tensor, queries: Any, keys: Any) -> Tensor:
        """(heads, queries, keys). The queries are spread evenly over the keys."""
        entry = torch.zeros(1, 1, dtype=torch.long, device=table.device)
        for n, m, entries in zip(queries, keys, table.shape[1:], strict=True):
            cells = torch.arange(m, device=table.device)
            offset = cells[:: -(-m // n), None] - cells
            offset = offset + m - 1 if self.signed else offset.abs()
            entry = entry[:, None, :, None] * entries + offset[None, :, None, :]
            entry = entry.flatten(2).flatten(0, 1)
        return table.flatten(1)[:, entry]


class Positions(nn.Module):
    """Adds a learned number to each value."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(shape))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.table


class ClassToken(nn.Module):
    """Lays the positions in one row, behind `count` learned ones."""

    def __init__(self, channels: int, count: int = 1) -> None:
        super().__init__()
        self.tokens = nn.Parameter(0.02 * torch.randn(channels, count))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.tokens.to(x.dtype).expand(x.shape[0], -1, -1)
        return torch.cat([tokens, x.flatten(2)], 2)
