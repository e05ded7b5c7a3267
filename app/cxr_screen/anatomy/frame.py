"""The one mapping from what the graphs saw to source pixels. It may turn, shear and mirror."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from cxr_screen.anatomy.values import Box, Concept
from cxr_screen.runtime.graphs import Array

_INSIDE = 128  # a mask's value at its edge
_TRACING_SIZE = 512


def _centres(columns: int, rows: int) -> Array:
    """From a grid's indices to fractions of it."""
    return np.array([[1 / columns, 0, 0.5 / columns], [0, 1 / rows, 0.5 / rows], [0, 0, 1]])


def _placing(x: float, y: float, width: float, height: float) -> Array:
    return np.array([[width, 0, x], [0, height, y], [0, 0, 1]])


def bounding_boxes(polygons: Array) -> list[Box]:
    boxes = np.hstack([polygons.min(1), np.ptp(polygons, axis=1)]).round(1)
    return [tuple(box) for box in boxes.tolist()]


@dataclass(frozen=True)
class Frame:
    """A square, 0 to 1 each way, laid on a source of `width` by `height` pixels."""

    matrix: Array  # 3x3, affine
    width: int
    height: int

    def unclipped(self, points: ArrayLike) -> Array:
        mapped: Array = np.asarray(points, float) @ self.matrix[:2, :2].T + self.matrix[:2, 2]
        return mapped

    def to_source(self, points: ArrayLike) -> Array:
        clipped: Array = self.unclipped(points).clip(0, (self.width, self.height))
        return clipped

    def within(self, left: float, top: float, right: float, bottom: float) -> Frame:
        inner = _placing(left, top, right - left, bottom - top)
        return Frame(self.matrix @ inner, self.width, self.height)

    def corners(self, edges: ArrayLike) -> Array:
        """The source polygons of rectangles given as left, top, right and bottom."""
        return self.to_source(np.asarray(edges)[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]).round(1)

    @property
    def on_its_side(self) -> bool:
        return bool(abs(self.matrix[1, 0]) > abs(self.matrix[0, 0]))

    def resample(self, values: Array, box: Box, columns: int, rows: int) -> Array:
        """A grid that fills this frame, as a grid that fills an upright box of the source."""
        ours = self.matrix @ _centres(*values.shape[::-1])
        back = np.linalg.pinv(ours) @ _placing(*box) @ _centres(columns, rows)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, back[:2], (columns, rows), flags=flags)


@dataclass(frozen=True)
class Mask:
    """An area, kept as the graph's small soft map until it is asked for."""

    name: str
    concept: Concept
    values: Array  # uint8, filling the frame
    frame: Frame

    def _smooth(self) -> Array:
        return cv2.resize(cv2.GaussianBlur(self.values, (3, 3), 0), (_TRACING_SIZE,) * 2)

    def outline(self) -> Array:
        """Its largest part as a polygon in source pixels, which is empty if the mask is."""
        inside = (self._smooth() >= _INSIDE).astype(np.uint8)
        contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not contours:
            return np.empty((0, 2))
        largest = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.8, True)
        return self.frame.to_source((largest[:, 0] + 0.5) / _TRACING_SIZE)

    def array(self) -> Array:
        """True inside the outline, with the source's rows and columns."""
        filled = np.zeros((self.frame.height, self.frame.width), np.uint8)
        if len(outline := self.outline()):
            cv2.fillPoly(filled, [np.rint((outline - 0.5) * 16).astype(np.int32)], (1,), shift=4)
        return filled.view(bool)
