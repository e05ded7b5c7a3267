"""Shrinks a picture, trims its blank borders and makes the square working image."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]

WORKING_SIZE = 320
# Leaves the networks all the detail that they use, even when borders take up 40% of each side.
DETAIL_SIZE = 420
DARKEST = 1 / 255  # of the picture itself; only the padding round it is zero
_THUMBNAIL = 128
_FLAT_GREY_LEVELS = 3
_RIM_GREY_LEVELS = 50  # scatter and noise, outside the collimated field
_SMALL_FIELD = 0.5  # of the picture's area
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


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    shrinking = pixels.shape[0] >= height or pixels.shape[1] >= width
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def block_means(pixels: Pixels, size: int, bits: int = 16) -> Pixels:
    """Averages whole blocks, which is far quicker than resampling to an exact size."""
    height, width = pixels.shape[0] // size, pixels.shape[1] // size
    blocks = pixels[: height * size, : width * size]
    if size > 2 and pixels.dtype.kind == "u" and size << min(bits, 8 * pixels.itemsize) <= 65536:
        # Adding whole rows runs at the speed of memory, which OpenCV's general case does not.
        rows = blocks.reshape(height, size, -1).sum(axis=1, dtype=np.uint16)
        columns = cv2.transpose(rows).reshape(width, size, -1).sum(axis=1, dtype=np.float32)
        return np.asarray(cv2.transpose(columns * np.float32(1 / size**2)))
    return resize(blocks, width, height) if size > 1 else blocks


def to_bytes(pixels: Pixels) -> Pixels:
    """Stretches the picture's own range over 0-255."""
    low, high = float(pixels.min()), float(pixels.max())
    gain = 255 / (high - low) if high > low else 0
    return cv2.convertScaleAbs(pixels, alpha=gain, beta=-low * gain)


def _tamed(pixels: Pixels) -> Pixels:
    """Cuts back lettering or hot pixels that lie far outside the film's own range."""
    sample = np.sort(pixels[::5, ::5], axis=None)
    spare = len(sample) // 50
    low, high = sample[[spare, -spare - 1]].tolist()
    return pixels.clip(low - (high - low) / 2, high + (high - low) / 2)


def _inside_borders(thumbnail: Pixels, grey_levels: int) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of what is left without outer lines that vary so little."""
    left, top, right, bottom = 0, 0, _THUMBNAIL, _THUMBNAIL
    for _ in range(_NESTED_BORDERS):
        inner = thumbnail[top:bottom, left:right]
        rows = np.flatnonzero(np.ptp(inner, axis=1) > grey_levels)
        columns = np.flatnonzero(np.ptp(inner, axis=0) > grey_levels)
        if min(len(rows), len(columns)) < _THUMBNAIL // 8:
            break
        top, bottom = top + int(rows[0]), top + int(rows[-1]) + 1
        left, right = left + int(columns[0]), left + int(columns[-1]) + 1
    return left, top, right, bottom


def find_content(pixels: Pixels) -> Window:
    """The part of a picture inside its flat borders, or inside the rim of a small field."""
    # The median wipes out lettering, so a label in a border does not count as content.
    small = block_means(pixels, max(min(pixels.shape) // _THUMBNAIL, 1))
    small = cv2.resize(small, (_THUMBNAIL, _THUMBNAIL))
    thumbnail = cv2.medianBlur(to_bytes(_tamed(small)), 3)
    edges = np.array(_inside_borders(thumbnail, _FLAT_GREY_LEVELS))
    field = np.array(_inside_borders(thumbnail, _RIM_GREY_LEVELS))
    # An even abdomen can pass for a rim, so only a field that is small both ways counts.
    shares = (field[2:] - field[:2]) / (edges[2:] - edges[:2])
    if shares.prod() < _SMALL_FIELD and shares.max() < 0.85:
        edges = (field + np.array([-2, -2, 2, 4])).clip(0, _THUMBNAIL)
    left, top, right, bottom = edges.tolist()
    height, width = pixels.shape
    return Window(
        left * width // _THUMBNAIL / width,
        top * height // _THUMBNAIL / height,
        -(-right * width // _THUMBNAIL) / width,
        -(-bottom * height // _THUMBNAIL) / height,
    )


def padded(pixels: Pixels, size: int) -> Pixels:
    """In the middle of a square of zeros."""
    across, down = size - pixels.shape[1], size - pixels.shape[0]
    return cv2.copyMakeBorder(
        pixels, down // 2, down - down // 2, across // 2, across - across // 2, cv2.BORDER_CONSTANT
    )


def working_image(pixels: Pixels) -> tuple[NDArray[np.float32], Window]:
    """The trimmed picture, scaled to 0-1 and padded to a square, and where that square lies.

    It keeps its proportions, so that an angle in it is the same angle in the source.
    """
    pixels = pixels.astype(np.float32, copy=False)
    window = find_content(pixels)
    content = window.cut(pixels)
    # Even sides make the padding symmetric, so a turned or mirrored film gets the same pixels.
    height, width = (
        2 * max(round(side / max(content.shape) * WORKING_SIZE / 2), 1) for side in content.shape
    )
    picture = _tamed(resize(content, width, height))
    picture -= picture.min()
    if (brightest := float(picture.max())) > 0:
        picture *= (1 - DARKEST) / brightest
        picture += DARKEST
    left, top, right, bottom = window
    across = (right - left) * (WORKING_SIZE / width - 1) / 2
    down = (bottom - top) * (WORKING_SIZE / height - 1) / 2
    square = Window(left - across, top - down, right + across, bottom + down)
    return padded(picture, WORKING_SIZE), square


def negative(working: Pixels) -> Pixels:
    """A working image with dark and bright swapped, and its padding kept."""
    return np.where(working > 0, np.float32(1 + DARKEST) - working, np.float32(0))
