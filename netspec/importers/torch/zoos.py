"""The models that torchvision and timm make by name."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

from netspec.diagnostics import ModelError, nearest_word
from netspec.importers.torch.capturing import Source, reported


def from_torchvision(name: str, pretrained: bool) -> Source:
    """`resnet50`, or with a set of weights other than the default, `resnet50.IMAGENET1K_V1`."""
    from torchvision import models

    architecture, _, tag = name.partition(".")
    _require("torchvision has no model", architecture, models.list_models())
    sets = models.get_model_weights(architecture).__members__
    if tag or pretrained:
        _require(f"{architecture} has no weights", tag.upper() or "DEFAULT", list(sets))
    chosen = sets.get(tag.upper() or "DEFAULT")
    make = models.get_model_builder(architecture)
    options = {"weights": chosen if pretrained else None}
    if "weights_backbone" in inspect.signature(make).parameters:
        options["weights_backbone"] = None  # by default they are fetched even without `weights`
    module = _made(f"torchvision:{name}", lambda: make(**options), pretrained)
    preset = vars(chosen.transforms()) if chosen else {}
    size = preset.get("crop_size") or preset.get("resize_size") or [None]
    sizes = (*[None] * (".video." in make.__module__), size[0], size[-1])
    config = {"input_size": (3, *sizes), "mean": preset.get("mean"), "std": preset.get("std")}
    return Source(module, architecture, f"torchvision:{name}", config)


def from_timm(name: str, pretrained: bool) -> Source:
    import timm

    architecture = name.partition(".")[0]
    if ":" not in name:  # such as hf-hub:owner/model
        _require("timm has no model", architecture, timm.list_models())
    module = _made(f"timm:{name}", lambda: timm.create_model(name, pretrained), pretrained)
    return Source(module, architecture, f"timm:{name}", module.pretrained_cfg)


def _require(complaint: str, name: str, known: list[str]) -> None:
    if name not in known:
        nearest = nearest_word(name, known)
        raise ModelError(f"{complaint} `{name}`", help=nearest and f"did you mean `{nearest}`?")


def _made(label: str, make: Callable[[], Any], pretrained: bool) -> Any:
    if pretrained:
        with reported(f"cannot make {label} with its pretrained weights"):
            return make()
    with reported(f"cannot make {label}"):
        # A constructor may run its own layers, and recurrent layers do not let go of their weights.
        with suppress(RuntimeError):
            module = _uninitialized(make)
            if not any(each.is_meta for each in module.buffers()):  # made where a parameter lies
                return module
        return make()


def _uninitialized(make: Callable[[], Any]) -> Any:
    # Only parameters go to the meta device, where initializing them costs nothing. Constructors
    # compute with other tensors, and buffers hold numbers that the spec must state.
    with torch.nn.modules.module.register_module_parameter_registration_hook(_on_meta):
        module = make()
    # Tracing needs a single device. This memory is never touched.
    for each in module.parameters():
        torch.utils.swap_tensors(each, _like(each, torch.empty_like(each, device="cpu")))
    return module


def _on_meta(module: Any, name: str, parameter: Any) -> Any:
    return parameter if parameter.is_meta else _like(parameter, parameter.detach().to("meta"))


def _like(parameter: Any, tensor: Any) -> Any:
    return torch.nn.Parameter(tensor, parameter.requires_grad)
