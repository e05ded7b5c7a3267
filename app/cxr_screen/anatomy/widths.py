"""The heart's and the thorax's widths, by the model or by a reader, and the one CTR."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.measures import Span, cardiothoracic_ratio
from cxr_screen.anatomy.parts import HEART_BORDERS, LUNGS, WALLS, Part
from cxr_screen.anatomy.values import Line
from cxr_screen.errors import InvalidRequest
from cxr_screen.runtime.graphs import Array

Organ = Literal["heart", "thorax"]

_STEEPEST_DEGREES = 40  # from square to the patient
_SMALLEST_RATIO = 0.15
_FOR_THE_CTR: frozenset[Part] = HEART_BORDERS | LUNGS | WALLS | {"lower_chest"}


def _readers_ends(anatomy: Anatomy, organ: Organ, text: str) -> Array:
    ends, film = np.array(text.split(","), float).reshape(2, 2), anatomy.film
    if (ends < 0).any() or (ends > (film.width, film.height)).any():
        size = f"{film.width} x {film.height}"
        raise InvalidRequest(f"`{organ}` has a point off the film, which is {size} pixels.")
    along, across = ends[1] - ends[0], anatomy.frame.matrix[:2, 0]
    least = math.cos(math.radians(_STEEPEST_DEGREES)) * math.hypot(*along) * math.hypot(*across)
    if abs(along @ across) <= least:
        raise InvalidRequest(f"`{organ}` must run across the chest, from one side to the other.")
    return ends if along @ across > 0 else ends[::-1]


@dataclass(frozen=True)
class Widths:
    heart: Line
    thorax: Line
    ctr: float
    by_reader: frozenset[Organ]

    @classmethod
    def of(cls, anatomy: Anatomy) -> Widths:
        spans: dict[Organ, Span] = {
            "heart": anatomy.measures.heart,
            "thorax": anatomy.measures.thorax,
        }
        drawn = {organ: text for organ in spans if (text := getattr(anatomy.overrides, organ))}
        ends = {
            organ: _readers_ends(anatomy, organ, drawn[organ])
            if organ in drawn
            else anatomy.ends(span)
            for organ, span in spans.items()
        }
        scale = anatomy.spacing[:2] if anatomy.spacing else (1, 1)
        ctr = cardiothoracic_ratio(
            *(math.hypot(*(end - start) * scale) for start, end in ends.values())
        )
        if drawn and ctr >= 1:
            raise InvalidRequest("The thorax's line must be longer than the heart's.")
        if drawn and ctr < _SMALLEST_RATIO:
            raise InvalidRequest(
                f"The lines give a ratio under {_SMALLEST_RATIO}, which no heart has."
            )
        heart, thorax = (anatomy.line(ends[o], "user" if o in drawn else "model") for o in spans)
        return cls(heart, thorax, ctr, frozenset(drawn))

    @property
    def needs(self) -> frozenset[Part]:
        """What the model must see. A reader's line settles the borders that it ends on."""
        if len(self.by_reader) == 2:
            return frozenset()
        settled = {"heart": HEART_BORDERS, "thorax": WALLS}
        return _FOR_THE_CTR.difference(*(settled[organ] for organ in self.by_reader))
