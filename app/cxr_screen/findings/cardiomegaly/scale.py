"""From a CTR and the networks' answers to a probability: the section of calibration.json."""

import math

from pydantic import BaseModel

from cxr_screen.findings.calibration import Logistic, probability_of
from cxr_screen.imaging.film import View


def bounded(opinion: float, strongest: float) -> float:
    """So that no network overrules a clear measurement."""
    return strongest * math.tanh(opinion / strongest)


class ViewScale(BaseModel):
    band_limits: tuple[float, float, float, float]  # small, normal, mild, moderate
    even_ctr: float  # where the probability is a half, if the networks have no opinion


class Calibration(BaseModel):
    threshold: float
    views: dict[View, ViewScale]
    slope: float  # log-odds for each unit of CTR
    opinion: Logistic  # how much larger the networks find a heart than its CTR says, in CTR
    strongest_opinion: float
    interval: Logistic  # the logarithm of the CTR interval's reach
    widest_reach: float  # beyond which a CTR is no measurement
    repeat_reach: dict[View, float]  # of the interval of a change between two films

    def opinion_of(self, features: dict[str, float]) -> float:
        return bounded(self.opinion.logit(features), self.strongest_opinion)

    def probability(self, ctr: float, opinion: float, view: View) -> float:
        return probability_of(self.slope * (ctr + opinion - self.views[view].even_ctr))
