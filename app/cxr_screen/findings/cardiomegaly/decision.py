"""The CTR, and the class that fuses it with the three classifiers."""

from bisect import bisect_left
from typing import get_args

import numpy as np
from pydantic import BaseModel

from cxr_screen.anatomy import doubts
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.values import Caveat
from cxr_screen.findings.attribution import mi_cnn_answer, regions
from cxr_screen.findings.calibration import Logistic, probability_of
from cxr_screen.findings.cardiomegaly.result import (
    Band,
    CardiomegalyClass,
    CardiomegalyModels,
    CardiomegalyResult,
    CnnAnswer,
    Ctr,
    GraAnswer,
    GraClass,
    Level,
)
from cxr_screen.findings.finding import Evidence
from cxr_screen.imaging.film import View
from cxr_screen.runtime.graphs import Outputs

_BANDS: tuple[Band, ...] = get_args(Band)
_LEVELS: dict[Band | None, Level] = {level: level for level in get_args(Level)}
_GRA_CLASSES: tuple[GraClass, ...] = get_args(GraClass)
_AP = Caveat(code="ap_view", message="An AP film magnifies the heart, so wider limits were used.")
_SUMMARIES = {
    "normal": "The heart is not enlarged",
    "cardiomegaly": "The heart is enlarged",
    "indeterminate": "The heart's size cannot be judged",
}


class ViewScale(BaseModel):
    band_limits: tuple[float, float, float, float]  # small, normal, mild, moderate
    enlarged_above: float
    threshold: float  # the fused probability that decides between the normal limit and that one


class Calibration(BaseModel):
    most_edge_blur: float
    interval_floor: float
    interval_per_blur: float
    views: dict[View, ViewScale]
    fusion: Logistic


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


def _measure(anatomy: Anatomy, scale: ViewScale, calibration: Calibration) -> Ctr:
    value = anatomy.measures.ctr
    reach = calibration.interval_floor + calibration.interval_per_blur * anatomy.measures.blur
    limits = None if doubts.is_child(anatomy) else scale.band_limits
    return Ctr(
        value=value,
        interval=(round(max(value - reach, 0), 4), round(value + reach, 4)),
        band=_BANDS[bisect_left(limits, value)] if limits else None,
        band_limits=limits,
        heart=anatomy.line(anatomy.measures.heart),
        thorax=anatomy.line(anatomy.measures.thorax),
        spacing=anatomy.spacing[2] if anatomy.spacing else None,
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


def assess(evidence: Evidence, calibration: Calibration) -> CardiomegalyResult:
    anatomy, outputs, view = evidence.anatomy, evidence.outputs, evidence.anatomy.view
    scale = calibration.views[view.value]
    ctr = _measure(anatomy, scale, calibration)
    probability = probability_of(
        calibration.fusion.logit(fusion_features(outputs, ctr.value, view.value))
    )
    doubt = doubts.about_the_ctr(anatomy, calibration.most_edge_blur)
    class_, borderline = (
        ("indeterminate", False) if doubt else decide(ctr.value, probability, scale)
    )
    return CardiomegalyResult(
        class_=class_,
        probability=probability,
        threshold=scale.threshold if borderline or doubt else float(class_ == "normal"),
        summary=f"{_SUMMARIES[class_]}, with a CTR of {ctr.value:.2f}.",
        level=_LEVELS[ctr.band] if class_ == "cardiomegaly" else None,
        borderline=borderline,
        ctr=ctr,
        view=view,
        models=_members(outputs),
        regions=regions(evidence),
        **evidence.common(doubt, *[_AP] * (view.value == "AP" and not doubt)),
    )
