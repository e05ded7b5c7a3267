"""The COVID-like class, from the lungs alone."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from cxr_screen.anatomy import doubts
from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.values import Concept, Frozen
from cxr_screen.findings.attribution import MiCnnAnswer, activation_maps, mi_cnn_answer, regions
from cxr_screen.findings.calibration import Logistic, probability_of
from cxr_screen.findings.finding import Evidence, Finding
from cxr_screen.findings.results import ActivationMap, Region, Result
from cxr_screen.runtime.graphs import Graphs

CovidClass = Literal["normal", "covid_like", "indeterminate"]


class Calibration(BaseModel):
    fusion: Logistic
    threshold: float


class CovidModels(Frozen):
    """Each model's own answer."""

    mi_cnn: MiCnnAnswer


class LungRegion(Region):
    """A region of one lung."""

    lung: Literal["right", "left"]


class CovidResult(Result):
    """Whether the lungs show a COVID-like pattern."""

    class_: CovidClass = Field(alias="class")
    models: CovidModels
    regions: tuple[LungRegion, ...]


class Covid(Finding[CovidResult, Calibration]):
    name = "covid"
    title = "COVID-like pattern screening"
    description = "Whether the lungs show a COVID-like pattern, and the regions' contributions."
    result, calibration = CovidResult, Calibration
    positive = "covid_like"
    present = Concept.private("COVID-LIKE", "COVID-like pattern")
    absent = Concept.private("NO-COVID-LIKE", "No COVID-like pattern")
    graphs = Graphs(("mi_cnn_covid",), tolerances={"mi_logit": 0.1})

    def assess(self, evidence: Evidence, calibration: Calibration) -> CovidResult:
        answer, threshold = mi_cnn_answer(evidence.outputs), calibration.threshold
        probability = probability_of(calibration.fusion.logit({"mi_cnn": answer.logit}))
        doubt = doubts.about_the_lungs(evidence.anatomy)
        class_: CovidClass = (
            "indeterminate" if doubt else "covid_like" if probability >= threshold else "normal"
        )
        return CovidResult(
            class_=class_,
            probability=probability,
            threshold=threshold,
            summary=f"{self.answers[class_].meaning}, with a probability of {probability:.2f}.",
            models=CovidModels(mi_cnn=answer),
            regions=tuple(
                LungRegion(**dict(region), lung="right" if index % 4 < 2 else "left")
                for index, region in enumerate(regions(evidence))
            ),
            **evidence.common(doubt),
        )

    def regions(self, result: CovidResult) -> Sequence[Region]:
        return result.regions

    def masks(self, evidence: Evidence) -> Sequence[Mask]:
        return [mask for name, mask in evidence.anatomy.masks.items() if name != "heart"]

    def activation(self, evidence: Evidence) -> Sequence[ActivationMap]:
        return activation_maps(evidence)


FINDING = Covid()
