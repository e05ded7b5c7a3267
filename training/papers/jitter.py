"""Moves and retones the CNN paper's films on the device, so that long runs do not learn by rote."""

import math

import numpy as np
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from training.feeding import Example, Tensors

_STEEPEST = math.radians(20)


def draw_jitter(rng: Generator, films: int, count: int) -> list[Example]:
    """Which of `films` to take, and how to change each."""
    angle = rng.normal(0, 0.1, count).clip(-_STEEPEST, _STEEPEST)
    zoom = np.exp(rng.normal(-0.03, 0.08, (count, 1)) + rng.normal(0, 0.04, (count, 2)))
    across, down = (
        np.stack([np.cos(angle), np.sin(angle)], 1),
        np.stack([-np.sin(angle), np.cos(angle)], 1),
    )
    shift = rng.normal(0, 0.08, (count, 2))
    moves = np.stack([across * zoom[:, :1], down * zoom[:, 1:], shift], 2)
    tones = rng.normal(0, 0.2, (count, 2, 1, 1, 1))
    return [
        {"film": film, "move": move, "tone": tone}
        for film, move, tone in zip(rng.integers(films, size=count), moves, tones, strict=True)
    ]


def jittered(images: Tensor, batch: Tensors) -> Tensor:
    """`images` are centred on zero, with a spread near one."""
    chosen = images[batch["film"].long()]
    grid = F.affine_grid(batch["move"], list(chosen.shape), align_corners=False)
    gain, offset = batch["tone"].unbind(1)
    return (
        F.grid_sample(chosen, grid, padding_mode="border", align_corners=False) * gain.exp()
        + offset
    )
