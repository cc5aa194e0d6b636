"""Pretrained ImageNet classifiers, their class names, and photographs to try them on.

Only this file imports timm, and only when asked.
"""

import functools
import json
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from teachkit import pictures
from teachkit._support import extras, paths
from teachkit.datasets import hub
from teachkit.models import ShortResNet

DEFAULT = "timm/resnet18.a1_in1k"
MODELS = {DEFAULT: "ResNet-18", "timm/resnet50.a1_in1k": "ResNet-50"}
PHOTOGRAPHS = ("cat", "coffee")


class Standardised(nn.Module):
    """A net with its standardisation inside, so that attacks see pixels in [0, 1].

    Unlike `weights.Standardised`, a checkpoint stores it whole, under these names.
    """

    def __init__(self, net: nn.Module, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.net = net
        self.mean = nn.Buffer(torch.tensor(mean).view(3, 1, 1))
        self.std = nn.Buffer(torch.tensor(std).view(3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return self.net((x - self.mean) / self.std)


def load(name: str = DEFAULT) -> nn.Module:
    """One of MODELS, in eval mode: (B, 3, 224, 224) in [0, 1] → 1,000 logits.

    It is downloaded once: 47 MB for the default.
    """
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}: choose from {', '.join(MODELS)}")
    timm = extras.load("timm")
    folder = hub.download(name)
    config = json.loads((folder / "config.json").read_bytes())
    with torch.device("meta"):  # no random weights are drawn
        net = timm.create_model(config["architecture"])
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    net.load_state_dict(weights, assign=True)
    settings = config["pretrained_cfg"]
    model = Standardised(net, settings["mean"], settings["std"])
    return model.eval().requires_grad_(False)


def pretrained(n_classes: int, seed: int = 0) -> ShortResNet:
    """A net to fine-tune: DEFAULT's first three stages, under a new last layer."""
    source: Any = load().get_submodule("net")
    ours = ShortResNet(n_classes, seed=seed)
    theirs = [source.conv1, source.bn1, source.layer1, source.layer2, source.layer3]
    # Both nets list their weights in the same order.
    weights = nn.Sequential(*theirs).state_dict().values()
    places = nn.Sequential(ours.stem, ours.blocks).state_dict().values()
    for place, weight in zip(places, weights, strict=True):
        place.copy_(weight)
    return ours


@functools.cache
def class_names() -> tuple[str, ...]:
    """A short name for each class. Where two would be alike, both get their number."""
    info = extras.load("timm").data.ImageNetInfo()
    names = [info.index_to_description(i).partition(",")[0] for i in range(1000)]
    return tuple(
        name if names.count(name) == 1 else f"{name} ({index})"
        for index, name in enumerate(names)
    )


def photograph(name: str = "cat") -> Tensor:
    """One of PHOTOGRAPHS, which come with the kit, as (3, 224, 224)."""
    if name not in PHOTOGRAPHS:
        raise ValueError(
            f"unknown photograph {name!r}: choose from {', '.join(PHOTOGRAPHS)}"
        )
    return pictures.load_photograph(
        paths.bundled("data") / "photographs" / f"{name}.png"
    )
