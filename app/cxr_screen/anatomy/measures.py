"""Reads the segmenter's outputs, in fractions of the upright frame."""

from dataclasses import dataclass
from typing import NamedTuple

from cxr_screen.runtime.graphs import Outputs

_HEART = 2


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
    lung_balance: float  # the smaller lung's area over the larger one's
    heart_bottom: float

    @classmethod
    def of(cls, outputs: Outputs) -> "Measures":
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
        """The one definition of the cardiothoracic ratio, for serving and for training."""
        return round(self.heart.width / max(self.thorax.width, 1e-3), 4)

    @property
    def blur(self) -> float:
        """The four edges' blur, in units of CTR."""
        return (self.heart.blur + self.ctr * self.thorax.blur) / max(self.thorax.width, 1e-3)
