"""A whole finding, which a test drops into an installed package: is the film bright?"""

from pydantic import BaseModel

from cxr_screen.anatomy.values import Concept
from cxr_screen.findings.finding import Evidence, Finding
from cxr_screen.findings.presentation import Measurement
from cxr_screen.findings.results import Result


class Calibration(BaseModel):
    threshold: float = 0.1


class ToyResult(Result):
    brightness: float


class Toy(Finding[ToyResult, Calibration]):
    name, title, description = "toy", "Glare screening", "Whether the film is bright."
    result, calibration = ToyResult, Calibration
    positive = "glare"
    present = Concept.private("GLARE", "Glare")
    absent = Concept.private("NO-GLARE", "No glare")
    columns = {"brightness": lambda result: result.brightness}  # noqa: RUF012

    def assess(self, evidence: Evidence, calibration: Calibration) -> ToyResult:
        brightness = round(float(evidence.anatomy.film.pixels.mean()), 3)
        return ToyResult(
            class_="glare" if brightness >= calibration.threshold else "normal",
            probability=brightness,
            threshold=calibration.threshold,
            summary=f"The film's brightness is {brightness}.",
            brightness=brightness,
            **evidence.common(None),
        )

    def measurements(self, result: ToyResult) -> list[Measurement]:
        return [Measurement(Concept.private("BRIGHT", "Brightness"), result.brightness, "1")]


FINDING = Toy()
