"""Leaves out what is not the film: padding, a shutter's surround and transparent pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from cxr_screen.imaging.framing import Pixels, block_means
from cxr_screen.imaging.patches import Patch, check_finite

Range = tuple[float, float]

SMALLEST_OPENING = 32  # pixels a side; a mask that leaves less is a mistake in the header
_NEAR = 0.05  # of the film's range
_SMEAR = 0.01  # of the picture's range: how far lossy coding moves a flat area's values
_THREE, _FIVE = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


class Masked(NamedTuple):
    """A small patch, whose pixels under `outside` mean nothing."""

    patch: Patch
    outside: Pixels | None = None

    def chest(self) -> Pixels:
        """A sample of the middle of the film."""
        height, width = self.patch.pixels.shape
        middle = tuple(slice(n * 3 // 20, n - n * 3 // 20, 4) for n in (height, width))
        sample: Pixels = self.patch.pixels[middle]
        if self.outside is None:
            return sample.ravel()
        inside: Pixels = sample[~self.outside[middle]]
        return inside if inside.size else self.patch.pixels[~self.outside]

    def is_far_from(self, padding: Range) -> bool:
        low, high = np.percentile(self.chest(), (2, 98))
        return bool(padding[0] < low - (high - low) or padding[1] > high + (high - low))

    def showing(self, values: Pixels) -> Patch:
        """Display values in place of the stored ones, and the darkest of them outside the film."""
        if self.outside is not None:
            values[self.outside] = values[~self.outside].min()
        return self.patch._replace(pixels=values)


def _padded(pixels: Pixels, padding: Range, smeared: bool) -> Pixels:
    low, high = padding
    if smeared:
        darkest, brightest, *_ = cv2.minMaxLoc(pixels)
        spread = brightest - darkest
        # Among the film's own values, a wider match would take in the film.
        if low < darkest + _NEAR * spread or high > brightest - _NEAR * spread:
            low, high = low - _SMEAR * spread, high + _SMEAR * spread
    return cv2.inRange(pixels, np.array(low, float), np.array(high, float))


def _shrunk(patch: Patch, outside: Pixels, side: int) -> tuple[Patch, Pixels]:
    """Blocks on the mask's edge are averaged over the film's own pixels."""
    small, size = patch.shrunk(side), patch.block_size(side)
    small = small._replace(pixels=small.pixels.astype(np.float32))
    covered = block_means(outside, size)
    rows, columns = np.nonzero((covered > 0) & (covered < 128))
    height, width = covered.shape
    values, hidden = (
        whole[: height * size, : width * size].reshape(height, size, width, size)[rows, :, columns]
        for whole in (patch.pixels, outside)
    )
    small.pixels[rows, columns] = values.mean(axis=(1, 2), where=hidden == 0, dtype=np.float32)
    return small, covered >= 128


def _without_film(outside: Pixels, pixels: Pixels, padding: Range) -> Pixels:
    """Padding meets the film in a step. Where the film fades into that value, it is the film."""
    reach = _NEAR * float(np.ptp(pixels[~outside]))
    near = (pixels >= padding[0] - reach) & (pixels <= padding[1] + reach)
    count, labels = cv2.connectedComponents(cv2.dilate(outside.view(np.uint8), _THREE))
    areas: Pixels = labels
    rim = (areas > 0) & ~outside
    fades = np.bincount(areas[rim], np.where(near[rim], 1, -1), count) > 0
    kept: Pixels = outside & ~(fades[areas] & near)
    return kept


def _without_specks(outside: Pixels, pixels: Pixels) -> Pixels:
    """Fills dead pixels and lines from their neighbours, in place."""
    solid: Pixels = cv2.morphologyEx(outside.view(np.uint8), cv2.MORPH_OPEN, _THREE).view(bool)
    if not (specks := outside & ~solid).any():
        return outside
    weights = cv2.blur((~outside).astype(np.float32), _FIVE.shape)
    specks &= weights > 0.01
    pixels[specks] = cv2.blur(np.where(outside, 0, pixels), _FIVE.shape)[specks] / weights[specks]
    left: Pixels = outside & ~specks
    return left


def masked(
    patch: Patch,
    side: int,
    hidden: Pixels | None = None,
    padding: Range | None = None,
    smeared: bool = False,
) -> Masked:
    """Cuts `patch` to the film and shrinks it. `hidden` is 255 outside the film, and 0 inside.

    Lossy coding and skipped wavelet levels leave the mask's edge `smeared`.
    """
    if padding:
        padded = _padded(patch.pixels, padding, smeared)
        hidden = padded if hidden is None else padded | hidden
    found = None
    if hidden is not None and cv2.hasNonZero(hidden):
        hidden = cv2.dilate(hidden, _FIVE) if smeared else hidden
        box = cv2.boundingRect(cv2.bitwise_not(hidden))
        if min(box[2:]) >= SMALLEST_OPENING:
            found = _mask(patch.cut(*box), Patch(hidden).cut(*box).pixels, side, padding)
    found = found or Masked(patch.shrunk(side))
    check_finite(found.patch.pixels)
    return found


def _mask(patch: Patch, hidden: Pixels, side: int, padding: Range | None) -> Masked | None:
    small, outside = _shrunk(patch, hidden, side)
    if np.count_nonzero(~outside) < SMALLEST_OPENING**2:
        return None
    if padding and outside.any():
        outside = _without_film(outside, small.pixels, padding)
    if not outside.any():
        return Masked(small)
    outside = _without_specks(outside, small.pixels)
    small.pixels[outside] = small.pixels[~outside][0]  # padding may be too large to compute with
    return Masked(small, outside)
