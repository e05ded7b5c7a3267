"""The report's plots as numbers, which its template draws as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cxr_screen.validation import figures
from cxr_screen.validation.accuracy import Answered, Figures, ratios
from cxr_screen.validation.matching import Case

Point = tuple[float, float]


class Axis(NamedTuple):
    title: str
    low: float = 0
    high: float = 1

    @classmethod
    def around(cls, title: str, values: Sequence[float]) -> Axis:
        """In five round steps or fewer."""
        step = _step(max(values) - min(values))
        return cls(title, step * np.floor(min(values) / step), step * np.ceil(max(values) / step))

    @property
    def ticks(self) -> list[float]:
        step = _step(self.high - self.low)
        first, last = np.ceil(self.low / step - 1e-6), np.floor(self.high / step + 1e-6)
        return [round(step * n, 3) for n in range(int(first), int(last) + 1)]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def _step(reach: float) -> float:
    return next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, np.inf) if reach <= 6.01 * step)


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    paths: Sequence[tuple[str, Sequence[Point]]]  # each with its style
    dots: Sequence[Point] = ()
    marks: dict[str, Point] = field(default_factory=dict)  # by name


def _spot(rates: Figures) -> Point:
    return 1 - rates["specificity"].value, rates["sensitivity"].value


def of_finding(cases: Sequence[Case], name: str, found: Figures) -> list[Chart]:
    answered = Answered.of(cases, name)
    if not answered.fewest_patients:
        return []
    curve = figures.roc(answered.truth, answered.scores)
    corners = [(0.0, 0.0), *zip(1 - curve.specificity, curve.sensitivity, strict=True)]
    marks = {"in use": _spot(found)}
    if "tuned" in found:
        marks["tuned"] = _spot(found["tuned"]["cross_validated"])
    paths = [("guide", [(0.0, 0.0), (1.0, 1.0)]), ("curve", corners)]
    roc = Chart(
        "ROC curve", Axis("False alarms (1 - specificity)"), Axis("Sensitivity"), paths, (), marks
    )

    bins = found["calibration"]
    bars = [[(b["expected"], end) for end in b["observed"].interval] for b in bins]
    reach = [0, *np.ravel(bars)]
    x, y = Axis.around("Expected share", reach), Axis.around("Share with the finding", reach)
    paths = [("guide", [(0.0, 0.0), (x.high, x.high)]), *(("bar", bar) for bar in bars)]
    dots = [(b["expected"], b["observed"].value) for b in bins]
    return [roc, Chart("Calibration", x, y, paths, dots)]


def of_ctr(cases: Sequence[Case], found: Figures) -> list[Chart]:
    if not (limits := found["limits_of_agreement"]):
        return []
    _, (truth, value, *_) = ratios(cases)
    means, errors = (truth + value) / 2, value - truth
    x = Axis.around("Mean of the two ratios", [*means, 0.4, 0.6])
    y = Axis.around("Model minus label", [*errors, *limits, -0.02, 0.02])
    levels = [("curve", found["bias"].value), *(("guide", limit) for limit in limits)]
    paths = [(style, [(x.low, level), (x.high, level)]) for style, level in levels]
    return [
        Chart("Bland\N{EN DASH}Altman plot", x, y, paths, list(zip(means, errors, strict=True)))
    ]
