"""Compares an imported module with the module itself."""

import numpy as np
import pytest

import netspec
from netspec.training.model import build_model
from tests.importers.converting import assert_close, outputs_of

torch = pytest.importorskip("torch")


def module(forward, kind="Net", **parts):
    made = type(kind, (torch.nn.Module,), {"forward": lambda self, x: forward(self, x)})()
    for name, part in parts.items():
        setattr(made, name, part)
    return made


def examples(shape):
    *positions, channels = map(int, shape.split("x"))
    return torch.randn(2, channels, *positions, generator=torch.Generator().manual_seed(1))


@torch.no_grad()
def shake(model, x):
    """No scale stays 1 and no offset 0, and the statistics are near those that `x` gives."""
    torch.manual_seed(0)
    for each in model.parameters():
        if each.squeeze().ndim < 2:
            each += 0.2 * torch.randn_like(each)
        else:  # some start so small that what they touch would not show in the result
            each.normal_(0, (each.shape[-1] if len(each) == 1 else each[0].numel()) ** -0.5)
    norms = [each for each in model.modules() if hasattr(each, "running_var")]

    def calibrate(norm, inputs):
        values = inputs[0].transpose(0, 1).flatten(1)
        # With all of the mean taken off, a deep net magnifies rounding errors past 1e-4.
        norm.running_mean = values.mean(1) * 0.5
        norm.running_var = values.var() * (0.5 + torch.rand(len(values))) + 0.1

    hooks = [each.register_forward_pre_hook(calibrate) for each in norms]
    model.eval()(x)
    for hook in hooks:
        hook.remove()


def counts(model, x):
    """PyTorch's own parameters that take part, and its MACs."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # The counter does not see into the fused attention of the CPU.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        results = tensors(model.eval()(x[:1]))
    sum(each.sum() for each in results).backward()
    used = sum(each.numel() for each in model.parameters() if each.grad is not None)
    return used, counter.get_total_flops() // 2


def tensors(results):
    results = [*results.values()] if isinstance(results, dict) else results
    return results if isinstance(results, list | tuple) else [results]


def check_against_module(model, shape, folder, channels_first=True):
    """The text of the spec, whose counts and outputs must be the module's."""
    x, weights = examples(shape), folder / "m.weights.h5"
    shake(model, x)
    text = netspec.import_model(model, weights=weights, input_shape=shape)
    totals = netspec.analyze(graph := netspec.loads(text)).totals
    assert (totals.params, totals.macs) == counts(model, x)
    built = build_model(graph)
    built.load_weights(weights)
    expected = [each.numpy(force=True) for each in tensors(model(x))]
    expected = [np.moveaxis(each, 1, -1) for each in expected] if channels_first else expected
    assert_close(outputs_of(built, [x.movedim(1, -1).numpy()]), expected)
    return text
