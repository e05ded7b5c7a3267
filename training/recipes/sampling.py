"""Draws cases from named groups, so that rare kinds of film come up often enough."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from training.corpus import Case
from training.data import Row

Groups = list[tuple[float, Callable[[Row], bool]]]


class Mixture:
    def __init__(self, cases: list[Case], groups: Groups) -> None:
        """Each group takes its share of the draws. A case may be in several."""
        self._cases, weights = cases, np.zeros(len(cases))
        for share, belongs in groups:
            members = np.array([belongs(case.row) for case in cases])
            weights += share * members / max(members.sum(), 1)
        self._limits = np.cumsum(weights / weights.sum())

    def draw(self, rng: Generator, count: int) -> list[Case]:
        return [self._cases[i] for i in np.searchsorted(self._limits[:-1], rng.random(count))]
