"""Measures of a classifier, with bootstrap intervals."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

_RESAMPLES = 1000


def auc(truth: ArrayLike, scores: ArrayLike) -> float:
    return float(roc_auc_score(truth, scores))


def mean(values: ArrayLike) -> float:
    return float(np.mean(np.asarray(values, dtype=float)))


def with_interval(measure: Callable[..., float], *columns: ArrayLike, digits: int = 3) -> str:
    """The measure, its 95% interval from resampling films, and the number of films."""
    arrays = [np.asarray(column) for column in columns]
    count = len(arrays[0])
    draws = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    low, high = np.nanpercentile(
        [measure(*(a[draw] for a in arrays)) for draw in draws], [2.5, 97.5]
    )
    return f"{measure(*arrays):.{digits}f} ({low:.{digits}f}-{high:.{digits}f}), n = {count}"
