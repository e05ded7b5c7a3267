"""What decoding ends in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.identity import Source
from cxr_screen.imaging.patches import Patch

View = Literal["PA", "AP"]
SpacingSource = Literal["PixelSpacing", "ImagerPixelSpacing"]


class Spacing(NamedTuple):
    across_mm: float
    down_mm: float
    source: SpacingSource


class Note(NamedTuple):
    """Something in the file that was set aside or put right. It becomes a warning."""

    code: str
    message: str


@dataclass(frozen=True)
class Header:
    view: View | None = None
    spacing: Spacing | None = None
    age_years: float | None = None
    says_chest: bool = False
    unsuitable: str | None = None  # why the header alone rules out a frontal radiograph
    sideways: bool = False  # the header names a lateral or oblique view
    other_body_part: str | None = None  # such as "spine", where the header does not name the chest
    for_processing: bool = False  # the detector's values, not yet processed for reading
    # The patient's directions to the picture's right and down: ("L", "F") as a chest is hung.
    orientation: tuple[str, str] | None = None
    source: Source | None = None  # None unless DICOM


class Display(NamedTuple):
    """The stored values, before any rescale, that are shown as black and as white."""

    black: float
    white: float
    colour: bool  # the file is not monochrome, so no window applies to it

    def swapped(self) -> Display:
        return self._replace(black=self.white, white=self.black)


class Shown(NamedTuple):
    patch: Patch
    notes: tuple[Note, ...] = ()
    display: Display | None = None


class Picture(NamedTuple):
    """An opened file. `shown(side)` gives display values, no smaller than `side` if it can."""

    width: int
    height: int
    header: Header
    shown: Callable[[int], Shown]
    aspect: float = 1  # a pixel's height over its width


@dataclass(frozen=True)
class Film:
    pixels: NDArray[np.float32]  # the square working image, 0-1, bone bright
    placement: NDArray[np.float64]  # 3x3: fractions of the working image to source pixels
    width: int
    height: int
    header: Header
    preview: Pixels | None = None  # the whole source in 8 bits, to draw on
    notes: tuple[Note, ...] = ()
    display: Display | None = None  # None unless DICOM
    pixel_aspect: float = 1  # a source pixel's height over its width
