"""Colours, text and strokes. Pixels are red, green and blue."""

from collections.abc import Sequence
from functools import lru_cache
from textwrap import wrap
from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np

from cxr_screen.imaging.framing import Pixels

Colour = tuple[int, int, int]

# Okabe and Ito's colour-blind-safe palette.
ORANGE: Colour = (230, 120, 0)
BLUE: Colour = (0, 114, 178)
YELLOW: Colour = (240, 228, 66)
SKY: Colour = (86, 180, 233)
WHITE: Colour = (255, 255, 255)
GREY: Colour = (190, 190, 190)
BLACK: Colour = (0, 0, 0)
MARGIN = 12

_FONT, _FONT_IN_USE = cv2.FontFace("sans"), Lock()  # a face remembers its last size
_WEIGHT = 400
_SUBPIXEL_BITS = 3


class Row(NamedTuple):
    words: str
    size: int = 16  # in pixels
    colour: Colour = WHITE


def colour_of(name: str) -> Colour:
    """Of a mask, or of the line that has its name."""
    return YELLOW if name == "heart" else SKY


def cielab_of(name: str) -> list[int]:
    """The same colour, on DICOM's scale (PS3.3, C.10.7.1.1)."""
    lab = cv2.cvtColor(np.array([[colour_of(name)]], np.float32) / 255, cv2.COLOR_RGB2Lab)[0, 0]
    return [round(65535 * share) for share in np.add(lab, (0, 128, 128)) / (100, 255, 255)]


def length_of(words: str, size: int) -> int:
    with _FONT_IN_USE:
        return cv2.getTextSize((0, 0), words, (0, size), _FONT, size, _WEIGHT)[2]


def write(pixels: Pixels, row: Row, left: int, baseline: int) -> None:
    with _FONT_IN_USE:
        cv2.putText(pixels, row.words, (left, baseline), row.colour, _FONT, row.size, _WEIGHT)


def stroke(pixels: Pixels, paths: Sequence[Pixels], colour: Colour, thickness: int) -> None:
    fixed = [np.rint((path - 0.5) * (1 << _SUBPIXEL_BITS)).astype(np.int32) for path in paths]
    cv2.polylines(pixels, fixed, False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _wrapped(row: Row, room: int) -> list[str]:
    lines, characters = [row.words], len(row.words)
    while characters > 1 and (longest := max(length_of(line, row.size) for line in lines)) > room:
        characters = max(min(characters - 1, max(map(len, lines)) * room // longest), 1)
        lines = wrap(row.words, characters)
    return lines


@lru_cache(32)  # most rows recur from film to film
def strip(row: Row, width: int) -> Pixels:
    """The row on black, wrapped to `width`. It is shared, so must not be drawn on."""
    lines, pitch = _wrapped(row, width - 2 * MARGIN), round(row.size * 1.4)
    pixels = np.zeros((pitch * len(lines), width, 3), np.uint8)
    for index, line in enumerate(lines):
        write(pixels, row._replace(words=line), MARGIN, pitch * index + row.size + 1)
    return pixels


def band(rows: Sequence[Row], width: int) -> Pixels:
    """Rows of text on black, to stack with a picture."""
    gap = np.zeros((MARGIN // 2, width, 3), np.uint8)
    return np.vstack([gap, *(strip(row, width) for row in rows if row.words), gap])
