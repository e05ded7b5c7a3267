"""The CTR, and the class that fuses it with the three classifiers."""

import math
from bisect import bisect_left
from typing import get_args

import numpy as np

from cxr_screen.imaging.film import Film, View
from cxr_screen.runtime.chains import Outputs
from cxr_screen.screening import doubts
from cxr_screen.screening.anatomy import Anatomy, Span
from cxr_screen.screening.attribution import mi_cnn_answer, probability_of, regions
from cxr_screen.screening.calibration import Calibration, ViewScale
from cxr_screen.screening.results import (
    Band,
    CardiomegalyClass,
    CardiomegalyModels,
    CardiomegalyResult,
    Caveat,
    CnnAnswer,
    Ctr,
    GraAnswer,
    GraClass,
    Level,
    Line,
    ViewUsed,
)

_BANDS: tuple[Band, ...] = get_args(Band)
_LEVELS: dict[Band | None, Level] = {level: level for level in get_args(Level)}
_GRA_CLASSES: tuple[GraClass, ...] = get_args(GraClass)
_AP = Caveat(code="ap_view", message="An AP film magnifies the heart, so wider limits were used.")


def fusion_features(outputs: Outputs, ctr: float, view: View) -> dict[str, float]:
    return {
        "ctr": (ctr - 0.5) * 10,
        "gra": 1 - float(outputs["gra_scores"][0]),
        "cnn": float(outputs["cnn_logit"]),
        "mi_cnn": float(outputs["mi_logit"]),
        "ap": float(view == "AP"),
    }


def decide(ctr: float, probability: float, scale: ViewScale) -> tuple[CardiomegalyClass, bool]:
    """The class, and whether it is borderline. The models never overrule a clear measurement."""
    if ctr <= scale.band_limits[1]:
        return "normal", False
    if ctr > scale.enlarged_above:
        return "cardiomegaly", False
    return "cardiomegaly" if probability >= scale.threshold else "normal", True


def _choose_view(requested: View | None, film: Film, outputs: Outputs) -> ViewUsed:
    if requested:
        return ViewUsed(value=requested, source="request")
    if film.header.view:
        return ViewUsed(value=film.header.view, source="header")
    return ViewUsed(value="AP" if outputs["ap"] > 0 else "PA", source="image")


def _line(film: Film, span: Span) -> Line:
    start, end = film.to_source([(span.left, span.height), (span.right, span.height)])
    spacing = film.header.spacing
    mm = round(math.hypot(*(end - start) * spacing[:2]), 1) if spacing else None
    return Line(start=start.round(2).tolist(), end=end.round(2).tolist(), mm=mm)


def _measure(film: Film, anatomy: Anatomy, scale: ViewScale, calibration: Calibration) -> Ctr:
    value = anatomy.ctr
    reach = calibration.interval_floor + calibration.interval_per_blur * anatomy.blur
    limits = None if doubts.is_child(film.header) else scale.band_limits
    return Ctr(
        value=value,
        interval=(round(max(value - reach, 0), 4), round(value + reach, 4)),
        band=_BANDS[bisect_left(limits, value)] if limits else None,
        band_limits=limits,
        heart=_line(film, anatomy.heart),
        thorax=_line(film, anatomy.thorax),
        spacing=film.header.spacing.source if film.header.spacing else None,
    )


def _members(outputs: Outputs) -> CardiomegalyModels:
    scores = np.round(outputs["gra_scores"].astype(float), 4)
    return CardiomegalyModels(
        gra=GraAnswer(
            class_=_GRA_CLASSES[scores.argmax()],
            scores=dict(zip(_GRA_CLASSES, scores.tolist(), strict=True)),
        ),
        cnn=CnnAnswer(probability=probability_of(float(outputs["cnn_logit"]))),
        mi_cnn=mi_cnn_answer(outputs),
    )


def assess(
    film: Film, outputs: Outputs, requested: View | None, calibration: Calibration, version: str
) -> CardiomegalyResult:
    anatomy, view = Anatomy.of(outputs), _choose_view(requested, film, outputs)
    scale = calibration.views[view.value]
    ctr = _measure(film, anatomy, scale, calibration)
    probability = probability_of(
        calibration.fusion.logit(fusion_features(outputs, ctr.value, view.value))
    )
    doubt = doubts.about_the_ctr(film.header, anatomy, calibration.most_edge_blur)
    class_, borderline = (
        ("indeterminate", False) if doubt else decide(ctr.value, probability, scale)
    )
    return CardiomegalyResult(
        class_=class_,
        probability=probability,
        level=_LEVELS[ctr.band] if class_ == "cardiomegaly" else None,
        borderline=borderline,
        reason=doubt.message if doubt else None,
        ctr=ctr,
        view=view,
        models=_members(outputs),
        regions=regions(film, outputs),
        warnings=[doubt] if doubt else [_AP] * (view.value == "AP"),
        model_version=version,
    )
