"""The bundled classifiers as PyTorch modules: float NCHW RGB in [0, 1] to logits."""

from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, max_pool2d, relu

GROWTH = 12
BLOCK_DEPTH = 16


def _standardised(images: Tensor) -> Tensor:
    mean, std = images.new_tensor([[0.4914, 0.4822, 0.4465], [0.2470, 0.2435, 0.2616]])[..., None, None]
    return torch.div(images - mean, std)


def _conv(inputs: int, outputs: int, kernel: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)


class _DenseLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = nn.BatchNorm2d(width), _conv(width, 4 * GROWTH, 1)
        self.norm2, self.conv2 = nn.BatchNorm2d(4 * GROWTH), _conv(4 * GROWTH, GROWTH, 3)

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.conv1(relu(self.norm1(features)))
        return torch.cat([features, self.conv2(relu(self.norm2(narrow)))], dim=1)


class _Transition(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.conv = nn.BatchNorm2d(width), _conv(width, width // 2, 1)

    def forward(self, features: Tensor) -> Tensor:
        return avg_pool2d(self.conv(relu(self.norm(features))), 2)


class DenseNet(nn.Module):
    """DenseNet-BC of depth 100 (Huang et al., 2017)."""

    def __init__(self) -> None:
        super().__init__()
        added = BLOCK_DEPTH * GROWTH
        widths = [2 * GROWTH]  # entering each block
        for _ in range(2):
            widths.append((widths[-1] + added) // 2)
        self.stem = _conv(3, widths[0], 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(*map(_DenseLayer, range(width, width + added, GROWTH))) for width in widths
        )
        self.transitions = nn.ModuleList(_Transition(width + added) for width in widths[:-1])
        self.norm, self.head = nn.BatchNorm2d(widths[-1] + added), nn.Linear(widths[-1] + added, 10)

    def forward(self, images: Tensor) -> Tensor:
        features = self.stem(_standardised(images))
        for stage, block in enumerate(self.blocks):
            features = block(self.transitions[stage - 1](features) if stage else features)
        logits: Tensor = self.head(relu(self.norm(features)).mean(dim=(2, 3)))
        return logits


class Small(nn.Module):
    """Three stages of two convolutions."""

    def __init__(self) -> None:
        super().__init__()
        widths = (24, 24, 48, 48, 96, 96)
        self.convs = nn.ModuleList(_conv(inputs, outputs, 3) for inputs, outputs in pairwise((3, *widths)))
        self.norms = nn.ModuleList(map(nn.BatchNorm2d, widths))
        self.head = nn.Linear(widths[-1], 10)

    def forward(self, images: Tensor) -> Tensor:
        features = _standardised(images)
        for layer, conv in enumerate(self.convs):
            features = relu(self.norms[layer](conv(max_pool2d(features, 2) if layer in (2, 4) else features)))
        logits: Tensor = self.head(features.mean(dim=(2, 3)))
        return logits


NETWORKS = {"densenet": DenseNet, "small": Small}


def pretrained(name: str) -> nn.Module:
    network: nn.Module = NETWORKS[name]()
    network.load_state_dict(load_file(Path(__file__).with_name(f"{name}.safetensors")))
    return network.eval()
