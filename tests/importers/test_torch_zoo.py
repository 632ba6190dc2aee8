"""Models of torchvision and timm, against PyTorch's own counts and outputs."""

import numpy as np
import pytest
from PIL import Image

import netspec
from tests.importers.torch_models import check_against_module, counts, examples, torch

pytestmark = pytest.mark.slow
timm, torchvision = map(pytest.importorskip, ("timm", "torchvision"))

TORCHVISION = """alexnet convnext_tiny deeplabv3_mobilenet_v3_large densenet121 efficientnet_b0
efficientnet_v2_s fcn_resnet50 googlenet inception_v3 lraspp_mobilenet_v3_large mnasnet0_5
mobilenet_v2 mobilenet_v3_small r3d_18 regnet_y_400mf resnet18 resnext50_32x4d shufflenet_v2_x0_5
squeezenet1_1 vgg11_bn"""
TIMM = """cspdarknet53 dla46_c ecaresnet26t fastvit_t8 ghostnet_050 hrnet_w18_small
inception_next_atto lcnet_035 legacy_xception mixer_s32_224 mixnet_s mobilenetv4_conv_small
poolformer_s12 repvgg_a0 repvit_m0_9 res2net50_48w_2s resnest14d rexnet_100 seresnet18 skresnet18
tf_efficientnet_b0 tinynet_e convnextv2_atto resnetv2_50x1_bit nf_regnet_b0 nfnet_l0"""
ATTENDING = """torchvision:maxvit_t torchvision:swin_t torchvision:vit_b_32
timm:deit_tiny_patch16_224 timm:efficientformer_l1 timm:levit_128s timm:mobilevit_xxs
timm:edgenext_xx_small timm:pit_ti_224 timm:pvt_v2_b0 timm:swin_tiny_patch4_window7_224"""
# Without inception_v4, on which PyTorch's own rounding exceeds the tolerance.
AT_RANDOM = """convmixer_1024_20_ks9_p14 crossvit_tiny_240 cspnext_m ese_vovnet39b_evos fasternet_s
hardcorenas_a inception_resnet_v2 lcnetv2_small lowformer_e2 mambaout_tiny nextvit_small
repghostnet_058 swiftformer_s tinynext_m twins_svt_small vit_pe_spatial_tiny_patch16_512
vit_tiny_r_s16_p8_224 volo_d1_384 xcit_nano_12_p8_384"""
every_model = pytest.mark.parametrize(
    "name",
    [f"torchvision:{n}" for n in TORCHVISION.split()]
    + [f"timm:{n}" for n in TIMM.split()]
    + ATTENDING.split(),
)


def made(name):
    zoo, model = name.split(":")
    if zoo == "timm":
        return timm.create_model(model)
    segments = model in torchvision.models.list_models(torchvision.models.segmentation)
    options = {"init_weights": False} if model in ("googlenet", "inception_v3") else {}
    return torchvision.models.get_model(
        model, **{"weights_backbone": None} if segments else options
    )


@every_model
def test_a_short_spec_has_pytorchs_counts(name):
    text = netspec.import_model(name, input_shape="8x64x64x3" if "r3d" in name else None)
    graph = netspec.loads(text)
    shape, totals = "x".join(map(str, graph.inputs[0].shape)), netspec.analyze(graph).totals
    assert (totals.params, totals.macs) == counts(made(name), examples(shape))
    assert len(text.splitlines()) < 120


@every_model
def test_outputs_are_pytorchs(name, tmp_path):
    sizes = {"torchvision:r3d_18": "4x32x32x3", "torchvision:inception_v3": "96x96x3"}
    fixed = name in ATTENDING.split() or any(map(name.count, ("mixer", "alexnet", "vgg")))
    shape = "256x256x3" if "mobilevit" in name else "224x224x3" if fixed else "64x64x3"
    check_against_module(made(name), sizes.get(name, shape), tmp_path)


@pytest.mark.parametrize("name", AT_RANDOM.split())
def test_models_drawn_at_random(name, tmp_path):
    torch.manual_seed(0)
    model = timm.create_model(name)
    channels, *sizes = model.pretrained_cfg["input_size"]
    check_against_module(model, "x".join(map(str, (*sizes, channels))), tmp_path)


def test_pretrained_weights_come_with_their_size_and_pixels(cli, tmp_path):
    spec, weights, image = (tmp_path / name for name in ("r.net", "r.weights.h5", "x.png"))
    finished = cli("import", "timm:resnet18.a1_in1k", "-o", spec, "--weights", weights)
    assert (finished.status, "warning" in finished.stderr) == (0, False)
    pixels = np.random.default_rng(0).integers(0, 256, (224, 224, 3), "uint8")
    Image.fromarray(pixels).save(image)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    x = (pixels / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    expected = model(torch.tensor(x).float().movedim(-1, 0)[None])[0].numpy(force=True)
    (ours,) = netspec.run(spec, image, weights=weights).outputs
    np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())


def test_a_pretrained_vit_gives_its_sources_logits(cli, tmp_path):
    transformers = pytest.importorskip("transformers")
    spec, weights, image = (tmp_path / name for name in ("v.net", "v.weights.h5", "x.png"))
    name, code = "google/vit-base-patch16-224", tmp_path / "hub_vit.py"
    code.write_text(
        "from transformers import ViTForImageClassification as ViT\n"
        f"def make(): return ViT.from_pretrained({name!r})"
    )
    finished = cli("import", f"{code}:make", "-o", spec, "--weights", weights, "--pixels", "signed")
    assert (finished.status, "warning" in finished.stderr) == (0, False)
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (224, 224, 3), "uint8"))
    picture.save(image)
    inputs = transformers.AutoImageProcessor.from_pretrained(name)(picture, return_tensors="pt")
    model = transformers.ViTForImageClassification.from_pretrained(name)
    expected = model(**inputs).logits[0].numpy(force=True)
    (ours,) = netspec.run(spec, image, weights=weights).outputs
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_an_unknown_name_gets_a_hint(cli):
    assert "did you mean `resnet18`?" in cli("analyze", "torchvision:resnet_18").stderr
    assert "did you mean `resnet18`?" in cli("analyze", "timm:resnet_18").stderr
