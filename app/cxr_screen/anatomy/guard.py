"""Refuses any picture that is not one frontal chest film."""

from cxr_screen.anatomy.calibration import Calibration
from cxr_screen.anatomy.measures import Measures
from cxr_screen.anatomy.righting import misplacement
from cxr_screen.errors import NotFrontalChest
from cxr_screen.imaging.film import Film, Header, View
from cxr_screen.runtime.graphs import Outputs

_SMALLEST_SIDE = 100
_NARROWEST_THORAX = 0.4  # of the crop that the locator made for it


def check_header(header: Header, view: View | None) -> None:
    if header.unsuitable:
        raise NotFrontalChest(header.unsuitable)
    if header.sideways and not view:
        raise NotFrontalChest("The header names a lateral or oblique view.")


def check_picture(film: Film) -> None:
    if min(film.width, film.height) < _SMALLEST_SIDE:
        raise NotFrontalChest(
            f"The image is under {_SMALLEST_SIDE} pixels a side: too small to be a film."
        )
    if not film.pixels.any():
        raise NotFrontalChest("The image is blank.")


def certainty(outputs: Outputs) -> float:
    """How sure the segmenter is of the heart and the clearer lung. Disease may hide one."""
    *lungs, heart = outputs["certainty"].tolist()
    return float(max(lungs) + heart) / 2


def check_outputs(outputs: Outputs, measures: Measures, calibration: Calibration) -> None:
    if outputs["frontal"] < calibration.least_frontal_logit or any(misplacement(outputs)):
        raise NotFrontalChest("The picture does not look like one frontal chest X-ray.")
    if (
        certainty(outputs) < calibration.least_certainty
        or measures.thorax.width < _NARROWEST_THORAX
        or measures.heart.width <= 0
    ):
        raise NotFrontalChest("No heart and lungs could be found in the picture.")
