"""An enlarged heart: its graphs, its codes and wording, and how it is presented."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import get_args

from cxr_screen.anatomy.values import SNOMED, Concept, Line
from cxr_screen.findings.attribution import activation_maps
from cxr_screen.findings.cardiomegaly import decision
from cxr_screen.findings.cardiomegaly.result import CardiomegalyResult, Ctr
from cxr_screen.findings.cardiomegaly.scale import Calibration
from cxr_screen.findings.finding import Evidence, Finding, Histogram, Observation
from cxr_screen.findings.presentation import Coded, Measurement, Unit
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


def _if_measured(cell: Callable[[Ctr], object]) -> Callable[[CardiomegalyResult], object]:
    return lambda result: cell(result.ctr) if result.ctr.measured else None


_COLUMNS: Mapping[str, Callable[[CardiomegalyResult], object]] = {
    "level": lambda result: result.level,
    "borderline": lambda result: result.borderline,
    "ctr": _if_measured(lambda ctr: ctr.value),
    "ctr_low": _if_measured(lambda ctr: ctr.interval[0]),
    "ctr_high": _if_measured(lambda ctr: ctr.interval[1]),
    "heart_mm": _if_measured(lambda ctr: ctr.heart.mm),
    "thorax_mm": _if_measured(lambda ctr: ctr.thorax.mm),
    "view": lambda result: result.view.value,
}


def _diameter(concept: Concept, line: Line, label: str) -> Measurement:
    pixels = round(math.dist(line.start, line.end), 1)
    unit: Unit = "mm" if line.mm else "{pixels}"
    return Measurement(concept, line.mm or pixels, unit, line=line, label=label, source=line.source)


class Cardiomegaly(Finding[CardiomegalyResult, Calibration]):
    name = "cardiomegaly"
    title = "Cardiomegaly screening"
    description = "The class, the cardiothoracic ratio and the regions' contributions."
    result, calibration = CardiomegalyResult, Calibration
    positive = "cardiomegaly"
    present = Concept("8186001", SNOMED, "Cardiomegaly")
    absent = Concept.private("NO-CARDIOMEGALY", "No cardiomegaly")
    graphs = Graphs(
        ("gra", "cnn", "mi_cnn_cardiomegaly"),
        tolerances={"gra_scores": 0.02, "cnn_logit": 0.1, "mi_logit": 0.1},
    )
    columns, histograms = _COLUMNS, (_CTRS,)

    def assess(self, evidence: Evidence, calibration: Calibration) -> CardiomegalyResult:
        return decision.assess(evidence, calibration, self.decide)

    def qualifiers(self, result: CardiomegalyResult) -> Sequence[str]:
        return list(filter(None, [result.level, "borderline" * result.borderline]))

    def codes(self, result: CardiomegalyResult) -> Sequence[Coded]:
        return [
            *([Coded.severity(result.level)] if result.level else []),
            *([Coded.borderline(result.borderline)] if result.reason is None else []),
            Coded.view(result.view.value),
            *([Coded.spacing(result.ctr.spacing)] if result.ctr.measured else []),
        ]

    def figures(self, result: CardiomegalyResult) -> str:
        if not result.ctr.measured:
            return f"{result.view.value} view"
        low, high = result.ctr.interval
        ctr = f"CTR {result.ctr.value:.3f} (90% interval {low:.2f}-{high:.2f})"
        return f"{ctr}, {result.view.value} view"

    def measurements(self, result: CardiomegalyResult) -> Sequence[Measurement]:
        ctr, (low, high) = result.ctr, result.ctr.interval
        if not ctr.measured:
            return []
        limits = Measurement(CTR_LOW, low, "{ratio}"), Measurement(CTR_HIGH, high, "{ratio}")
        return [
            Measurement(CTR, ctr.value, "{ratio}", limits, label="CTR", source=ctr.source),
            _diameter(HEART_WIDTH, ctr.heart, "heart"),
            _diameter(THORAX_WIDTH, ctr.thorax, "thorax"),
        ]

    def regions(self, result: CardiomegalyResult) -> Sequence[Region]:
        return result.regions

    def activation(self, evidence: Evidence) -> Sequence[ActivationMap]:
        return activation_maps(evidence)

    def observations(self, result: CardiomegalyResult) -> Sequence[Observation]:
        ours = result.ctr.measured and result.ctr.source == "model"
        return [Observation(_CTRS.name, result.view.value, result.ctr.value)] * ours


FINDING = Cardiomegaly()
