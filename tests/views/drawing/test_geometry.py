"""Nothing overlaps and nothing is cut off."""

import pytest

import netspec
from netspec import catalogue
from tests.views.drawing.geometry import Geometry

UNUSUAL = {
    "1D and 3D inputs, two outputs": """net Patient {
        scan: input(16x64x64x1); conv(8, 3, act=relu); maxpool(2); conv(16, 3); a: global_avgpool
        ecg: input(1000x2); conv(16, 9, stride=2); maxpool(4); b: global_maxpool
        age: input(3); dense(8); concat(a, b); both: dense(32, act=relu)
        risk: dense(1, act=sigmoid); output
        from both; kind: dense(5, act=softmax); output
    }""",
    "shared weights, Chinese labels": """
    block tower() { conv(8, 3, act=relu); maxpool(2); flatten; dense(32) }
    net 孪生网络 {
        左图: input(28x28x1); 特征提取: tower
        右图: input(28x28x1); reuse(特征提取); mul(特征提取); 输出层: dense(1, act=sigmoid)
    }""",
    "many branches, squeeze and excite": """net Next {
        input(56x56x64)
        repeat 3 { residual {
            concat { repeat 32 { branch { conv(4, 1); conv(4, 3, pad=same) } } }
            x: conv(64, 1); global_avgpool; dense(64, act=sigmoid); mul(x)
        } }
        repeat 3 { conv(8, 3); maxpool(2) }
    }""",
    "long and without blocks": """net Flat {
        input(32x32x8)
        for n in range(20) { residual { conv(n + 1, 1); conv(8, 3, pad=same) } }
    }""",
    "a pyramid": """
    block backbone() { for n in range(3) { c: conv(8 * 2 ** n, 3, stride=2, pad=same) } }
    net Pyramid {
        input(64x64x3); b: backbone; conv(8, 1); output
        for n in [1, 0] { top: upsample(2); from b.c[n]; conv(8, 1); add(top); output }
    }""",
    "long names": f"net {'N' * 150} {{ {'i' * 150}: input(9x9x1); {'W' * 150}: conv(1, 3) }}",
    "an input alone": "net Nothing { input(1) }",
}
VARIANTS = [
    ("googlenet", {"aux": True}),
    ("resnet", {"depth": 152}),
    ("unet", {"padding": "same", "shape": "64x64x1"}),
]

pytestmark = pytest.mark.parametrize("style", ["graph", "maps"])


def faults(graph, **options):
    return Geometry(netspec.draw(graph, **options).svg).faults()


@pytest.mark.parametrize(("name", "settings"), [(n, {}) for n in catalogue.shipped()] + VARIANTS)
def test_shipped_specs(name, settings, style):
    assert faults(netspec.load(name, **settings), style=style) == []


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("name", ["alexnet", "resnet_cifar", "unet", "densenet"])
def test_each_depth(name, depth, style):
    assert faults(name, style=style, depth=depth) == []


@pytest.mark.parametrize("case", UNUSUAL)
def test_unusual_nets(case, style):
    assert faults(netspec.loads(UNUSUAL[case]), style=style) == []


def test_the_check_finds_text_that_is_too_large(style):
    svg = netspec.draw("lenet5", style=style).svg.replace('font-size="9"', 'font-size="30"')
    assert any("overlaps" in fault for fault in Geometry(svg).faults())
