"""Measures of accuracy from plain arrays, each with a 95% interval by patient.

`patients` names each film's patient; without it, every film is a patient of its own. One
patient's films are alike, so they tell less than as many films of different patients.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Patients = ArrayLike | None

_Z = 1.959964
_RESAMPLES = 1000


class Figure(NamedTuple):
    """`value` is None where nothing can be measured, and `interval` where nothing bounds it."""

    value: float | None
    interval: tuple[float, float] | None
    films: int
    patients: int

    def text(self, digits: int = 3) -> str:
        if self.value is None:
            return "n/a"
        ends = " to ".join(f"{end:z.{digits}f}" for end in self.interval or ())
        return f"{self.value:z.{digits}f}" + f" ({ends})" * bool(ends)


_NOTHING = Figure(None, None, 0, 0)


def numbered(patients: Patients, films: int) -> NDArray[np.intp]:
    """Each film's patient as a number from 0, with no gaps."""
    if patients is None:
        return np.arange(films)
    return np.unique(np.asarray(patients), return_inverse=True)[1]


def _variance(influence: Floats, groups: NDArray[np.intp]) -> float:
    """Of an estimate, from how far each film pulls it. A patient's films pull together."""
    pulls = np.bincount(groups, influence)
    return float(pulls @ pulls) * len(pulls) / max(len(pulls) - 1, 1)


def _score_interval(value: float, variance_at: Callable[[float], float]) -> tuple[float, float]:
    """Wilson's way: the true values that would not make this one a surprise. It is never empty."""

    def end(outside: float) -> float:
        inside = value
        for _ in range(40):
            middle = (inside + outside) / 2
            if (middle - value) ** 2 <= _Z**2 * variance_at(middle):
                inside = middle
            else:
                outside = middle
        return outside

    return end(0.0), end(1.0)


def share(flags: ArrayLike, patients: Patients = None, among: ArrayLike | None = None) -> Figure:
    """The share of films, or of those in `among`, that are flagged.

    The interval is Wilson's, on the number of independent films that the sample is worth.
    """
    flags = np.asarray(flags, bool)
    kept = np.ones(len(flags), bool) if among is None else np.asarray(among, bool)
    if not (films := int(kept.sum())):
        return _NOTHING
    groups, flags = numbered(numbered(patients, len(flags))[kept], films), flags[kept]
    value, people = float(flags.mean()), int(groups.max()) + 1
    variance = _variance((flags - value) / films, groups)
    repeated = people < films and variance > 1e-15
    worth = min(value * (1 - value) / variance, films) if repeated else people
    return Figure(value, _score_interval(value, lambda p: p * (1 - p) / worth), films, people)


def sensitivity(truth: ArrayLike, flagged: ArrayLike, patients: Patients = None) -> Figure:
    return share(flagged, patients, among=truth)


def specificity(truth: ArrayLike, flagged: ArrayLike, patients: Patients = None) -> Figure:
    return share(~np.asarray(flagged, bool), patients, among=~np.asarray(truth, bool))


def ppv(truth: ArrayLike, flagged: ArrayLike, patients: Patients = None) -> Figure:
    return share(truth, patients, among=flagged)


def npv(truth: ArrayLike, flagged: ArrayLike, patients: Patients = None) -> Figure:
    return specificity(flagged, truth, patients)


def _placements(scores: Floats, others: Floats) -> Floats:
    """The share of `others` below each score. A tie counts as half."""
    ranked = np.sort(others)
    return (ranked.searchsorted(scores) + ranked.searchsorted(scores, "right")) / (2 * len(ranked))


def auc(truth: ArrayLike, scores: ArrayLike, patients: Patients = None) -> Figure:
    """The area under the ROC curve.

    The interval is a score interval on Hanley and McNeil's variance, widened to DeLong's variance
    by patient where that is larger. So it stays wide where a few films happen to sort perfectly.
    """
    truth, scores = np.asarray(truth, bool), np.asarray(scores, float)
    groups = numbered(patients, len(truth))
    counts = len(truth), len(np.unique(groups))
    if truth.all() or not truth.any():
        return Figure(None, None, *counts)
    sick, well = scores[truth], scores[~truth]
    above, influence = _placements(sick, well), np.zeros(len(truth))
    value = float(above.mean())
    influence[truth] = (above - value) / len(sick)
    influence[~truth] = (1 - _placements(well, sick) - value) / len(well)
    perfect = value in (0, 1)
    m, n = (len(np.unique(groups[side])) if perfect else side.sum() for side in (truth, ~truth))

    def expected(area: float) -> float:
        pairs = ((m + n) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        return float(area * (1 - area) * (1 + pairs) / (m * n))

    wider = 1 if perfect else max(_variance(influence, groups) / expected(value), 1)
    return Figure(value, _score_interval(value, lambda area: wider * expected(area)), *counts)


def resampled(
    measure: Callable[..., Any], *columns: ArrayLike, patients: Patients = None
) -> Figure:
    """Any measure of the columns, with a percentile interval from seeded draws of patients."""
    arrays = [np.asarray(column) for column in columns]
    if not (films := len(arrays[0])):
        return _NOTHING
    groups, rows, random = numbered(patients, films), np.arange(films), np.random.default_rng(0)
    value, people = float(measure(*arrays)), int(groups.max()) + 1
    if people < 2:
        return Figure(value, None, films, people)

    def drawn() -> float:
        chosen = rows.repeat(
            np.bincount(random.integers(people, size=people), None, people)[groups]
        )
        return float(measure(*(array[chosen] for array in arrays)))

    low, high = np.nanpercentile([drawn() for _ in range(_RESAMPLES)], [2.5, 97.5]).tolist()
    return Figure(value, (low, high), films, people)


def mean(values: ArrayLike, patients: Patients = None) -> Figure:
    """Give it errors for the bias, and their sizes for the mean absolute error."""
    return resampled(np.mean, np.asarray(values, float), patients=patients)


class Roc(NamedTuple):
    """What flagging every score from each threshold up would give, from the highest down."""

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats


def roc(truth: ArrayLike, scores: ArrayLike) -> Roc:
    """Needs both kinds of film."""
    truth, scores = np.asarray(truth, bool), np.asarray(scores, float)
    thresholds = np.unique(scores)[::-1]
    missed, cleared = (
        np.sort(side).searchsorted(thresholds) / len(side)
        for side in (scores[truth], scores[~truth])
    )
    return Roc(thresholds, 1 - missed, cleared)
