"""Small fitted pieces that the findings' calibrations share."""

import zlib
from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from cxr_screen.findings.calibration import Logistic
from cxr_screen.imaging.framing import Pixels
from training.data import Row

_FOLDS = 5


def soft_label(row: Row, finding: str) -> float:
    """The majority of three radiologists, tempered by the votes of all five."""
    return (float(row[finding]) + float(row[f"{finding}_votes"]) / 5) / 2


def balanced_loss(logits: Pixels, labels: Pixels) -> float:
    """Cross-entropy in which both classes weigh the same, so that odds are for an even prior."""
    present = np.average(np.logaddexp(0, -logits), weights=labels)
    return float(present + np.average(np.logaddexp(0, logits), weights=1 - labels)) / 2


def as_table(features: list[dict[str, float]]) -> Pixels:
    return np.array([list(row.values()) for row in features])


def as_logistic(names: list[str], weights: Pixels, intercept: float) -> Logistic:
    rounded = dict(zip(names, np.round(weights, 5).tolist(), strict=True))
    return Logistic(weights=rounded, intercept=round(float(intercept), 5))


def platt(scores: Pixels, labels: Pixels) -> tuple[float, float]:
    """The slope and intercept that turn scores into log-odds."""
    slope, intercept = minimize(lambda v: balanced_loss(v[0] * scores + v[1], labels), [1, 0]).x
    return float(slope), float(intercept)


def even_errors(logits: Pixels, truth: Pixels) -> float:
    """The probability at which sensitivity equals specificity, smoothed against small numbers."""

    def gap(cut: float) -> float:
        flagged = expit((logits - cut) / 0.3)
        return float(flagged[truth].mean() - 1 + flagged[~truth].mean())

    return round(float(expit(brentq(gap, logits.min() - 5, logits.max() + 5))), 3)


def folds(rows: list[Row]) -> Iterator[Pixels]:
    """Which rows each fold holds out. A patient is in one fold."""
    numbers = np.array([zlib.crc32(row["patient"].encode()) % _FOLDS for row in rows])
    return (numbers == fold for fold in range(_FOLDS))
