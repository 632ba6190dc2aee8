"""What no single layer covers comes in spelled out, with the module's counts and outputs."""

import pytest

import netspec
from tests.importers.test_torch_attention import (
    as_maps,
    attend,
    attending,
    heads,
    joined,
    learned,
    offsets,
    shifted,
    tokens,
    windows,
)
from tests.importers.torch_models import check_against_module, module, torch

nn, F = torch.nn, torch.nn.functional


def cosines(m, x):
    """Swin V2's, with a bias from a small net."""
    rolled = windows(x.permute(0, 2, 3, 1).roll((-1, -2), (1, 2)))
    bias = torch.cat([m.q_bias, torch.zeros(8), m.v_bias])
    q, k, v = map(heads, F.linear(rolled, m.kernel, bias).chunk(3, -1))
    scores = F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).transpose(-1, -2)
    rows, columns = offsets(2, 3)
    table = m.net(torch.linspace(-1, 2, 30).view(1, 15, 2)).view(-1, 2)
    scores = scores * m.sharpness.clamp(max=0.5).exp()
    scores = scores + 16 * table[(rows + 1) * 5 + columns + 2].permute(2, 0, 1).sigmoid()
    y = m.out(joined(scores.softmax(-1) @ v)).reshape(-1, 2, 2, 2, 3, 8).transpose(2, 3)
    return x + y.reshape(-1, 4, 6, 8).roll((1, 2), (1, 2)).permute(0, 3, 1, 2)


def among_channels(m, x):
    rows = tokens(x + m.places(torch.arange(72.0).view(1, 3, 4, 6).sin().repeat(len(x), 1, 1, 1)))
    q, k, v = m.qkv(rows).reshape(-1, 24, 3, 2, 4).permute(2, 0, 3, 4, 1).unbind(0)
    shares = m.talk((q @ k.transpose(-1, -2) * m.heat).softmax(-1))
    return as_maps(m.out((shares @ v).permute(0, 3, 1, 2).flatten(2)), x)


def without_softmax(m, x):
    q, k, v = map(heads, m.qkv(tokens(x)).relu().chunk(3, -1))
    with torch.autocast("cpu", enabled=False):
        y = torch.einsum("bhnk,bhkv->bhnv", q, k.transpose(-1, -2) @ F.pad(v, (0, 1), value=1))
    return as_maps(m.out(joined(y[..., :-1] / (y[..., -1:] + 0.1))), x)


def token_by_itself(m, x):
    rows = torch.cat([tokens(x), m.token.expand(len(x), -1, -1)], 1) + m.places[:, 1:]
    first, rest = rows[:, :1], rows[:, 1:]
    y = torch.cat([first * 2, m.attention(rest, rows, rows)[0]], 1)
    return y[:, 0] + y.max(1)[0]


def layers_on_windows(m, x):
    tiles = x.unflatten(3, (2, 3)).unflatten(2, (2, 2)).permute(0, 2, 4, 1, 3, 5).flatten(0, 2)
    tiles = m.body(tiles + m.places)
    tiles = tiles * F.adaptive_avg_pool2d(tiles, 1).expand_as(tiles)
    return tiles.reshape(len(x), 4, -1).transpose(1, 2)


def norms(m, x):
    x = m.scale * x.relu() ** 2 + m.bias
    x = (x - x.mean(1, keepdim=True)) / (x.var((1, 2), keepdim=True) + 0.1).sqrt() + m.offset
    x = m.whole(m.rms(x)).clamp(-1, 1.5)
    rows = m.factor * m.mix(x.flatten(2)).transpose(1, 2)
    return torch.maximum(rows.abs(), m.slope(rows) + 1).transpose(1, 2)


def resampling(m, x):
    x = x + F.interpolate(m.places, (4, 6), mode="bicubic", antialias=True)
    x = F.fold(F.unfold(x, 3, padding=1, stride=2).tanh(), (4, 6), 3, padding=1, stride=2)
    x = F.adaptive_avg_pool2d(F.interpolate(x, (7, 9), mode="bicubic"), (4, 5))
    return F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-float("inf")), 3, 2)


def masked(m, x):
    q, k, v = map(heads, m.qkv(tokens(x)).chunk(3, -1))
    near = (torch.arange(24)[:, None] - torch.arange(24)).abs() < 3
    y = F.scaled_dot_product_attention(q, k, v, near)
    y = F.scaled_dot_product_attention(y, k[:, :1], v[:, :1], is_causal=True, enable_gqa=True)
    y = (y @ k.transpose(-1, -2)).masked_fill(~near, -3.0).softmax(-1) @ v
    return as_maps(m.out(joined(y)), x)


def grouped_projection(m, x):
    q, k, v = m.qkv(x).reshape(-1, 2, 12, 24).transpose(2, 3).chunk(3, -1)
    return as_maps(joined(F.scaled_dot_product_attention(q, k, v)), x)


def with_term(term, *shape):
    def forward(m, x):
        return as_maps(attend(m, tokens(x), term(m, x)), x)

    return attending(forward, table=learned(*shape))


def uneven_windows(m, x):
    return as_maps(attend(m, tokens(x).unflatten(1, (6, 4))).flatten(1, 2), x)


def odd_settings(m, x):
    return m.body(x + m.bias).norm(dim=1, keepdim=True)


def written_in_parts(m, x):
    bias, y = m.conv.bias.clone(), x * 2
    bias[1:2].zero_()
    y[:, 2:5] = F.conv2d(x[:, 2:5], m.conv.weight, bias)
    y[:, :, 1:, :-2] += x[:, :1, 1:, 2:]
    y[:, 6:].relu_()
    return y


def voting(m, x):
    votes = torch.stack([m.out(tokens(x)).mean(1), x.amax((2, 3)), x[:, :, 0, 0]])
    return (votes * F.dropout(m.table, 0.1, False).softmax(0)).sum(0) + votes.tanh().mean(0)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow, id=values[0])


@pytest.mark.parametrize(
    ("statement", "model"),
    [
        pytest.param(
            "l2norm",
            module(
                cosines,
                kernel=learned(24, 8),
                q_bias=learned(8),
                v_bias=learned(8),
                sharpness=learned(2, 1, 1),
                net=nn.Sequential(nn.Linear(2, 5), nn.ReLU(), nn.Linear(5, 2)),
                out=nn.Linear(8, 8),
            ),
            id="l2norm",
        ),
        slow(
            "constant(4x6x3); conv",
            attending(
                among_channels,
                places=nn.Conv2d(3, 8, 1),
                talk=nn.Conv2d(2, 2, 1),
                heat=learned(2, 1, 1),
            ),
        ),
        slow("power(-1)", attending(without_softmax)),
        slow(
            "learned(1x26x8)",
            module(
                token_by_itself,
                token=learned(1, 1, 8),
                places=learned(1, 26, 8),
                attention=nn.MultiheadAttention(8, 2, batch_first=True),
            ),
        ),
        slow(
            "conv(4, 1x2x2",
            module(
                layers_on_windows,
                places=learned(1, 8, 2, 3),
                body=nn.Sequential(
                    nn.Conv2d(8, 6, 1), nn.BatchNorm2d(6), nn.GELU(), nn.Conv2d(6, 4, 2, padding=1)
                ),
            ),
        ),
        slow(
            "scale(bias=true, per_channel=false)",
            module(
                norms,
                scale=learned(1),
                bias=learned(1),
                offset=learned(8, 1, 1),
                rms=nn.RMSNorm(6),
                whole=nn.LayerNorm((4, 6)),
                mix=nn.Linear(24, 5),
                factor=learned(8),
                slope=nn.PReLU(),
            ),
        ),
        slow("maxpool(3x3, stride=2", module(resampling, places=learned(1, 8, 3, 3))),
        slow("constant(", attending(masked)),
        slow("project=false", module(grouped_projection, qkv=nn.Conv2d(8, 24, 1, groups=4))),
        slow("softmax", with_term(lambda m, x: m.table, 2, 24, 24)),
        slow("exp", with_term(lambda m, x: m.table.exp(), 2, 24, 24)),
        slow("matmul", with_term(lambda m, x: tokens(x)[:, None, :, :1] * m.table, 24)),
        slow("matmul", attending(uneven_windows)),
        slow(
            "power(0.5)",
            module(
                odd_settings,
                bias=learned(1),
                body=nn.Sequential(
                    nn.Hardtanh(),
                    nn.ConstantPad2d(1, 2.0),
                    nn.Upsample(scale_factor=1.3, mode="bilinear"),
                ),
            ),
        ),
        slow("concat", module(written_in_parts, conv=nn.Conv2d(3, 3, 1))),
        slow("dropout", attending(voting, table=learned(3, 1, 1))),
        slow("lookup", attending(lambda m, x: shifted(m, x, masked=0.0), table=learned(15, 2))),
    ],
)
def test_counts_and_outputs_are_the_modules(statement, model, tmp_path):
    assert statement in check_against_module(model, "4x6x8", tmp_path)


@pytest.mark.parametrize(
    ("forward", "reason"),
    [
        (lambda m, x: attend(m, tokens(x).transpose(0, 1)).transpose(0, 1), "across the batch"),
        (lambda m, x: x - x.mean(0), "along the batch axis"),
        (lambda m, x: x + x.flip(0), "across the batch"),
        (lambda m, x: x + m.table, "not the same for each example"),
        (lambda m, x: x * m.table[:1].sin(), "what `sin` makes of weights"),
        (lambda m, x: m.out(tokens(x)) + m.out.weight[0], "shares a parameter"),
        (lambda m, x: m.out(tokens(x) + m.out.weight[0]), "shares a parameter"),
    ],
)
def test_what_cannot_be_spelled_out_is_refused(forward, reason):
    with pytest.raises(netspec.ModelError) as caught:
        netspec.import_model(attending(forward, table=learned(2, 8, 4, 6)), input_shape="4x6x8")
    assert reason in "\n".join(caught.value.diagnostics[0].notes)


def test_numbers_that_only_the_weights_hold_are_pointed_out():
    model = module(lambda m, x: x + torch.arange(24.0).view(4, 6))
    (warning,) = netspec.load_model(model, "4x6x8").warnings
    assert "only the weights file" in warning.message


def test_parameters_without_gradients_are_frozen(tmp_path):
    def forward(m, x):
        x = F.conv2d(m.body(x), torch.ones(8, 1, 1, 1) / 2, groups=8) * m.factor + m.offset
        return m.head(attend(m, tokens(x) + m.places).mean(1))

    shapes = {"factor": (8, 1, 1), "offset": (6,), "places": (1, 24, 8)}
    model = attending(
        forward,
        body=nn.Sequential(nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8)),
        **{name: learned(*shape) for name, shape in shapes.items()},
    ).requires_grad_(False)
    model.head = nn.Linear(8, 3)
    graph = netspec.loads(check_against_module(model, "4x6x8", tmp_path))
    frozen = [node.kind for node in graph.nodes if node.layer.is_frozen]
    assert frozen == [
        "conv",
        "batchnorm",
        "depthwise",
        "scale",
        "learned",
        "positions",
        "attention",
    ]
    assert netspec.analyze(graph).totals.params == 8 * 3 + 3
