"""A COVID-like pattern: the lungs' MI-CNN, fused with the opacity that the encoder sees."""

from typing import Literal

from pydantic import Field

from cxr_screen.anatomy.parts import LUNGS, WALLS
from cxr_screen.anatomy.values import Concept, Frozen
from cxr_screen.findings.attribution import EncoderAnswer, MiCnnAnswer, mi_cnn_answer
from cxr_screen.findings.calibration import probability_of
from cxr_screen.findings.finding import Evidence
from cxr_screen.findings.lungs import LungFinding, LungResult
from cxr_screen.runtime.graphs import Graphs


class CovidModels(Frozen):
    """Each model's own answer."""

    mi_cnn: MiCnnAnswer
    encoder: EncoderAnswer
    opacity: EncoderAnswer = Field(description="Of lung opacity of any cause")


class CovidResult(LungResult):
    """Whether the lungs show a COVID-like pattern."""

    class_: Literal["normal", "covid_like", "indeterminate"] = Field(alias="class")
    models: CovidModels


class Covid(LungFinding[CovidResult]):
    name = "covid"
    title = "COVID-like pattern screening"
    description = "Whether the lungs show a COVID-like pattern, and the regions' contributions."
    result = CovidResult
    positive = "covid_like"
    present = Concept.private("COVID-LIKE", "COVID-like pattern")
    absent = Concept.private("NO-COVID-LIKE", "No COVID-like pattern")
    subject = "a COVID-like pattern"
    needs = LUNGS | WALLS | {"apices", "lower_chest"}
    graphs = Graphs(("mi_cnn_covid",), tolerances={"mi_logit": 0.1})

    def features(self, evidence: Evidence) -> dict[str, float]:
        return {
            "mi_cnn": float(evidence.outputs["mi_logit"]),
            "encoder": evidence.anatomy.sign("covid"),
            "opacity": evidence.anatomy.sign("opacity"),
        }

    def models(self, evidence: Evidence) -> CovidModels:
        encoder, opacity = (
            EncoderAnswer(probability=probability_of(evidence.anatomy.sign(name)))
            for name in ("covid", "opacity")
        )
        return CovidModels(mi_cnn=mi_cnn_answer(evidence.outputs), encoder=encoder, opacity=opacity)


FINDING = Covid()
