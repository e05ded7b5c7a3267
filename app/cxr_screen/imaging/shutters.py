"""Display shutters. Their coordinates count from 1, row first, and each shape hides its outside."""

import math

import cv2
import numpy as np

from cxr_screen.imaging.dicom_header import pixel_aspect
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.masks import SMALLEST_OPENING
from cxr_screen.imaging.patches import Patch

_FARTHEST = 30_000  # keeps OpenCV's fixed-point drawing from overflowing
_MOST_VERTICES = 1024


def _span(first: float, last: float, origin: float, step: int, size: int) -> tuple[int, int]:
    """The start and the count of the patch's pixels that lie wholly between two edges."""
    first, last = sorted((first, last))
    start = 0 if first <= 1 else math.ceil((first - 1 - origin) / step)
    count = min(math.floor((last - origin) / step), size) - start
    return (start, count) if count >= SMALLEST_OPENING else (0, size)


def _within_rectangle(patch: Patch, elements: Elements) -> Patch:
    def edges(first: str, last: str) -> tuple[float, float]:
        return elements.number(f"Shutter{first}Edge"), elements.number(f"Shutter{last}Edge") or 1e9

    height, width = patch.pixels.shape
    left, width = _span(*edges("LeftVertical", "RightVertical"), patch.left, patch.step, width)
    top, height = _span(*edges("UpperHorizontal", "LowerHorizontal"), patch.top, patch.step, height)
    return patch.cut(left, top, width, height)


def _circle(elements: Elements) -> Pixels:
    centre = elements.numbers("CenterOfCircularShutter")
    if len(centre) != 2:
        return np.empty(0)
    # The radius counts pixels along a row.
    radii = elements.number("RadiusOfCircularShutter") / np.array([pixel_aspect(elements), 1])
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    outline: Pixels = centre + radii * np.c_[np.sin(angles), np.cos(angles)]
    return outline


def _outside_outline(patch: Patch, vertices: Pixels) -> Pixels | None:
    if vertices.size % 2 or not 3 <= vertices.size // 2 <= _MOST_VERTICES:
        return None
    points = (vertices.reshape(-1, 2)[:, ::-1] - 0.5 - (patch.left, patch.top)) / patch.step - 0.5
    corners = points.clip(-_FARTHEST, _FARTHEST).round().astype(np.int32)
    if cv2.contourArea(corners) < SMALLEST_OPENING**2:
        return None
    hidden = cv2.fillPoly(np.full(patch.pixels.shape, 255, np.uint8), [corners], 0)
    # Devices round the edge each in their own way, and a pixel of the surround may be any value.
    return cv2.polylines(hidden, [corners], True, 255, thickness=2)


def _under_bitmap(patch: Patch, elements: Elements) -> Pixels | None:
    group = (elements.whole("ShutterOverlayGroup") & 0x60FE | 0x6000) << 16
    rows, columns = elements.whole("Rows"), elements.whole("Columns")
    data = elements.octets(group | 0x3000)
    if not 0 < rows * columns <= 8 * len(data) or min(rows, columns) < 0:
        return None
    octets = np.frombuffer(data, np.uint8)
    bits = np.unpackbits(octets, count=rows * columns, bitorder="little").reshape(rows, columns)
    down, across = (
        (origin + (np.arange(count) + 0.5) * patch.step).astype(int).clip(0, size - 1)
        for origin, count, size in zip(
            (patch.top, patch.left), patch.pixels.shape, bits.shape, strict=True
        )
    )
    hidden: Pixels = bits[down][:, across] * 255
    return hidden


def shuttered(patch: Patch, elements: Elements) -> tuple[Patch, Pixels | None]:
    """The patch cut to a rectangular shutter, and 255 where another shape hides it."""
    shapes, masks = elements.term("ShutterShape"), []
    if "RECTANGULAR" in shapes:
        patch = _within_rectangle(patch, elements)
    if "CIRCULAR" in shapes:
        masks.append(_outside_outline(patch, _circle(elements)))
    if "POLYGONAL" in shapes:
        vertices = np.array(elements.numbers("VerticesOfThePolygonalShutter"), float)
        masks.append(_outside_outline(patch, vertices))
    if "BITMAP" in shapes:
        masks.append(_under_bitmap(patch, elements))
    found = [mask for mask in masks if mask is not None]
    return patch, np.bitwise_or.reduce(found) if found else None
