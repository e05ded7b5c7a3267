"""The CTR with its interval, and the class that follows from it and the networks."""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import cast, get_args

import numpy as np

from cxr_screen.anatomy import doubts
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.values import Caveat
from cxr_screen.anatomy.widths import Widths
from cxr_screen.findings.attribution import EncoderAnswer, mi_cnn_answer, regions
from cxr_screen.findings.calibration import probability_of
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
from cxr_screen.findings.cardiomegaly.scale import Calibration
from cxr_screen.findings.cardiomegaly.summary import summarise
from cxr_screen.findings.finding import Evidence

_BANDS: tuple[Band, ...] = get_args(Band)
_LEVELS: dict[Band | None, Level] = {level: level for level in get_args(Level)}
_GRA_CLASSES: tuple[GraClass, ...] = get_args(GraClass)
_AP = Caveat(code="ap_view", message="An AP film magnifies the heart, so wider limits were used.")
_INDISTINCT = Caveat(
    code="border_hidden", message="The borders of the heart and chest are too faint to measure."
)
_WIDEST_HEART = 0.85  # any wider, and the outline has run into fluid or collapse
_READERS_REACH = 0.03  # of the value: two readers differ by about 2% on average
_UNSEEN_REACH = 0.04  # added for a border that is surely unseen


def opinion_features(evidence: Evidence) -> dict[str, float]:
    """The model's own CTR is among them, since each network has in effect measured it again."""
    return {
        "ctr": evidence.anatomy.measures.ctr,
        "gra": 1 - float(evidence.outputs["gra_scores"][0]),
        "cnn": float(evidence.outputs["cnn_logit"]),
        "mi_cnn": float(evidence.outputs["mi_logit"]),
        "encoder": evidence.anatomy.sign("cardiomegaly"),
    }


def interval_features(anatomy: Anatomy) -> dict[str, float]:
    return {
        "expected_error": math.log(anatomy.measures.expected_error),
        "blur": math.log(anatomy.measures.blur + 1e-3),
        "opacity": anatomy.sign("opacity"),  # where lungs are opaque, a sharp edge may be a guess
    }


def _reach(anatomy: Anatomy, widths: Widths, calibration: Calibration) -> float:
    if "heart" in widths.by_reader:
        return _READERS_REACH * widths.ctr
    return math.exp(calibration.interval.logit(interval_features(anatomy)))


def _measure(anatomy: Anatomy, calibration: Calibration) -> tuple[Ctr, Caveat | None]:
    widths = Widths.of(anatomy)
    value, reach = widths.ctr, _reach(anatomy, widths, calibration)
    unseen = doubts.about_the_view(anatomy, widths.needs)
    if "heart" not in widths.by_reader and (
        reach > calibration.widest_reach or value > _WIDEST_HEART
    ):
        unseen = unseen or _INDISTINCT
    faintest = max((anatomy.unseen[part] for part in widths.needs), default=-math.inf)
    reach += _UNSEEN_REACH * probability_of(faintest - 1)
    doubt = doubts.about_the_age(anatomy) or unseen
    limits = None if doubt else calibration.views[anatomy.view.value].band_limits
    return Ctr(
        value=value,
        measured=not unseen,
        source="user" if widths.by_reader else "model",
        model_value=anatomy.measures.ctr,
        interval=(round(max(value - reach, 0), 4), round(min(value + reach, 1), 4)),
        band=_BANDS[bisect_left(limits, value)] if limits else None,
        band_limits=limits,
        heart=widths.heart,
        thorax=widths.thorax,
        spacing=anatomy.spacing[2] if anatomy.spacing else None,
    ), doubt


def _members(evidence: Evidence) -> CardiomegalyModels:
    scores = np.round(evidence.outputs["gra_scores"].astype(float), 4)
    return CardiomegalyModels(
        gra=GraAnswer(
            class_=_GRA_CLASSES[scores.argmax()],
            scores=dict(zip(_GRA_CLASSES, scores.tolist(), strict=True)),
        ),
        cnn=CnnAnswer(probability=probability_of(float(evidence.outputs["cnn_logit"]))),
        mi_cnn=mi_cnn_answer(evidence.outputs),
        encoder=EncoderAnswer(probability=probability_of(evidence.anatomy.sign("cardiomegaly"))),
    )


def assess(
    evidence: Evidence,
    calibration: Calibration,
    decide: Callable[[float, float, Caveat | None], str],
) -> CardiomegalyResult:
    anatomy, view, threshold = evidence.anatomy, evidence.anatomy.view, calibration.threshold
    ctr, doubt = _measure(anatomy, calibration)
    opinion = calibration.opinion_of(opinion_features(evidence))
    low, probability, high = (
        calibration.probability(ratio, opinion, view.value)
        for ratio in (ctr.interval[0], ctr.value, ctr.interval[1])
    )
    class_ = decide(probability, threshold, doubt)
    enlarged, borderline = class_ == "cardiomegaly", not doubt and low < threshold <= high
    return CardiomegalyResult(
        class_=cast(CardiomegalyClass, class_),
        probability=probability,
        threshold=threshold,
        summary=summarise(ctr, enlarged, borderline, doubt),
        level=_LEVELS.get(ctr.band, "mild") if enlarged else None,
        borderline=borderline,
        ctr=ctr,
        view=view,
        orientation=anatomy.orientation,
        models=_members(evidence),
        regions=regions(evidence),
        **evidence.common(doubt, *[_AP] * (view.value == "AP" and not doubt)),
    )
