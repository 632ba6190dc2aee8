"""Attention as PyTorch models spell it, against the modules' own counts and outputs."""

import pytest

from tests.importers.torch_models import check_against_module, module, torch

nn, F = torch.nn, torch.nn.functional


def learned(*shape):
    return nn.Parameter(torch.randn(*shape, generator=torch.Generator().manual_seed(2)))


def tokens(x):
    return x.flatten(2).transpose(1, 2)


def heads(x, count=2):
    return x.unflatten(-1, (count, -1)).transpose(-2, -3)


def joined(x):
    return x.transpose(-2, -3).flatten(-2)


def attend(m, x, term=None, scale=0.5):
    """Spelled out, on (..., tokens, 8)."""
    q, k, v = map(heads, m.qkv(x).chunk(3, -1))
    scores = (q * scale) @ k.transpose(-1, -2)
    return m.out(joined((scores if term is None else scores + term).softmax(-1) @ v))


def attending(forward, **parts):
    return module(forward, **{"qkv": nn.Linear(8, 24), "out": nn.Linear(8, 8), **parts})


def as_maps(rows, x):
    return rows.transpose(1, 2).unflatten(2, x.shape[2:])


def offsets(height, width):
    """Between all cells of a window, by axis."""
    at = torch.cartesian_prod(torch.arange(height), torch.arange(width))
    return (at[:, None] - at).unbind(-1)


def windows(x):
    """4x6 maps, channels last, as windows of 2x3 along the batch axis."""
    return x.unflatten(2, (2, 3)).unflatten(1, (2, 2)).transpose(2, 3).reshape(-1, 6, x.shape[-1])


def shifted(m, x, masked=-100.0):
    regions = x.new_zeros(1, 4, 6, 1)
    regions[:, -1:] += 1
    regions[:, :, -2:] += 2
    regions = windows(regions)
    mask = (regions != regions.transpose(1, 2)) * masked
    rows, columns = offsets(2, 3)
    bias = m.table[(rows + 1) * 5 + columns + 2].permute(2, 0, 1)
    rolled = windows(x.permute(0, 2, 3, 1).roll((-1, -2), (1, 2))).unflatten(0, (-1, 4))
    y = attend(m, rolled, bias + mask[:, None]).reshape(-1, 2, 2, 2, 3, 8).transpose(2, 3)
    return y.reshape(-1, 4, 6, 8).roll((1, 2), (1, 2)).permute(0, 3, 1, 2)


def grid(m, x):
    cells = x.reshape(-1, 8, 2, 2, 3, 2).permute(0, 3, 5, 2, 4, 1).reshape(-1, 6, 8)
    cells = cells + attend(m, m.norm(cells))
    return cells.reshape(-1, 2, 2, 2, 3, 8).permute(0, 5, 3, 1, 4, 2).reshape(x.shape)


def vit(m, x):
    first = [each.expand(len(x), -1, -1) for each in (m.first, m.second)]
    return m.encoder(torch.cat([*first, tokens(x)], 1) + m.places)[:, 0]


def sequence_first(m, x):
    rows = tokens(x + F.interpolate(m.places, x.shape[2:], mode="bicubic")).transpose(0, 1)
    return (rows + m.attention(rows, rows, rows)[0]).transpose(0, 1).mean(1)


def reduced(m, x):
    k, v = map(heads, m.kv(tokens(m.reduce(x))).chunk(2, -1))
    y = F.scaled_dot_product_attention(heads(m.q(tokens(x))), k, v, scale=0.3)
    return as_maps(m.out(joined(y)), x)


def with_norms(m, x):
    rows = m.qkv(tokens(x))
    q, k, v = heads(m.norm(rows.flatten(0, 1)).view_as(rows)).split([3, 3, 6], -1)
    rows, columns = offsets(4, 6)
    scores = torch.einsum("bhid,bhjd->bhij", q, k) / 3**0.5
    scores = scores + m.table[:, rows.abs() * 6 + columns.abs()]
    return as_maps(joined(torch.einsum("bhij,bhjd->bhid", scores.softmax(-1), v)), x)


def merged(m, x):
    x = attend(m, tokens(x)).unflatten(1, (4, 6))
    x = torch.cat([x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)], -1)
    return m.dense(m.norm(x)).permute(0, 3, 1, 2)


def values_read_twice(m, x):
    q, k, v = (each(tokens(x)) for each in (m.q, m.k, m.v))
    return as_maps(m.out(joined(F.scaled_dot_product_attention(*map(heads, (q, k, v))))) + v, x)


MODELS = {
    "class_token(count=2)": module(
        vit,
        first=learned(1, 1, 8),
        second=learned(1, 1, 8),
        places=learned(1, 26, 8),
        encoder=nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True),
    ),
    "positions": module(
        sequence_first, places=learned(1, 8, 4, 6), attention=nn.MultiheadAttention(8, 4)
    ),
    "attention(2, window=2x3, shift=1x2, relative=signed)": attending(
        shifted, table=learned(15, 2)
    ),
    "attention(2, window=2x3, dilation=2)": attending(grid, norm=nn.LayerNorm(8)),
    "attention(2, scale=0.3, keys=": module(
        reduced,
        reduce=nn.Conv2d(8, 5, 2, 2),
        q=nn.Linear(8, 8),
        kv=nn.Linear(5, 16),
        out=nn.Linear(8, 8),
    ),
    "relative=absolute, project=false)": attending(
        with_norms, norm=nn.BatchNorm1d(24), table=learned(2, 24)
    ),
    "space_to_depth(2)": attending(merged, norm=nn.LayerNorm(32), dense=nn.Linear(32, 5)),
    "attention(2, project=false": module(
        values_read_twice, **{name: nn.Linear(8, 8) for name in ("q", "k", "v", "out")}
    ),
}


@pytest.mark.parametrize("statement", MODELS)
def test_attention_is_found_by_what_it_computes(statement, tmp_path):
    text = check_against_module(MODELS[statement], "4x6x8", tmp_path)
    assert statement in text
    assert "reshape" not in text
