"""Fitted pieces that several findings' sections of calibration.json share."""

import math

from pydantic import BaseModel


def probability_of(logit: float) -> float:
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)


class Logistic(BaseModel):
    weights: dict[str, float]
    intercept: float

    def logit(self, features: dict[str, float]) -> float:
        return self.intercept + sum(
            weight * features[name] for name, weight in self.weights.items()
        )


class Calibration(BaseModel):
    """Enough for a finding whose probability is one logistic model's."""

    fusion: Logistic
    threshold: float
