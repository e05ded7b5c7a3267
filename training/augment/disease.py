"""Consolidation, fluid and white-outs, which hide edges without moving them."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from cxr_screen.imaging.framing import Pixels
from training.augment.exposure import smooth_noise


class Hidden(NamedTuple):
    """Whether each is hidden on one side: 1, 0, or NaN where it could be argued."""

    heart_border: float = 0
    lung: float = 0


def verdict(yes: bool, no: bool) -> float:
    return 1.0 if yes else 0.0 if no else np.nan


def _widest_row(heart: Pixels, side: int) -> float:
    columns = np.flatnonzero(heart.any(0))
    return float(np.flatnonzero(heart[:, columns[-1 if side else 0]]).mean())


def _tissue(rng: Generator, image: Pixels, lungs: Pixels, heart: Pixels) -> Pixels:
    """The picture with no air in it: the heart's grey, or the surroundings carried in."""
    size, grey = len(image), float(np.median(image[heart]))
    if rng.random() < 0.4:
        fill = np.full_like(image, grey * rng.uniform(0.9, 1.25))
    else:
        small = cv2.resize(image, (28, 28), interpolation=cv2.INTER_AREA)
        solid = (cv2.resize(lungs, (28, 28)) < 0.1) * (small > 0.6 * grey) + np.float32(1e-4)
        near = [cv2.GaussianBlur(layer, (0, 0), 2.5) for layer in (small * solid, solid)]
        fill = cv2.resize(np.divide(near[0], near[1]), (size, size))
        fill += float(rng.uniform(0, 0.7)) * (grey - fill)
    ribs = image - cv2.blur(image, (9, 9))
    return np.asarray(fill + float(rng.uniform(0, 0.45)) * ribs * lungs)


def _fluid(rng: Generator, lung: Pixels, level: float, side: int) -> Pixels:
    """Density under a meniscus that meets the heart at `level` and climbs the chest wall."""
    left, _, width, height = cv2.boundingRect(lung)
    steps = np.arange(len(lung), dtype=np.float32)
    outward = ((steps - left) / width if side else (left + width - steps) / width).clip(
        0.4, 1
    ) - 0.4
    surface = level - float(rng.uniform(0, 0.6)) * height * outward**2
    ripple = 0.02 * height * smooth_noise(rng, 6, len(lung))
    softness = float(rng.uniform(0.03, 0.25)) * height
    return np.asarray((steps[:, None] - surface + ripple) / softness + 0.7).clip(0, 1)


def _patches(rng: Generator, size: int) -> Pixels:
    """Density that is often greatest at the bases, where it can pass for the heart's apex."""
    downward = np.linspace(-1, 1, size, dtype=np.float32)[:, None] * float(rng.uniform(-0.1, 0.7))
    patches = 0.35 * smooth_noise(rng, 6, size) + 0.12 * smooth_noise(rng, 40, size)
    return np.asarray(0.45 + downward + patches).clip(0, 1)


def add_disease(rng: Generator, image: Pixels, organs: Pixels) -> tuple[Hidden, Hidden]:
    """Changes the image, and says what became hidden on its left and on its right."""
    size, heart, hidden = len(image), organs[..., 2] > 127, [Hidden(), Hidden()]
    if not heart.any():
        return Hidden(), Hidden()
    tissue = _tissue(
        rng, image, np.maximum(organs[..., 0], organs[..., 1]) / np.float32(255), heart
    )
    for side in rng.permutation(2)[: 1 + (rng.random() < 0.35)].tolist():
        lung = (organs[..., side] > 127).view(np.uint8)
        _, top, _, height = cv2.boundingRect(lung)
        if height < size / 8:
            continue
        kind, opacity = rng.random(), 1.0
        if kind < 0.38:
            density, opacity = _patches(rng, size), rng.uniform(0.45, 0.85)
        else:
            whole = kind > 0.78 and not any(other.lung for other in hidden)
            clear = rng.uniform(-0.5, 0.2) if whole else rng.uniform(0.3, 0.95)
            density = _fluid(rng, lung, top + clear * height, side)
            opacity = (
                rng.uniform(0.88, 1) if whole or rng.random() < 0.7 else rng.uniform(0.4, 0.88)
            )
            drowned = (_widest_row(heart, side) - top) / height - clear
            hidden[side] = Hidden(
                verdict(drowned > 0.08 and opacity >= 0.88, drowned < -0.06 or opacity < 0.65),
                verdict(whole, clear > 0.45 or opacity < 0.65),
            )
        reach, feather = int(rng.choice([1, 5, 7, 11])), int(rng.choice([3, 5, 9]))
        cover = cv2.dilate(lung, np.ones((reach, reach), np.uint8)).astype(np.float32)
        image += (tissue - image) * density * cv2.blur(cover, (feather, feather)) * float(opacity)
    return hidden[0], hidden[1]
