"""Reads the segmenter's outputs, in fractions of the working image."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from cxr_screen.runtime.chains import Array, Outputs

ORGANS = ("right lung", "left lung", "heart")
_HEART = 2
_INSIDE = 128  # the `outlines` value at an organ's edge


class Span(NamedTuple):
    left: float
    right: float
    height: float
    blur: float  # of both edges together

    @property
    def width(self) -> float:
        return self.right - self.left


def _span(outputs: Outputs, left_organ: int, right_organ: int) -> Span:
    heights, blur = outputs["edge_heights"], outputs["edge_blur"]
    return Span(
        left=float(outputs["boxes"][left_organ, 0]),
        right=float(outputs["boxes"][right_organ, 2]),
        height=float(heights[left_organ, 0] + heights[right_organ, 1]) / 2,
        blur=float(blur[left_organ, 0] + blur[right_organ, 1]),
    )


@dataclass(frozen=True)
class Anatomy:
    heart: Span
    thorax: Span
    lung_balance: float  # the smaller lung's area over the larger one's
    heart_bottom: float

    @classmethod
    def of(cls, outputs: Outputs) -> "Anatomy":
        boxes, areas = outputs["boxes"], outputs["areas"][:_HEART]
        return cls(
            heart=_span(outputs, _HEART, _HEART),
            # Where an effusion hides a lung's base, the heart may be what reaches furthest.
            thorax=_span(outputs, int(boxes[:, 0].argmin()), int(boxes[:, 2].argmax())),
            lung_balance=float(areas.min() / (areas.max() + 1e-9)),
            heart_bottom=float(boxes[_HEART, 3]),
        )

    @property
    def ctr(self) -> float:
        return round(self.heart.width / max(self.thorax.width, 1e-3), 4)

    @property
    def blur(self) -> float:
        """The four edges' blur, in units of CTR."""
        return (self.heart.blur + self.ctr * self.thorax.blur) / max(self.thorax.width, 1e-3)


def outlines(outputs: Outputs) -> dict[str, Array]:
    """Each organ's outline as a polygon."""
    size, found = 512, {}
    for organ, layer in zip(ORGANS, outputs["outlines"], strict=True):
        inside = (cv2.resize(cv2.GaussianBlur(layer, (3, 3), 0), (size, size)) >= _INSIDE).astype(
            np.uint8
        )
        if contours := cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            largest = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.8, True)
            found[organ] = (largest[:, 0] + 0.5) / size
    return found
