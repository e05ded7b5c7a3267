"""Picks a site's thresholds, and measures them on patients that they were not picked on."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxr_screen.findings import FINDINGS
from cxr_screen.findings.results import INDETERMINATE
from cxr_screen.library.site import Baseline, Site, Tuned
from cxr_screen.validation.accuracy import Answered, Figures, Flags, plain, rates
from cxr_screen.validation.figures import Floats
from cxr_screen.validation.matching import Case, patient_of
from cxr_screen.validation.outcomes import Answer, Outcome

FOLDS = 10  # so it needs as many patients with the finding, and as many without
_STEP = 1e-4  # probabilities have four decimals


class Goal(NamedTuple):
    rate: Literal["sensitivity", "specificity"]
    value: float


def threshold_for(goal: Goal, truth: Flags, scores: Floats) -> float:
    """A new film falls below the k-th lowest of n with a chance of k / (n + 1).

    So the goal is met on average on new films, and not only on these, wherever n allows.
    """
    sensitive = goal.rate == "sensitivity"
    ranked = np.sort(scores[truth]) if sensitive else np.sort(scores[~truth])[::-1]
    rank = min(max(int((1 - goal.value) * (len(ranked) + 1) + 1e-9), 1), len(ranked))
    return min(round(float(ranked[rank - 1]) + _STEP * (not sensitive), 4), 1)


def _folds(answered: Answered) -> NDArray[np.intp]:
    """A patient's films stay together, and each fold gets its share of each kind of patient."""
    films, sick = np.bincount(answered.patients), np.bincount(answered.patients, answered.truth)
    kinds = (sick > 0).astype(int) + (sick == films)
    order = np.lexsort((np.random.default_rng(0).random(len(films)), kinds))
    return (order.argsort() % FOLDS)[answered.patients]


def _cross_validated(answered: Answered, goal: Goal) -> Answered:
    folds, flagged = _folds(answered), np.zeros_like(answered.truth)
    for held in (folds == fold for fold in range(FOLDS)):
        threshold = threshold_for(goal, answered.truth[~held], answered.scores[~held])
        flagged[held] = answered.scores[held] >= threshold
    return answered._replace(flagged=flagged)


def _decided(answer: Answer, name: str, threshold: float) -> Answer:
    if answer.class_ == INDETERMINATE:
        return answer
    class_ = FINDINGS[name].positive if answer.probability >= threshold else "normal"
    return answer.model_copy(update={"class_": class_})


def under(site: Site, film: Outcome) -> Outcome:
    """A stored result, as it would have been with the site's thresholds."""
    answers = {
        name: _decided(answer, name, site.findings[name].threshold)
        for name, answer in film.answers.items()
        if name in site.findings
    }
    return film.model_copy(update={"answers": film.answers | answers, "site": site.name})


def _baseline(strata: list[tuple[float, list[Outcome]]], name: str, threshold: float) -> Baseline:
    """Each stratum is its weight and its films."""
    shares, spread = dict.fromkeys(FINDINGS[name].answers, 0.0), 0.0
    for weight, films in strata:
        screened = [film for film in films if name in film.answers]
        for film in screened:
            shares[_decided(film.answers[name], name, threshold).class_] += weight / len(screened)
        spread += weight**2 / len(set(map(patient_of, screened)))
    return Baseline(shares=plain(shares), patients=round(1 / spread))


def tune(
    cases: Sequence[Case],
    others: Sequence[Outcome],
    name: str,
    goal: Goal,
    prevalence: float | None,
) -> tuple[Tuned, Figures] | None:
    """None with too few cases. `others` are the films with no label for this finding."""
    answered = Answered.of(cases, name)
    if answered.fewest_patients < FOLDS:
        return None
    threshold = threshold_for(goal, answered.truth, answered.scores)
    strata = [(1.0, [*(case.film for case in cases), *others])]
    if prevalence is not None:
        strata = [
            (weight, [case.film for case in cases if case.label.truths[name] == truth])
            for truth, weight in enumerate((1 - prevalence, prevalence))
        ]
    measured = rates(_cross_validated(answered, goal), prevalence)
    tuned = Tuned(
        threshold=threshold,
        baseline=_baseline(strata, name, threshold),
        wanted={goal.rate: goal.value},
        prevalence=plain(answered.truth.mean()) if prevalence is None else prevalence,
        cross_validated=plain(measured),
    )
    return tuned, tuned.model_dump() | {"cross_validated": measured}
