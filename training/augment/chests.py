"""A case as the locator would hand it on: upright and cropped, give or take, and then spoiled."""

import re
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from cxr_screen.anatomy.parts import PARTS
from cxr_screen.imaging.framing import Pixels
from training.augment.disease import add_disease, verdict
from training.augment.exposure import clutter, collimate, expose, reprocessed, smooth_noise
from training.corpus import Case, bounds
from training.networks.locator import CHEST_SIZE, MARGIN

_KNOTS = 28
_DEFORMED_SHARE, _CROOKED_SHARE = 0.06, 0.15
_AXIS = ((np.arange(_KNOTS, dtype=np.float32) + 0.5) / _KNOTS - 0.5) * 2
_FINE = ((np.arange(CHEST_SIZE, dtype=np.float32) + 0.5) / CHEST_SIZE - 0.5) * 2
_X, _Y = np.meshgrid(_AXIS, _AXIS)


class Chest(NamedTuple):
    image: Pixels  # 0-1
    organs: Pixels  # 0-255
    unseen: dict[str, float]  # for each of PARTS: 1, 0, or NaN where it is not known

    def mirrored(self) -> Chest:
        """Right and left then mean the picture's sides, as the service takes them."""
        other = {"right": "left", "left": "right"}
        unseen = {re.sub("right|left", lambda m: other[m[0]], k): v for k, v in self.unseen.items()}
        return Chest(self.image[:, ::-1], self.organs[:, ::-1, [1, 0, 2]], unseen)

    def twin(self, rng: Generator) -> Chest:
        """Processed another way. A network is taught to give it this chest's answers."""
        return self._replace(image=reprocessed(rng, np.ascontiguousarray(self.image)))


def _crookedness(rng: Generator) -> Pixels:
    """Sideways: the mediastinum drawn into one lung, and the whole chest along a curved spine."""
    drawn = rng.uniform(-0.25, 0.25) * np.exp(-((_X / 0.55) ** 2) - ((_Y - 0.2) / 0.9) ** 2)
    curve = rng.normal(0, 0.045) * np.cos(rng.uniform(1.5, 3) * _Y + rng.uniform(-1, 1))
    return np.asarray(drawn + curve)


def _positions(rng: Generator | None, thorax: Pixels, swell: float) -> tuple[Pixels, Pixels]:
    """Where each pixel of the crop lies in the working image, in fractions."""
    x, y = _FINE[None], _FINE[:, None]
    centre, reach = (thorax[:2] + thorax[2:]) / 2, (thorax[2:] - thorax[:2]) / 2 * MARGIN
    angle = 0.0
    if rng:
        strength = rng.uniform(0.3, 1.4)
        bend = 0.05 if rng.random() < _DEFORMED_SHARE else 0.016 * strength
        ripples = [bend * smooth_noise(rng, 5, _KNOTS) for _ in range(2)]
        ripples[0] -= swell * _X * np.exp(-((_X / 0.55) ** 2) - ((_Y - 0.35) / 0.5) ** 2)
        if rng.random() < _CROOKED_SHARE:
            ripples[0] += _crookedness(rng)
        x, y = (
            axis + cv2.resize(ripple, (CHEST_SIZE, CHEST_SIZE))
            for axis, ripple in zip((x, y), ripples, strict=True)
        )
        angle = rng.normal(0, 0.045 * strength)
        centre = centre + reach * rng.normal(0, (0.03, 0.045)) * strength
        reach = reach * np.exp(rng.normal(0, (0.04, 0.06)) * strength)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    x, y = x * float(reach[0]), y * float(reach[1])
    return cos * x - sin * y + float(centre[0]), sin * x + cos * y + float(centre[1])


def _sample(pixels: Pixels, x: Pixels, y: Pixels) -> Pixels:
    return cv2.remap(pixels, x * len(pixels) - 0.5, y * len(pixels) - 0.5, cv2.INTER_LINEAR)


def _blades(rng: Generator, organs: Pixels) -> tuple[Pixels, dict[str, float]]:
    """A field that comes close to the chest or cuts into it, and what it cuts off."""
    left, top, width, height = bounds(organs)
    _, heart_top, _, heart_height = cv2.boundingRect(organs[..., 2] // 128)

    def depth(deepest: float) -> float:
        """How far one blade reaches into the thorax, as a share of its width or height."""
        choice = rng.random()
        near = rng.uniform(-0.09, 0.02)
        return rng.uniform(0.02, deepest) if choice < 0.26 else near if choice < 0.7 else -1

    right_wall, left_wall, apices, bases = depth(0.22), depth(0.22), depth(0.4), depth(0.45)
    if rng.random() < 0.2:
        left_wall = right_wall + rng.normal(0, 0.02)
    floor = top + height * (1 - bases)
    x, y = np.arange(CHEST_SIZE) + 0.5, np.arange(CHEST_SIZE)[:, None] + 0.5
    across = (x > left + right_wall * width) & (x < left + width * (1 - left_wall))
    field = (across & (y > top + apices * height) & (y < floor)).astype(np.float32)
    heart_lost = (heart_top + heart_height - floor) / max(heart_height, 1)
    return field, {
        "right_wall": verdict(right_wall > 0.025, right_wall < 0.003),
        "left_wall": verdict(left_wall > 0.025, left_wall < 0.003),
        "apices": verdict(apices > 0.2, apices < 0.1),
        "angles": verdict(bases > 0.1, bases < 0.02),
        "lower_chest": verdict(heart_lost > 0.25, heart_lost < 0.05),
    }


def _cut_already(image: Pixels, organs: Pixels) -> list[str]:
    """The parts that lie so near the film's own edge that they may be cut off."""
    left, top, width, height = bounds(organs)
    film_left, film_top, film_width, film_height = cv2.boundingRect(image)
    gaps = {
        ("right_wall",): left - film_left,
        ("left_wall",): film_left + film_width - left - width,
        ("apices",): top - film_top,
        ("angles", "lower_chest"): film_top + film_height - top - height,
    }
    return [part for parts, gap in gaps.items() if gap < 2 for part in parts]


def plain_chest(case: Case) -> Chest:
    x, y = _positions(None, case.thorax, 0)
    return Chest(_sample(case.film, x, y) / np.float32(255), _sample(case.organs, x, y), {})


def spoiled_chest(
    rng: Generator, case: Case, swell: float = 0, diseased: bool = False, cut: bool = False
) -> Chest:
    """`swell` widens the heart. With `cut`, collimator blades close in."""
    x, y = _positions(rng, case.thorax, swell)
    film, organs = _sample(case.film, x, y), _sample(case.organs, x, y)
    image, field = film / np.float32(255), (film > 0).astype(np.float32)
    unseen = dict.fromkeys(PARTS, 0.0) | dict.fromkeys(_cut_already(film, organs), np.nan)
    lost: dict[str, float] = {}
    if diseased:
        for side, hidden in zip(("right", "left"), add_disease(rng, image, organs), strict=True):
            lost |= {f"{side}_heart": hidden.heart_border, f"{side}_lung": hidden.lung}
    image = clutter(rng, expose(rng, image))
    image = collimate(rng, image, field) if rng.random() < 0.3 else image * field
    if cut:
        field, cut_off = _blades(rng, organs)
        image, lost = collimate(rng, image, field), lost | cut_off
    unseen |= {part: value for part, value in lost.items() if value != 0}
    return Chest(image.astype(np.float32), organs, unseen)
