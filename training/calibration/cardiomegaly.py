"""The cardiomegaly probability, fitted to radiologists' votes, and the CTR's intervals."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from cxr_screen.anatomy import doubts
from cxr_screen.anatomy.widths import Widths
from cxr_screen.findings.calibration import Logistic
from cxr_screen.findings.cardiomegaly.decision import interval_features, opinion_features
from cxr_screen.findings.cardiomegaly.scale import Calibration, ViewScale, bounded
from cxr_screen.imaging.film import View
from cxr_screen.imaging.framing import Pixels
from training.calibration import fitting
from training.calibration.answers import Answer, Answers
from training.data import Row

_PA_LIMITS = (0.42, 0.50, 0.55, 0.60)
_STRONGEST_OPINION = 0.05
_RIDGE = 0.02
_AP_FLAGGED_SHARE = 0.08  # of "No Finding" films: no radiologist read an AP film here
_COVERAGE = 0.9
_INTERVAL_WEIGHTS = {"expected_error": 0.6, "blur": 0.4, "opacity": 0.1}
_INDISTINCT_SHARE = 0.01  # most are AP films, and at 0.02 nearly 15% of those get no class
_REPEATS_UNCHANGED = 0.94


class Decision(NamedTuple):
    """The part of the calibration that is fitted to radiologists."""

    slope: float
    even_ctr: float
    opinion: Logistic
    threshold: float

    def logits(self, features: list[dict[str, float]]) -> Pixels:
        opinions = [bounded(self.opinion.logit(row), _STRONGEST_OPINION) for row in features]
        return np.asarray(self.slope * (_ctr(features) + opinions - self.even_ctr))


def _ctr(features: list[dict[str, float]]) -> Pixels:
    return np.array([row["ctr"] for row in features])


def decision_from(rows: list[Row], features: list[dict[str, float]]) -> Decision:
    """Each network counts by what it says beyond the CTR, and none may count against itself."""
    ctr, members = _ctr(features), fitting.as_table(features)[:, 1:]
    labels = np.array([fitting.soft_label(row, "cardiomegaly") for row in rows])
    # Weighted towards the hearts that are in doubt, since the networks level off away from them.
    trend, level = np.polyfit(ctr, members, 1, w=np.exp(-(((ctr - 0.56) / 0.09) ** 2) / 2))
    beyond = members - np.outer(ctr, trend) - level
    unit = 0.01 / beyond.std(0)

    def loss(values: Pixels) -> float:
        slope, even, *weights = values
        opinion = np.tanh(beyond * unit @ weights / _STRONGEST_OPINION) * _STRONGEST_OPINION
        logits = 10 * slope * (ctr + opinion - even / 10)
        return (
            fitting.balanced_loss(logits, labels) + _RIDGE * float(np.sum(np.square(weights))) / 10
        )

    start = [3, 5.4, *[0.5] * len(unit)]
    slope, even, *weights = minimize(loss, start, bounds=[(0, None)] * len(start)).x
    scaled = unit * weights
    opinion = fitting.as_logistic(
        list(features[0]), np.r_[-trend @ scaled, scaled], -level @ scaled
    )
    fitted = Decision(round(10 * float(slope), 2), round(float(even) / 10, 4), opinion, 0.5)
    truth = np.array([row.enlarged for row in rows])
    return fitted._replace(threshold=fitting.even_errors(fitted.logits(features), truth))


def _interval(outlined: list[Answer]) -> Logistic:
    """Split-conformal, with every source weighing the same, so that sick films are covered too."""
    shape = Logistic(weights=_INTERVAL_WEIGHTS, intercept=0)
    errors = np.array([abs(a.anatomy.measures.ctr - float(a.row["ctr"])) for a in outlined])
    ratios = errors / np.exp([shape.logit(interval_features(a.anatomy)) for a in outlined])
    films = Counter(answer.row["source"] for answer in outlined)
    weights = [1 / films[answer.row["source"]] for answer in outlined]
    level = min(_COVERAGE * (1 + 1 / min(films.values()) / len(films)), 1)
    scale = np.quantile(ratios, level, weights=weights, method="inverted_cdf")
    return Logistic(weights=_INTERVAL_WEIGHTS, intercept=round(float(np.log(scale)), 4))


def _repeat_reach(films: list[Answer]) -> float:
    pairs = (pair for pair in combinations(films, 2) if len({a.row["patient"] for a in pair}) == 1)
    changes = [
        (a.row["patient"], abs(a.anatomy.measures.ctr - b.anatomy.measures.ctr)) for a, b in pairs
    ]
    counts = Counter(patient for patient, _ in changes)
    weights = [1 / counts[patient] for patient, _ in changes]
    sizes = [size for _, size in changes]
    return round(
        float(np.quantile(sizes, _REPEATS_UNCHANGED, weights=weights, method="inverted_cdf")), 3
    )


def _features(films: list[Answer]) -> list[dict[str, float]]:
    return [opinion_features(answer.evidence("cardiomegaly")) for answer in films]


def fit(answers: Answers) -> Calibration:
    seen = [a for a in answers.adults() if not doubts.about(a.anatomy, Widths.of(a.anatomy).needs)]
    read = [answer for answer in seen if answer.row.set == "read"]
    decision = decision_from([answer.row for answer in read], _features(read))
    clear: dict[View, list[Answer]] = {
        view: [a for a in seen if a.row.unremarkable and a.row["view"] == view]
        for view in ("PA", "AP")
    }
    # An AP film's limits are the PA ones, all moved by the same amount.
    cut = np.quantile(decision.logits(_features(clear["AP"])), 1 - _AP_FLAGGED_SHARE)
    shift = round(float(cut - logit(decision.threshold)) / decision.slope, 2)
    shifts: dict[View, float] = {"PA": 0, "AP": shift}
    interval = _interval([answer for answer in seen if answer.row.set == "outlines"])
    reaches = np.exp([interval.logit(interval_features(answer.anatomy)) for answer in seen])
    return Calibration(
        threshold=decision.threshold,
        views={
            view: ViewScale(
                band_limits=np.round(np.add(_PA_LIMITS, moved), 2).tolist(),
                even_ctr=round(decision.even_ctr + moved, 4),
            )
            for view, moved in shifts.items()
        },
        slope=decision.slope,
        opinion=decision.opinion,
        strongest_opinion=_STRONGEST_OPINION,
        interval=interval,
        widest_reach=round(float(np.quantile(reaches, 1 - _INDISTINCT_SHARE)), 4),
        repeat_reach={view: _repeat_reach(films) for view, films in clear.items()},
    )
