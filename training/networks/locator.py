"""Judges what a picture is and how it lies, and cuts out the thorax, upright."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.networks.encoder import LayoutHead, create_encoder
from training.networks.geometry import standardise

ENCODER = "mobilenetv3_small_100.lamb_in1k"
GLANCE_SIZE = 160
CHEST_SIZE = 224
MARGIN = 1.24  # the crop's size over the thorax's
TYPICAL_SIZE = 0.65
# Nobody stands quite straight, and readers do not turn a film for so little.
_LEFT_ALONE, _FULLY_UNDONE = math.radians(3), math.radians(6)


class Pose(NamedTuple):
    frontal: Tensor  # logit: one frontal chest film
    inverted: Tensor
    mirrored: Tensor
    turns: Tensor  # quarter turns anticlockwise from upright: four classes
    tilt: Tensor  # radians clockwise
    centre: Tensor  # of the thorax, in fractions of the picture
    log_size: Tensor  # its width and height


class Locator(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = create_encoder(ENCODER, pretrained)
        self.head = LayoutHead(576, (GLANCE_SIZE // 32) ** 2, 12, depth=32)

    def pose(self, glances: Tensor) -> Pose:
        values = self.head(self.encoder(standardise(glances))[-1])
        return Pose(
            frontal=values[:, 0],
            inverted=values[:, 1],
            mirrored=values[:, 2],
            turns=values[:, 3:7],
            tilt=values[:, 7] * 0.15,
            centre=values[:, 8:10] * 0.07 + 0.5,
            log_size=values[:, 10:12] * 0.15 + math.log(TYPICAL_SIZE),
        )


def placement(pose: Pose) -> Tensor:
    """N x 2 x 3: takes fractions of the crop to fractions of the picture."""
    undone = ((pose.tilt.abs() - _LEFT_ALONE) / (_FULLY_UNDONE - _LEFT_ALONE)).clamp(0, 1)
    cos, sin = (pose.tilt * undone).cos(), (pose.tilt * undone).sin()
    width, height = (pose.log_size.clamp(-2.5, 0.5).exp() * MARGIN).unbind(1)
    across, down = torch.stack([cos, sin], 1) * width[:, None], torch.stack([-sin, cos], 1)
    down = down * height[:, None]
    return torch.stack([across, down, pose.centre - (across + down) / 2], 2)


def resample(images: Tensor, matrix: Tensor, size: int) -> Tensor:
    """Samples a square whose fractions `matrix` takes to the images'. Zero lies outside them."""
    steps = (torch.arange(size, device=images.device) + 0.5) / size
    across, down, origin = (matrix * 2).unsqueeze(1).unbind(3)
    # As a product of whole rows: onnxruntime adds pairs of numbers twenty times more slowly.
    top_row = across * steps[:, None] + origin - 1
    terms = torch.stack([top_row.flatten(1), (down + top_row * 0).flatten(1)], 1)
    grid = (torch.stack([torch.ones_like(steps), steps], 1) @ terms).view(-1, size, size, 2)
    return F.grid_sample(images, grid, align_corners=False)
