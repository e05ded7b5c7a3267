"""Finds each label and mark a place on the film that no line, outline or other label crosses."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cxr_screen.anatomy.values import Line, Point
from cxr_screen.findings.presentation import Measurement
from cxr_screen.imaging.framing import Pixels
from cxr_screen.reports.canvas import length_of
from cxr_screen.reports.statements import caption

LABEL_SIZE = 16
_CELL = 4  # pixels
_TICK = 14
_LABEL_HEIGHT, _LABEL_PADDING, _LABEL_OFFSET = 24, 6, 24


class Rule(NamedTuple):
    """A measured line, ready to draw."""

    name: str
    caption: str
    line: tuple[Point, Point]  # in source pixels
    strokes: list[Pixels]  # the line and a tick at each end, in the picture's pixels
    box: Pixels  # the caption's top left and bottom right corners, likewise


def _strokes(ends: Pixels) -> list[Pixels]:
    along = ends[1] - ends[0]
    tick = np.array([-along[1], along[0]]) * _TICK / (np.hypot(*along) + 1e-9)
    return [ends, *(np.array([end - tick, end + tick]) for end in ends)]


class Layout:
    """Of a picture that shows the whole source. Sizes are width, then height."""

    def __init__(self, source_size: ArrayLike, size: ArrayLike) -> None:
        self.scale: Pixels = np.asarray(size, float) / np.asarray(source_size, float)
        self._taken = np.zeros(np.maximum(np.asarray(size)[::-1] // _CELL, 1), np.uint8)

    def keep_clear(self, paths: Sequence[Pixels]) -> None:
        cells = [(path // _CELL).astype(np.int32) for path in paths]
        cv2.polylines(self._taken, cells, False, (1,), 3)

    def is_free(self, x: int, y: int) -> bool:
        return not self._taken[y // _CELL : y // _CELL + 1, x // _CELL : x // _CELL + 1].any()

    def _nearest_free(self, left: int, top: int, columns: int, rows: int) -> tuple[int, int]:
        wanted = self._taken[top : top + rows, left : left + columns]
        if wanted.shape == (rows, columns) and not wanted.any():
            return left, top
        for reach in (12, max(self._taken.shape)):  # nearly always, the first is enough
            x, y = max(left - reach, 0), max(top - reach, 0)
            if not (near := self._taken[y : top + reach + rows, x : left + reach + columns]).size:
                continue
            blocked = cv2.dilate(
                near, np.ones((rows, columns), np.uint8), anchor=(0, 0), borderValue=(1,)
            )
            down, across = np.nonzero(blocked == 0)
            if len(down):
                best = np.argmin((across + x - left) ** 2 + (down + y - top) ** 2)
                return int(across[best]) + x, int(down[best]) + y
        return left, top

    def place(self, centre: Sequence[float], width: int, height: int) -> Pixels:
        """Takes the free box nearest to `centre`, and gives its two corners."""
        columns, rows = -(-width // _CELL), -(-height // _CELL)
        left = max(round((centre[0] - width / 2) / _CELL), 0)
        top = max(round((centre[1] - height / 2) / _CELL), 0)
        left, top = self._nearest_free(left, top, columns, rows)
        self._taken[top : top + rows, left : left + columns] = 1
        x, y = left * _CELL, top * _CELL
        return np.array([[x, y], [x + width, y + height]])

    def rules(self, lines: Sequence[tuple[Line, Measurement]]) -> list[Rule]:
        drawn = [_strokes(np.array([line.start, line.end]) * self.scale) for line, _ in lines]
        self.keep_clear([path for strokes in drawn for path in strokes])
        middles, rules = [strokes[0].mean(0) for strokes in drawn], []
        for (line, taken), strokes, middle in zip(lines, drawn, middles, strict=True):
            # On the side that faces away from the other lines, so that it is plain whose it is.
            across = (strokes[1][1] - strokes[1][0]) / (2 * _TICK)
            side = 1 if across @ (middle - np.mean(middles, 0)) > 0 else -1
            words = caption(taken)
            width = length_of(words, LABEL_SIZE) + 2 * _LABEL_PADDING
            box = self.place(middle + across * side * _LABEL_OFFSET, width, _LABEL_HEIGHT)
            rules.append(Rule(taken.label, words, (line.start, line.end), strokes, box))
        return rules
