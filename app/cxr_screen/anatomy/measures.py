"""Reads the segmenter's outputs, in fractions of the upright frame."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from cxr_screen.runtime.graphs import Outputs

_HEART = 2


def cardiothoracic_ratio(heart_width: float, thorax_width: float) -> float:
    return round(heart_width / max(thorax_width, 1e-3), 4)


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
class Measures:
    heart: Span
    thorax: Span
    expected_error: float  # of the CTR, by the segmenter's own estimate

    @classmethod
    def of(cls, outputs: Outputs) -> Measures:
        boxes = outputs["boxes"]
        return cls(
            heart=_span(outputs, _HEART, _HEART),
            # Where an effusion hides a lung's base, the heart may be what reaches furthest.
            thorax=_span(outputs, int(boxes[:, 0].argmin()), int(boxes[:, 2].argmax())),
            expected_error=math.exp(outputs["log_error"]),
        )

    @property
    def ctr(self) -> float:
        return cardiothoracic_ratio(self.heart.width, self.thorax.width)

    @property
    def blur(self) -> float:
        """The four edges' blur, in units of CTR."""
        return (self.heart.blur + self.ctr * self.thorax.blur) / max(self.thorax.width, 1e-3)
