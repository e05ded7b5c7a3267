"""The fitted numbers that turn the graphs' outputs into answers: models/calibration.json."""

from pydantic import BaseModel

from cxr_screen.imaging.film import View

FILE = "calibration.json"


class Logistic(BaseModel):
    weights: dict[str, float]
    intercept: float

    def logit(self, features: dict[str, float]) -> float:
        return self.intercept + sum(
            weight * features[name] for name, weight in self.weights.items()
        )


class ViewScale(BaseModel):
    band_limits: tuple[float, float, float, float]  # small, normal, mild, moderate
    enlarged_above: float
    threshold: float  # the fused probability that decides between the normal limit and that one


class Calibration(BaseModel):
    least_frontal_logit: float
    least_certainty: float
    most_edge_blur: float
    interval_floor: float
    interval_per_blur: float
    views: dict[View, ViewScale]
    fusion: Logistic
    covid: Logistic
