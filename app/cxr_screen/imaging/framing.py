"""Shrinks a picture, trims its blank borders and makes the square working image."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

WORKING_SIZE = 256
# Leaves a full working image even when borders take up 40% of each side.
DETAIL_SIZE = 420
_FLAT_GREY_LEVELS = 3
_NESTED_BORDERS = 3


class Window(NamedTuple):
    """A rectangle, in fractions of a picture's width and height."""

    left: float
    top: float
    right: float
    bottom: float

    def cut(self, pixels: Pixels) -> Pixels:
        height, width = pixels.shape[:2]
        return pixels[
            round(self.top * height) : round(self.bottom * height),
            round(self.left * width) : round(self.right * width),
        ]


class Shrunk(NamedTuple):
    """A smaller copy: its pixel edge `i` lies at `origin + i * step` in the source."""

    pixels: Pixels
    step: tuple[int, int] = (1, 1)
    origin: float = 0

    def further(self, side: int) -> "Shrunk":
        """Averages whole blocks, which is far quicker than resampling to an exact size."""
        height, width = self.pixels.shape[:2]
        across, down = max(width // side, 1), max(height // side, 1)
        if across == down == 1:
            return self
        blocks = self.pixels[: height - height % down, : width - width % across]
        pixels = resize(blocks, width // across, height // down)
        return Shrunk(pixels, (self.step[0] * across, self.step[1] * down), self.origin)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    shrinking = pixels.shape[0] >= height or pixels.shape[1] >= width
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def to_bytes(pixels: Pixels) -> Pixels:
    """Stretches the picture's own range over 0-255."""
    low, high = float(pixels.min()), float(pixels.max())
    gain = 255 / (high - low) if high > low else 0
    return cv2.convertScaleAbs(pixels, alpha=gain, beta=-low * gain)


def _square(pixels: Pixels) -> NDArray[np.float32]:
    """The working size, with lettering or hot pixels far outside the film's own range cut back."""
    square = resize(pixels, WORKING_SIZE, WORKING_SIZE)
    sample = np.sort(square[2::4, 2::4], axis=None)
    low, high = sample[[len(sample) // 50, -len(sample) // 50]].tolist()
    return square.clip(low - (high - low) / 2, high + (high - low) / 2)


def find_content(pixels: Pixels) -> Window:
    """The part of a picture inside its flat borders, on whole pixels."""
    # The median wipes out lettering, so a label in a border does not count as content.
    thumbnail = cv2.medianBlur(to_bytes(_square(pixels)), 5)
    left, top, right, bottom = 0, 0, WORKING_SIZE, WORKING_SIZE
    for _ in range(_NESTED_BORDERS):
        inner = thumbnail[top:bottom, left:right]
        rows = np.flatnonzero(np.ptp(inner, axis=1) > _FLAT_GREY_LEVELS)
        columns = np.flatnonzero(np.ptp(inner, axis=0) > _FLAT_GREY_LEVELS)
        if min(len(rows), len(columns)) < WORKING_SIZE // 8:
            break
        top, bottom = top + int(rows[0]), top + int(rows[-1]) + 1
        left, right = left + int(columns[0]), left + int(columns[-1]) + 1
    height, width = pixels.shape
    return Window(
        left * width // WORKING_SIZE / width,
        top * height // WORKING_SIZE / height,
        -(-right * width // WORKING_SIZE) / width,
        -(-bottom * height // WORKING_SIZE) / height,
    )


def working_image(pixels: Pixels) -> tuple[NDArray[np.float32], Window]:
    """The trimmed picture as a square scaled to 0-1, and where it was cut from."""
    pixels = pixels.astype(np.float32, copy=False)
    window = find_content(pixels)
    square = _square(window.cut(pixels))
    square -= square.min()
    square /= max(float(square.max()), 1e-12)
    return square, window


def resizable(pixels: Pixels) -> Pixels:
    """The same values in native byte order and a type that OpenCV can resize."""
    native = pixels.dtype.newbyteorder("=")
    return pixels.astype(
        native if native in (np.uint8, np.uint16, np.int16) else np.float32, copy=False
    )
