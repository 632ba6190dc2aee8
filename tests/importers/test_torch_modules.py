"""PyTorch modules, read directly."""

import json

import pytest

import netspec
from netspec import ModelError
from tests.importers.torch_models import check_against_module, module, torch

nn, F = torch.nn, torch.nn.functional


def idioms():
    def forward(m, x):
        x = m.stem((x - m.mean[:, None, None]) / 0.25)
        gate = m.excite(x.mean((2, 3))).view(x.size(0), -1, 1, 1)
        left, right = (x * gate.expand_as(x)).chunk(2, dim=1)
        x = torch.cat([m.path(right), 1 - left], 1)
        n, c, h, w = x.shape
        x = x.view(n, 2, c // 2, h, w).transpose(1, 2).contiguous().view(n, -1, h, w)
        x = x + (m.gamma * m.mix(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)
        return m.head(m.resize(F.pad(x, (1, 0, 0, 1))).flatten(1))

    made = module(
        forward,
        stem=nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.GroupNorm(2, 8), nn.SiLU(inplace=True)),
        excite=nn.Sequential(nn.Linear(8, 4), nn.ReLU6(), nn.Linear(4, 8), nn.Hardsigmoid()),
        path=nn.Sequential(nn.Conv2d(4, 4, 2, padding="same", groups=4), nn.PReLU(4)),
        mix=nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8), nn.GELU("tanh"), nn.LayerNorm(8)),
        gamma=nn.Parameter(torch.ones(8)),
        resize=nn.Sequential(
            nn.AvgPool2d(3, 2, 1),
            nn.PixelShuffle(2),
            nn.ConvTranspose2d(2, 3, 3, 2, 1, 1),
            nn.MaxPool2d(3, 2, ceil_mode=True),
            nn.Upsample(scale_factor=2),
            nn.Upsample(size=(13, 15), mode="bilinear"),
            nn.Conv2d(3, 3, 3, padding=2, dilation=2, padding_mode="reflect"),
            nn.InstanceNorm2d(3, affine=True),
            nn.AdaptiveAvgPool2d((2, 2)),
            nn.Dropout2d(),
            nn.Upsample(size=4, mode="bilinear", align_corners=True),
            nn.PixelUnshuffle(2),
        ),
        head=nn.Sequential(nn.Dropout(), nn.Linear(48, 5), nn.LogSoftmax(1)),
    )
    made.register_buffer("mean", torch.tensor([0.4, 0.5, 0.6]))
    return made


def selective_kernels():
    def forward(m, x):
        paths = torch.stack([m.a(x), m.b(x)], 1)
        scores = m.score(paths.sum(1).mean((2, 3), keepdim=True))
        return (paths * scores.view(-1, 2, 4, 1, 1).softmax(1)).sum(1)

    a, b = nn.Conv2d(3, 4, 1), nn.Conv2d(3, 4, 3, padding=1)
    return module(forward, a=a, b=b, score=nn.Conv2d(4, 8, 1))


def in_place():
    def forward(m, x):
        y = m.conv(x)
        same = y.view(y.shape)
        same.relu_()
        return {"sum": torch.add(y, x, alpha=2) + x[:, :, :, :].tanh() + x, "part": y[:, 1:, ::2]}

    return module(forward, conv=nn.Conv2d(3, 3, 1))


def shared():
    conv = nn.Conv1d(2, 2, 3)
    return nn.Sequential(conv, nn.ELU(), conv, nn.BatchNorm1d(2, affine=False), nn.MaxPool1d(2))


def volumes():
    first = nn.Conv3d(2, 4, (1, 3, 3), (1, 2, 2), groups=2)
    return nn.Sequential(first, nn.BatchNorm3d(4), nn.LeakyReLU(0.3), nn.AdaptiveMaxPool3d(1))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (idioms, "16x16x3"),
        (selective_kernels, "5x6x3"),
        (in_place, "4x5x3"),
        (shared, "12x2"),
        (volumes, "3x7x7x2"),
    ],
)
def test_counts_and_outputs_are_the_modules(tmp_path, make, shape):
    check_against_module(make(), shape, tmp_path)


def bottleneck(channels):
    path = nn.Sequential(
        nn.Conv2d(channels, channels // 4, 1), nn.Conv2d(channels // 4, channels, 1)
    )
    return module(lambda m, x: (m.path(x) + x).relu(), "Bottleneck", path=path)


def test_blocks_are_named_after_classes_and_looped_over(tmp_path):
    stages = [
        nn.Sequential(nn.Conv2d(before, after, 1), *(bottleneck(after) for _ in range(count)))
        for before, after, count in [(3, 16, 2), (16, 32, 3), (32, 48, 2)]
    ]
    text = check_against_module(nn.Sequential(*stages), "4x4x3", tmp_path)
    assert "block Bottleneck(filters) {" in text
    assert "conv(4 * filters, 1x1)" in text
    assert "in [(4, 2), (8, 3), (12, 2)]" in text


def test_a_dense_block_repeats_one_layer(tmp_path):
    def forward(m, x):
        maps = [x]
        for layer in m.layers:
            maps.append(layer(torch.cat(maps, 1)))
        return torch.cat(maps, 1)

    layers = [
        module(lambda m, x: m.conv(x.relu()), "DenseLayer", conv=nn.Conv2d(3 + 2 * n, 2, 1))
        for n in range(5)
    ]
    model = module(forward, layers=nn.ModuleList(layers))
    assert "repeat 5 { DenseLayer }" in check_against_module(model, "4x4x3", tmp_path)


def test_a_varying_number_of_branches_is_a_parameter(tmp_path):
    def mixed(parts):
        size = 12 // parts
        convs = nn.ModuleList(nn.Conv2d(size, size, 3 + 2 * n, 2, 1 + n) for n in range(parts))

        def forward(m, x):
            return torch.cat([c(y) for c, y in zip(m.convs, x.chunk(parts, 1), strict=True)], 1)

        return nn.Sequential(module(forward, "Mixed", convs=convs), nn.BatchNorm2d(12))

    model = nn.Sequential(mixed(2), mixed(3), mixed(2))
    text = check_against_module(model, "16x16x12", tmp_path)
    assert text.count("block ") == 1
    assert "for n in range(parts)" in text


def test_a_block_has_labels_of_its_own(tmp_path):
    def forward(m, x):
        a = m.a(x)
        return (m.b(a + x) * a + x) * a

    units = (module(forward, "Conv", a=nn.Conv2d(2, 2, 1), b=nn.Conv2d(2, 2, 1)) for _ in range(2))
    text = check_against_module(nn.Sequential(*units), "3x3x2", tmp_path)
    assert "repeat 2 { ConvBlock }" in text


def test_layers_keep_their_names_and_the_module_its_mode():
    model = module(
        lambda m, x: m.body(x), body=nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))
    )
    model.body[1].eval()
    graph = netspec.load_model(model, "8x8x3")
    assert [node.name for node in graph.nodes] == ["x", "body_0", "body_1"]
    assert [each.training for each in model.modules()] == [True, True, True, False]


def test_standardised_kernels_and_response_norms_are_layers(tmp_path):
    def standardised(conv, x, gain=None):
        rows = conv.weight.reshape(1, conv.out_channels, -1)
        gain = None if gain is None else (gain * (1.5 / rows.shape[-1] ** 0.5)).view(-1)
        rows = F.batch_norm(rows, None, None, gain, training=True, momentum=0.0, eps=1e-3)
        return F.conv2d(x, rows.reshape_as(conv.weight), conv.bias, groups=conv.groups)

    def forward(m, x):
        x = standardised(m.second, standardised(m.first, x).tanh(), m.gain)
        norms = x.norm(p=2, dim=(2, 3), keepdim=True)
        x = x + torch.addcmul(m.a, m.b, x * (norms / (norms.mean(1, keepdim=True) + 0.5)))
        x = x.permute(0, 2, 3, 1)
        norms = torch.norm(x, p=2, dim=(1, 2), keepdim=True)
        x = m.c * (x * (norms / (norms.mean(-1, keepdim=True) + 1e-6))) + m.d + x
        return m.rest(x.permute(0, 3, 1, 2) * m.one)

    shapes = {"gain": (4, 1, 1, 1), "a": (4, 1, 1), "b": (4, 1, 1), "c": 4, "d": 4, "one": ()}
    model = module(
        forward,
        first=nn.Conv2d(3, 4, 2, bias=False),
        second=nn.Conv2d(4, 4, 3, groups=2),
        rest=nn.Sequential(
            nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2, dilation=2),
            nn.InstanceNorm2d(6),
            nn.Upsample(size=(15, 17)),
            nn.GroupNorm(2, 6, affine=False),
        ),
        **{name: nn.Parameter(torch.ones(shape)) for name, shape in shapes.items()},
    )
    graph = netspec.loads(check_against_module(model, "8x8x3", tmp_path))
    assert [str(node.layer) for node in graph.nodes[1:6]] == [
        "conv(4, 2x2, bias=false, act=tanh, standardize=true, epsilon=0.001)",
        "conv(4, 3x3, groups=2, standardize=true, gain=1.5, epsilon=0.001)",
        "grn(epsilon=0.5)",
        "grn",
        "scale(per_channel=false)",
    ]


def overwrite_a_part(m, x):
    y = x.tanh()
    y[:, :, ::2].relu_()
    return y


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (nn.MaxPool2d(2, dilation=2), "dilation"),
        (nn.AvgPool2d(2, divisor_override=3), "divisor_override=3"),
        (nn.ELU(0.5), "alpha=0.5"),
        (nn.Hardtanh(-1e4, 1), "clips to -10000..1"),
        (nn.BatchNorm2d(2, track_running_stats=False), "statistics from the batch"),
        (nn.utils.parametrizations.weight_norm(nn.Conv2d(2, 2, 1)), "computed from other weights"),
        (module(lambda m, x: x + torch.rand(2, 1, 1)), "random numbers"),
        (module(lambda m, x: x.transpose(0, 1)), "batch axis"),
        (module(lambda m, x: x.reshape(-1, 8)), "batch axis"),
        (module(lambda m, x: x.long()), "only floating point"),
        (module(overwrite_a_part), "changed in place"),
    ],
)
def test_what_netspec_cannot_say_is_refused(model, reason):
    with pytest.raises(ModelError) as refused:
        netspec.load_model(model, "8x8x2")
    assert reason in str(refused.value)


def test_the_configuration_gives_size_and_pixels():
    model = nn.Conv2d(3, 4, 3)
    model.pretrained_cfg = {"input_size": (3, 10, 12), "mean": (0.5, 0.4, 0.3), "std": (1, 2, 3)}
    (start,) = netspec.load(model).inputs
    assert (start.shape, start.layer.mean, start.layer.std) == (
        (10, 12, 3),
        (0.5, 0.4, 0.3),
        (1, 2, 3),
    )
    assert netspec.load_model(model, "5x5x3").inputs[0].shape == (5, 5, 3)


@pytest.fixture
def code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net_widths.py").write_text("FILTERS = 4")
    lines = ["import torch", "from net_widths import FILTERS", "print('hello')"]
    lines += ["def make(): return torch.nn.Conv2d(3, FILTERS, 3)", "def fails(): return 1 / 0"]
    (tmp_path / "m.py").write_text("\n".join([*lines, "def other(): return 5"]))


@pytest.mark.usefixtures("code")
def test_the_users_function_serves_every_command(cli):
    shown = cli("analyze", "m.py:make", "--input", "8x8x3", "--format", "json")
    assert json.loads(shown.stdout)["totals"]["macs"] == 6 * 6 * 4 * 27
    for command in (["import"], ["build"], ["draw", "-o", "m.svg"], ["report", "-o", "m.html"]):
        assert cli(*command, "m.py:make", "--input", "8x8x3").status == 0
    assert cli("diff", "m.py:make", "lenet5", "--input", "8x8x3").status == 0


@pytest.mark.usefixtures("code")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m.py"], "FILE.py:FUNCTION"),
        (["m.py:make"], "--input"),
        (["m.py:make", "--input", "8x8x5"], "cannot trace m.py:make on an input of 8x8x5"),
        (["m.py:mak"], "did you mean `make`?"),
        (["m.py:fails"], "m.py:5 raised ZeroDivisionError"),
        (["m.py:other"], "must return a torch.nn.Module"),
        (["none.py:make"], "there is no file none.py"),
    ],
)
def test_faults_of_the_users_code_are_named(cli, arguments, message):
    finished = cli("analyze", *arguments)
    assert finished.status == 1
    assert message in finished.stderr


@pytest.mark.usefixtures("code")
def test_a_file_with_such_a_name_runs_nothing(cli, tmp_path):
    (tmp_path / "m.py:make").write_text("net N { input(4) }")
    finished = cli("analyze", "m.py:make")
    assert finished.status == 0
    assert "hello" not in finished.stdout + finished.stderr
