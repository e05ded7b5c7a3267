"""What the findings that read the lungs share: a class from one probability, and 16 regions."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal

from cxr_screen.anatomy import doubts
from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.parts import Part
from cxr_screen.anatomy.values import Frozen
from cxr_screen.findings.attribution import activation_maps, regions
from cxr_screen.findings.calibration import Calibration, probability_of
from cxr_screen.findings.finding import Evidence, Finding
from cxr_screen.findings.results import ActivationMap, Region, Result


class LungRegion(Region):
    """A region of one side of the chest."""

    lung: Literal["right", "left"]


class LungResult(Result):
    regions: tuple[LungRegion, ...]


class LungFinding[R: LungResult](Finding[R, Calibration]):
    calibration = Calibration
    needs: frozenset[Part]  # it is indeterminate unless all of these can be seen
    subject: str  # in a sentence

    @abstractmethod
    def features(self, evidence: Evidence) -> dict[str, float]:
        """What the probability is fused from."""

    @abstractmethod
    def models(self, evidence: Evidence) -> Frozen:
        """Each model's own answer."""

    def attributed(self, evidence: Evidence) -> Evidence:
        """With the outputs that `attribution` reads."""
        return evidence

    def assess(self, evidence: Evidence, calibration: Calibration) -> R:
        evidence = self.attributed(evidence)
        probability = probability_of(calibration.fusion.logit(self.features(evidence)))
        doubt = doubts.about(evidence.anatomy, self.needs)
        class_ = self.decide(probability, calibration.threshold, doubt)
        if doubt:
            summary = doubt.explaining(f"Whether there is {self.subject} cannot be judged")
        else:
            summary = f"{self.answers[class_].meaning} was found."
        return self.result.model_validate(
            {
                "class": class_,
                "probability": probability,
                "threshold": calibration.threshold,
                "summary": summary,
                "models": self.models(evidence),
                "regions": tuple(
                    LungRegion(**dict(region), lung="right" if index % 4 < 2 else "left")
                    for index, region in enumerate(regions(evidence))
                ),
                **evidence.common(doubt),
            }
        )

    def regions(self, result: R) -> Sequence[Region]:
        return result.regions

    def masks(self, evidence: Evidence) -> Sequence[Mask]:
        return [mask for name, mask in evidence.anatomy.visible_masks.items() if name != "heart"]

    def activation(self, evidence: Evidence) -> Sequence[ActivationMap]:
        return activation_maps(self.attributed(evidence))
