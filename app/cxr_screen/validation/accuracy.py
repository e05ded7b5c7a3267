"""How well the answers and the CTR agree with a site's labels, as plain data."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxr_screen.findings import FINDINGS
from cxr_screen.findings.results import INDETERMINATE
from cxr_screen.validation import figures
from cxr_screen.validation.figures import Figure, Floats
from cxr_screen.validation.labels import CTR
from cxr_screen.validation.matching import Case, patient_of

Figures = dict[str, Any]
Flags = NDArray[np.bool_]

ENOUGH = 30  # patients. A rate of 90% is then known to within about 74% to 97%
UNKNOWN = "unknown"
_BINS, _FILMS_IN_A_BIN = 10, 20


class Answered(NamedTuple):
    """The cases with a definite class."""

    cases: list[Case]
    truth: Flags
    flagged: Flags
    scores: Floats
    patients: NDArray[np.intp]

    @classmethod
    def of(cls, cases: Sequence[Case], name: str) -> Answered:
        kept = [case for case in cases if _has_answer(case, name)]
        answers = [case.film.answers[name] for case in kept]
        return cls(
            kept,
            np.array([case.label.truths[name] for case in kept], bool),
            np.array([answer.class_ == FINDINGS[name].positive for answer in answers], bool),
            np.array([answer.probability for answer in answers]),
            _patients(kept),
        )

    @property
    def fewest_patients(self) -> int:
        """Of those with the finding and those without."""
        return min(len(set(self.patients[side])) for side in (self.truth, ~self.truth))


def _has_answer(case: Case, name: str) -> bool:
    return name in case.film.answers and case.film.answers[name].class_ != INDETERMINATE


def _patients(cases: Sequence[Case]) -> NDArray[np.intp]:
    return figures.numbered([patient_of(case.film) for case in cases], len(cases))


def _predictive(hit: Figure, other: Figure, prior: float) -> Figure:
    """By Bayes' rule. Each end of the interval takes that end of both rates', so it errs wide."""
    if hit.value is None or other.value is None or not (hit.interval and other.interval):
        return Figure(None, None, 0, 0)
    hits, others = np.array([[hit.value, *hit.interval], [other.value, *other.interval]])
    called = prior * hits + (1 - prior) * (1 - others)
    if not called.all():
        return Figure(None, None, 0, 0)
    value, low, high = (prior * hits / called).tolist()
    return Figure(value, (low, high), hit.films + other.films, hit.patients + other.patients)


def rates(answered: Answered, prevalence: float | None) -> dict[str, Figure]:
    """The predictive values are for `prevalence`, or else for the sample's own."""
    columns = answered.truth, answered.flagged, answered.patients
    found, cleared = figures.sensitivity(*columns), figures.specificity(*columns)
    ppv, npv = figures.ppv(*columns), figures.npv(*columns)
    if prevalence is not None:
        ppv = _predictive(found, cleared, prevalence)
        npv = _predictive(cleared, found, 1 - prevalence)
    return {"sensitivity": found, "specificity": cleared, "ppv": ppv, "npv": npv}


def _calibration(answered: Answered) -> list[Figures]:
    """Probabilities are for even odds, so they are first moved to the sample's prevalence."""
    if not answered.fewest_patients:
        return []
    prior, scores = answered.truth.mean(), answered.scores
    expected = prior * scores / (prior * scores + (1 - prior) * (1 - scores))
    count = min(max(len(scores) // _FILMS_IN_A_BIN, 1), _BINS)
    bins = np.quantile(expected, np.arange(1, count) / count).searchsorted(expected)
    return [
        {
            "expected": float(expected[bins == number].mean()),
            "observed": figures.share(answered.truth, answered.patients, bins == number),
        }
        for number in np.unique(bins)
    ]


def _by_group(cases: Sequence[Case], measure: Callable[[Sequence[Case]], Figures]) -> Figures:
    members = defaultdict[str, dict[str, list[Case]]](dict)
    for case in cases:
        for trait, group in case.groups.items():
            members[trait].setdefault(group, []).append(case)
    return {
        trait: {
            group or UNKNOWN: measure(groups[group])
            for group in sorted(groups, key=lambda group: (not group, group))
        }
        for trait, groups in members.items()
        if any(groups)
    }


def _classes(cases: Sequence[Case], name: str, prevalence: float | None) -> Figures:
    answered, patients = Answered.of(cases, name), _patients(cases)
    truth = np.array([case.label.truths[name] for case in cases], bool)
    silent = np.array([not _has_answer(case, name) for case in cases], bool)
    cells = {
        "true_positive": answered.truth & answered.flagged,
        "false_negative": answered.truth & ~answered.flagged,
        "false_positive": ~answered.truth & answered.flagged,
        "true_negative": ~answered.truth & ~answered.flagged,
        "unanswered_positive": truth & silent,
        "unanswered_negative": ~truth & silent,
    }
    return {
        "auc": figures.auc(answered.truth, answered.scores, answered.patients),
        **rates(answered, prevalence),
        "prevalence": figures.share(truth, patients),
        "no_answer": figures.share(silent, patients),
        "confusion": {cell: int(flags.sum()) for cell, flags in cells.items()},
        "too_few": answered.fewest_patients < ENOUGH,
    }


def of_finding(cases: Sequence[Case], name: str, prevalence: float | None) -> Figures:
    return _classes(cases, name, prevalence) | {
        "stated_prevalence": prevalence,
        "refused": sum(bool(case.film.error) for case in cases),
        "calibration": _calibration(Answered.of(cases, name)),
        "groups": _by_group(cases, lambda group: _classes(group, name, prevalence)),
    }


def ratios(cases: Sequence[Case]) -> tuple[list[Case], Floats]:
    """The cases that were measured, and four columns: the label, our CTR and its interval."""
    kept = [case for case in cases if case.film.ctr]
    rows = [(case.label.truths[CTR], *(case.film.ctr or ())) for case in kept]
    return kept, np.reshape(rows, (-1, 4)).T


def _errors(cases: Sequence[Case]) -> Figures:
    measured, (truth, value, low, high) = ratios(cases)
    errors, patients = value - truth, _patients(measured)
    reach = 1.96 * errors.std(ddof=1) if len(errors) > 1 else None
    return {
        "mean_absolute_error": figures.mean(np.abs(errors), patients),
        "bias": figures.mean(errors, patients),
        "limits_of_agreement": None
        if reach is None
        else [errors.mean() + r for r in (-reach, reach)],
        "interval_coverage": figures.share((low <= truth) & (truth <= high), patients),
        "no_answer": figures.share([not case.film.ctr for case in cases], _patients(cases)),
        "too_few": len(set(patients)) < ENOUGH,
    }


def of_ctr(cases: Sequence[Case]) -> Figures:
    return _errors(cases) | {"groups": _by_group(cases, _errors)}


def plain(data: Any) -> Any:
    """As JSON holds it."""
    if isinstance(data, Figure):
        return plain(data._asdict())
    if isinstance(data, dict):
        return {key: plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(value) for value in data]
    return round(float(data), 6) if isinstance(data, float) else data
