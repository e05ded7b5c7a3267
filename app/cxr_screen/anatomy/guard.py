"""Puts a film upright and positive, and refuses any picture that is not a frontal chest film."""

from collections.abc import Callable

from pydantic import BaseModel

from cxr_screen.anatomy.measures import Measures
from cxr_screen.anatomy.values import Caveat
from cxr_screen.errors import NotFrontalChest
from cxr_screen.imaging.film import Film, Header, View
from cxr_screen.runtime.graphs import Array, Outputs, Pass

_SMALLEST_SIDE = 100
_NARROWEST_THORAX = 0.25
_TURNS = {1: "lay on its side", 2: "was upside down", 3: "lay on its side"}


class Calibration(BaseModel):
    least_frontal_logit: float
    least_certainty: float


def check_header(header: Header, view: View | None) -> None:
    if header.unsuitable:
        raise NotFrontalChest(header.unsuitable)
    if header.sideways and not view:
        raise NotFrontalChest("The header names a lateral or oblique view.")


def _misplacement(outputs: Outputs) -> tuple[int, bool]:
    return int(outputs["turns"].argmax()), bool(outputs["inverted"] > 0)


def put_right(film: Film, run: Callable[[Array], Pass]) -> tuple[Film, Pass, list[Caveat]]:
    if min(film.width, film.height) < _SMALLEST_SIDE:
        raise NotFrontalChest(
            f"The image is under {_SMALLEST_SIDE} pixels a side: too small to be a film."
        )
    if not film.pixels.any():
        raise NotFrontalChest("The image is blank.")
    found, caveats = run(film.pixels), []
    turns, inverted = _misplacement(found.trunk)
    if turns:
        film = film.turned_clockwise(turns)
        caveats.append(
            Caveat(code="turned", message=f"The film {_TURNS[turns]}, and was turned upright.")
        )
    if inverted:
        film = film.inverted()
        caveats.append(
            Caveat(code="inverted", message="The film was a negative, and was inverted.")
        )
    return film, run(film.pixels) if caveats else found, caveats


def certainty(outputs: Outputs) -> float:
    """How sure the segmenter is of the heart and the clearer lung. Disease may hide one."""
    *lungs, heart = outputs["certainty"].tolist()
    return float(max(lungs) + heart) / 2


def check_pixels(outputs: Outputs, measures: Measures, calibration: Calibration) -> None:
    if outputs["frontal"] < calibration.least_frontal_logit or any(_misplacement(outputs)):
        raise NotFrontalChest("The picture does not look like a frontal chest X-ray.")
    if (
        certainty(outputs) < calibration.least_certainty
        or measures.thorax.width < _NARROWEST_THORAX
        or measures.heart.width <= 0
    ):
        raise NotFrontalChest("No heart and lungs could be found in the picture.")
