"""Puts a film upright, positive and the right way round. The locator undoes tilt by itself."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cxr_screen.anatomy.values import Caveat
from cxr_screen.imaging.film import Film
from cxr_screen.imaging.framing import negative
from cxr_screen.runtime.graphs import Array, Outputs, Pass

# Where a point of the changed image lay before, in fractions of the square.
_BEFORE_CLOCKWISE_TURN = np.array([[0, 1, 0], [-1, 0, 1], [0, 0, 1]])
_BEFORE_MIRRORING = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]])
_TURNS = {1: "lay on its side", 2: "was upside down", 3: "lay on its side"}
# Few films are mirrored, so a film's mirror image must look far more usual than it does.
_MIRROR_SUSPECTED, _MIRROR_MARGIN = 0.0, 4.0
_LEAST_TILT_DEGREES = 0.5

_INVERTED = Caveat(code="inverted", message="The film was a negative, and was inverted.")
_MIRRORED = Caveat(
    code="mirrored",
    message="The film is mirrored, or the heart lies on the right. It was measured as its mirror "
    "image, and right and left are named as in that.",
)


def turned_clockwise(film: Film, turns: int) -> Film:
    placement = film.placement @ np.linalg.matrix_power(_BEFORE_CLOCKWISE_TURN, turns)
    return replace(film, pixels=np.rot90(film.pixels, -turns).copy(), placement=placement)


def mirrored(film: Film) -> Film:
    placement = film.placement @ _BEFORE_MIRRORING
    return replace(film, pixels=film.pixels[:, ::-1].copy(), placement=placement)


def _inverted(film: Film) -> Film:
    preview = None if film.preview is None else 255 - film.preview
    display = film.display and film.display.swapped()
    return replace(film, pixels=negative(film.pixels), preview=preview, display=display)


def misplacement(outputs: Outputs) -> tuple[int, bool]:
    """Quarter turns anticlockwise, and whether the film is a negative."""
    return int(outputs["turns"].argmax()), bool(outputs["inverted"] > 0)


def _mirror_logit(outputs: Outputs) -> float:
    return float(outputs["mirrored"] + outputs["chest_mirrored"])


def _tilt_note(outputs: Outputs) -> list[Caveat]:
    across, down = outputs["placement"][:, 0]
    degrees = abs(np.degrees(np.arctan2(down, across)))
    if degrees < _LEAST_TILT_DEGREES:
        return []
    message = f"The patient lies tilted, and the film was turned by {max(degrees, 1):.0f} degrees."
    return [Caveat(code="tilted", message=message)]


def put_right(film: Film, run: Callable[[Array], Pass]) -> tuple[Film, Pass, list[Caveat]]:
    found, caveats = run(film.pixels), []
    turns, inverted = misplacement(found.trunk)
    if turns:
        film = turned_clockwise(film, turns)
        message = f"The film {_TURNS[turns]}, and was turned upright."
        caveats.append(Caveat(code="turned", message=message))
    if inverted:
        film = _inverted(film)
        caveats.append(_INVERTED)
    if caveats:
        found = run(film.pixels)
    if (as_sent := _mirror_logit(found.trunk)) > _MIRROR_SUSPECTED:
        other = run((image := mirrored(film)).pixels)
        if as_sent - _mirror_logit(other.trunk) > _MIRROR_MARGIN:
            film, found = image, other
            caveats.append(_MIRRORED)
    return film, found, caveats + _tilt_note(found.trunk)
