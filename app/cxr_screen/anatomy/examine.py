"""The one entry from a `Film` to its `Anatomy`."""

from collections.abc import Callable

import numpy as np

from cxr_screen.anatomy import guard
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.calibration import Calibration as Calibration
from cxr_screen.anatomy.frame import Frame
from cxr_screen.anatomy.measures import Measures
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.anatomy.righting import put_right
from cxr_screen.anatomy.values import Caveat
from cxr_screen.imaging.film import Film
from cxr_screen.runtime.graphs import Array, Graphs, Pass

GRAPHS = Graphs(
    ("locator", "segmenter"),
    internal=("chest", "logits"),
    # The first two are fractions of an image, and the others logits.
    tolerances={"placement": 0.001, "boxes": 0.002, "frontal": 0.1, "unseen": 0.2},
)


def examine(
    film: Film, run: Callable[[Array], Pass], overrides: Overrides, calibration: Calibration
) -> tuple[Anatomy, Pass]:
    """Also gives the pass that the findings' graphs carry on from."""
    guard.check_header(film.header, overrides.view)
    guard.check_picture(film)
    film, found, corrections = put_right(film, run)
    measures = Measures.of(found.trunk)
    guard.check_outputs(found.trunk, measures, calibration)
    crop = np.vstack([found.trunk["placement"], (0, 0, 1)])
    frame = Frame(film.placement @ crop, film.width, film.height)
    notes = (*(Caveat(code=code, message=message) for code, message in film.notes), *corrections)
    return Anatomy(film, frame, found.trunk, measures, overrides, calibration, notes), found
