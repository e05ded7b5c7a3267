"""An enlarged heart: its graphs, its codes and wording, and how it is presented."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import get_args

from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.values import SNOMED, Concept, Line
from cxr_screen.findings.attribution import activation_maps
from cxr_screen.findings.cardiomegaly import decision
from cxr_screen.findings.cardiomegaly.result import CardiomegalyResult
from cxr_screen.findings.finding import Evidence, Finding, Histogram, Observation
from cxr_screen.findings.presentation import Measurement
from cxr_screen.findings.results import ActivationMap, Region
from cxr_screen.imaging.film import View
from cxr_screen.runtime.graphs import Graphs

CTR = Concept.private("CTR", "Cardiothoracic ratio")
CTR_LOW = Concept.private("CTR-LOW", "Cardiothoracic ratio, lower 90% limit")
CTR_HIGH = Concept.private("CTR-HIGH", "Cardiothoracic ratio, upper 90% limit")
HEART_WIDTH = Concept.private("HEART-WIDTH", "Transverse cardiac diameter")
THORAX_WIDTH = Concept.private("THORAX-WIDTH", "Internal thoracic diameter")

_RATIOS = (0.35, 0.42, 0.46, 0.5, 0.525, 0.55, 0.575, 0.6, 0.65, 0.7)
_CTRS = Histogram("cxr_ctr", "Measured cardiothoracic ratios", _RATIOS, "view", get_args(View))
_COLUMNS: Mapping[str, Callable[[CardiomegalyResult], object]] = {
    "level": lambda result: result.level,
    "borderline": lambda result: result.borderline,
    "ctr": lambda result: result.ctr.value,
    "ctr_low": lambda result: result.ctr.interval[0],
    "ctr_high": lambda result: result.ctr.interval[1],
    "heart_mm": lambda result: result.ctr.heart.mm,
    "thorax_mm": lambda result: result.ctr.thorax.mm,
    "view": lambda result: result.view.value,
}


def _diameter(concept: Concept, line: Line, label: str) -> Measurement:
    if line.mm:
        return Measurement(concept, line.mm, "mm", line=line, label=label)
    pixels = round(math.dist(line.start, line.end), 1)
    return Measurement(concept, pixels, "{pixels}", line=line, label=label)


class Cardiomegaly(Finding[CardiomegalyResult, decision.Calibration]):
    name = "cardiomegaly"
    title = "Cardiomegaly screening"
    description = "The class, the cardiothoracic ratio and the regions' contributions."
    result, calibration = CardiomegalyResult, decision.Calibration
    positive = "cardiomegaly"
    present = Concept("8186001", SNOMED, "Cardiomegaly")
    absent = Concept.private("NO-CARDIOMEGALY", "No cardiomegaly")
    graphs = Graphs(
        ("gra", "cnn", "mi_cnn_cardiomegaly"),
        tolerances={"gra_scores": 0.02, "cnn_logit": 0.1, "mi_logit": 0.1},
    )
    columns, histograms = _COLUMNS, (_CTRS,)

    def assess(self, evidence: Evidence, calibration: decision.Calibration) -> CardiomegalyResult:
        return decision.assess(evidence, calibration)

    def qualifiers(self, result: CardiomegalyResult) -> Sequence[str]:
        return list(filter(None, [result.level, "borderline" * result.borderline]))

    def figures(self, result: CardiomegalyResult) -> str:
        low, high = result.ctr.interval
        ctr = f"CTR {result.ctr.value:.3f} (90% interval {low:.2f}-{high:.2f})"
        return f"{ctr}, {result.view.value} view"

    def measurements(self, result: CardiomegalyResult) -> Sequence[Measurement]:
        ctr, (low, high) = result.ctr, result.ctr.interval
        limits = Measurement(CTR_LOW, low, "{ratio}"), Measurement(CTR_HIGH, high, "{ratio}")
        return [
            Measurement(CTR, ctr.value, "{ratio}", limits),
            _diameter(HEART_WIDTH, ctr.heart, "heart"),
            _diameter(THORAX_WIDTH, ctr.thorax, "thorax"),
        ]

    def regions(self, result: CardiomegalyResult) -> Sequence[Region]:
        return result.regions

    def masks(self, evidence: Evidence) -> Sequence[Mask]:
        return list(evidence.anatomy.masks.values())

    def activation(self, evidence: Evidence) -> Sequence[ActivationMap]:
        return activation_maps(evidence)

    def observations(self, result: CardiomegalyResult) -> Sequence[Observation]:
        return [Observation(_CTRS.name, result.view.value, result.ctr.value)]


FINDING = Cardiomegaly()
