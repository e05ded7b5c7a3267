"""Paints what moved a model's answer, on scales that are the same for every film."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from cxr_screen.findings.results import ActivationMap, Region
from cxr_screen.imaging.framing import Pixels
from cxr_screen.reports import canvas
from cxr_screen.reports.canvas import BLACK, BLUE, GREY, MARGIN, ORANGE, WHITE, Row
from cxr_screen.reports.layout import Layout

_FULL_SCALE = 1.0  # of a region's contribution to the logit
_LARGEST_RADIUS, _LEAST_RADIUS = 18, 2
_STRONGEST_TINT = 0.45
_LEGEND_STEPS = (-1, -0.5, -0.1, 0.1, 0.5, 1)


def _radius(contribution: float) -> int:
    """A disc's area is in proportion to the contribution."""
    share = min(abs(contribution) / _FULL_SCALE, 1)
    return max(round(_LARGEST_RADIUS * float(share**0.5)), _LEAST_RADIUS)


def _disc(pixels: Pixels, x: int, y: int, contribution: float) -> None:
    radius = _radius(contribution)
    cv2.circle(pixels, (x, y), radius + 1, BLACK, cv2.FILLED, cv2.LINE_AA)
    cv2.circle(
        pixels, (x, y), radius, ORANGE if contribution > 0 else BLUE, cv2.FILLED, cv2.LINE_AA
    )
    if arm := radius // 2 * (radius > 4):  # the sign, for a grey monitor
        cv2.rectangle(pixels, (x - arm, y), (x + arm, y), WHITE)
        if contribution > 0:
            cv2.rectangle(pixels, (x, y - arm), (x, y + arm), WHITE)


def paint_regions(pixels: Pixels, layout: Layout, regions: Sequence[Region]) -> None:
    """A disc in the middle of each, or as near as is free. A tint would add false borders."""
    polygons = np.array([region.polygon for region in regions]) * layout.scale
    for x, y in {(x, y) for x, y in np.rint(polygons).reshape(-1, 2).astype(int).tolist()}:
        if layout.is_free(x, y):
            cv2.drawMarker(pixels, (x, y), GREY, cv2.MARKER_CROSS, 6)
    for region, centre in zip(regions, polygons.mean(1).tolist(), strict=True):
        side = 2 * _radius(region.contribution) + 6
        left, top = layout.place(centre, side, side)[0].tolist()
        _disc(pixels, left + side // 2, top + side // 2, region.contribution)


def _tint(area: Pixels, activation: Pixels) -> None:
    strength = cv2.resize(activation.astype(np.float32), area.shape[1::-1]) * _STRONGEST_TINT
    area[:] = cv2.blendLinear(area, np.full_like(area, ORANGE), 1 - strength, strength)


def paint_activation(pixels: Pixels, layout: Layout, maps: Sequence[ActivationMap]) -> None:
    for panel in maps:
        corners = np.array([panel.box[:2], np.add(panel.box[:2], panel.box[2:])]) * layout.scale
        (left, top), (right, bottom) = np.rint(corners).astype(int)
        if (area := pixels[top:bottom, left:right]).size:
            _tint(area, np.array(panel.values))


@lru_cache(8)
def legend(layer: str, subject: str, width: int) -> Pixels:
    key, left = np.zeros((2 * _LARGEST_RADIUS + 6, max(width, 512), 3), np.uint8), MARGIN
    if layer == "regions":
        words = (
            f'Discs: how far each region moved the logit of "{subject}", for (+) or against (-).'
        )
        for step in _LEGEND_STEPS:
            _disc(key, left + _radius(step), len(key) // 2, step * _FULL_SCALE)
            left += 2 * _radius(step) + 6
            canvas.write(key, Row(f"{step * _FULL_SCALE:+g}", 14, GREY), left, len(key) // 2 + 5)
            left += 48
    else:
        words = f'Tint: where the network for "{subject}" responded, from least to most.'
        (swatch := key[10:-10, MARGIN:200])[:] = 128
        _tint(swatch, np.linspace(0, 1, 64)[None])
    words += " The model's attribution, not the place of disease."
    return np.vstack([canvas.strip(Row(words, 14, GREY), width), key[:, :width]])
