"""Outlines the lungs and heart, and judges what kind of picture it was given."""

from typing import NamedTuple

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.networks.geometry import standardise

ENCODER = "mobilenetv3_small_100.lamb_in1k"
MASK_SIZE = 128
_MASK_CHANNELS = 3 * 4  # three organs, each as a 2x2 block of the finer grid
_FEATURES = 24
_STYLES = 4


class Traits(NamedTuple):
    """Logits about the whole picture."""

    frontal: Tensor
    inverted: Tensor
    ap: Tensor
    turns: Tensor  # quarter turns anticlockwise from upright: four classes


def _convolution(inputs: int, outputs: int, size: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(
            inputs, outputs, size, padding=dilation * (size // 2), dilation=dilation, bias=False
        ),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Step(nn.Module):
    """One level of the feature pyramid."""

    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse, outputs, 1, bias=False)
        self.skip = nn.Conv2d(skip, outputs, 1, bias=False)
        self.blend = _convolution(outputs, outputs, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        finer = F.interpolate(self.coarse(coarse), scale_factor=2.0, mode="bilinear")
        blended: Tensor = self.blend(finer + self.skip(skip))
        return blended


class Segmenter(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = timm.create_model(ENCODER, pretrained, features_only=True, in_chans=1)
        self.context = nn.Sequential(_convolution(576, 64, 1), _convolution(64, 64, 3, 2))
        self.steps = nn.ModuleList([_Step(64, 48, 64), _Step(64, 24, 48), _Step(48, 32, _FEATURES)])
        # The encoder's stride-2 map keeps the edges that its stride-4 map has lost.
        self.edges = nn.Sequential(nn.Conv2d(16, 16, 2, 2, bias=False), nn.BatchNorm2d(16))
        self.refine = _convolution(_FEATURES, _FEATURES, 3)
        self.masks = nn.Conv2d(_FEATURES, _MASK_CHANNELS, 1)
        # Each source draws in its own style. Offsets absorb that; style 0 is the one served.
        self.styles = nn.Parameter(torch.zeros(_STYLES, _MASK_CHANNELS, _FEATURES))
        self.layout = _convolution(576, 16, 1)
        self.traits = nn.Sequential(nn.Linear(576 + 16 * 16, 128), nn.ReLU(), nn.Linear(128, 7))

    def encode(self, films: Tensor) -> list[Tensor]:
        maps: list[Tensor] = self.encoder(standardise(films))
        return maps

    def outline(self, maps: list[Tensor], style: Tensor | None = None) -> Tensor:
        skips = maps[3], maps[2], torch.cat([maps[1], self.edges(maps[0])], 1)
        features = self.context(maps[4])
        for step, skip in zip(self.steps, skips, strict=True):
            features = step(features, skip)
        features = self.refine(features)
        logits = self.masks(features)
        if style is not None:
            offsets = self.styles[style] * (style > 0).view(-1, 1, 1)
            mixed = features.permute(0, 2, 3, 1) @ offsets.transpose(1, 2).unsqueeze(1)
            logits = logits + mixed.permute(0, 3, 1, 2)
        logits = F.pixel_shuffle(logits, 2) * 4  # the gain lets edges sharpen within a short run
        # Averaging down the columns stops one stray row from setting an organ's width.
        padded = torch.cat([logits[:, :, :1], logits, logits[:, :, -1:]], 2)
        return (padded[:, :, :-2] + logits + padded[:, :, 2:]) / 3

    def judge(self, maps: list[Tensor]) -> Traits:
        layout = F.avg_pool2d(self.layout(maps[4]), 2).flatten(1)
        logits = self.traits(torch.cat([maps[4].mean((2, 3)), layout], 1))
        return Traits(logits[:, 0], logits[:, 1], logits[:, 2], logits[:, 3:])

    def forward(self, films: Tensor) -> tuple[Tensor, Traits]:
        maps = self.encode(films)
        return self.outline(maps), self.judge(maps)
