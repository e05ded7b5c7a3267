"""A part of a picture, at any scale, that knows where it lies in the source."""

from typing import NamedTuple

import numpy as np

from cxr_screen.errors import UnreadableImage
from cxr_screen.imaging.framing import Pixels, block_means


def resizable(pixels: Pixels) -> Pixels:
    """The same values in native byte order and a type that OpenCV can resize."""
    native = pixels.dtype.newbyteorder("=")
    return pixels.astype(
        native if native in (np.uint8, np.uint16, np.int16) else np.float32, copy=False
    )


class Patch(NamedTuple):
    """Pixel edge (`column`, `row`) lies at (`left + column * step`, `top + row * step`)."""

    pixels: Pixels
    left: float = 0
    top: float = 0
    step: int = 1
    bits: int = 16  # no unsigned value needs more

    def cut(self, left: int, top: int, width: int, height: int) -> Patch:
        return self._replace(
            pixels=self.pixels[top : top + height, left : left + width],
            left=self.left + left * self.step,
            top=self.top + top * self.step,
        )

    def block_size(self, side: int) -> int:
        return max(min(self.pixels.shape[:2]) // side, 1)

    def shrunk(self, side: int) -> Patch:
        """No smaller than `side` if it can. The pixels may still be the source's own."""
        size = self.block_size(side)
        pixels = block_means(self.pixels, size, self.bits)
        return self._replace(pixels=pixels, step=self.step * size)


def check_finite(pixels: Pixels) -> None:
    # Within this range no later sum or difference overflows.
    if pixels.dtype.kind == "f" and not -1e30 < pixels.min() <= pixels.max() < 1e30:
        raise UnreadableImage("The image holds pixel values that are not finite numbers.")
