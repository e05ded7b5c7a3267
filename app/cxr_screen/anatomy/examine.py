"""The one entry from a `Film` to its `Anatomy`."""

from collections.abc import Callable

from cxr_screen.anatomy import guard
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.frame import Frame
from cxr_screen.anatomy.measures import Measures
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.anatomy.values import Caveat
from cxr_screen.imaging.film import Film
from cxr_screen.runtime.graphs import Array, Graphs, Pass

Calibration = guard.Calibration  # the section `anatomy` of calibration.json

# Boxes are fractions of the image, and `frontal` is a logit.
GRAPHS = Graphs(("segmenter",), internal=("logits",), tolerances={"boxes": 0.001, "frontal": 0.1})


def examine(
    film: Film, run: Callable[[Array], Pass], overrides: Overrides, calibration: Calibration
) -> tuple[Anatomy, Pass]:
    """Also gives the pass that the findings' graphs carry on from."""
    guard.check_header(film.header, overrides.view)
    film, found, corrections = guard.put_right(film, run)
    measures = Measures.of(found.trunk)
    guard.check_pixels(found.trunk, measures, calibration)
    notes = [Caveat(code=code, message=message) for code, message in film.notes]
    frame = Frame(film.placement, film.width, film.height)
    return Anatomy(film, frame, found.trunk, measures, overrides, (*notes, *corrections)), found
