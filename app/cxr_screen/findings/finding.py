"""The one interface that every finding has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from pydantic import BaseModel

from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.values import Caveat, Concept
from cxr_screen.findings.presentation import Coded, Measurement, Presence, Presentation
from cxr_screen.findings.results import INDETERMINATE, ActivationMap, Region, Result, Source
from cxr_screen.runtime.graphs import Graphs, Outputs

_UNDECIDED = Concept.private("INDETERMINATE", "Indeterminate")


class Common(TypedDict):
    reason: str | None
    warnings: tuple[Caveat, ...]
    source: Source | None
    model_version: str


@dataclass(frozen=True)
class Evidence:
    anatomy: Anatomy
    outputs: Outputs  # of the finding's own graphs
    model_version: str

    def common(self, doubt: Caveat | None, *warnings: Caveat) -> Common:
        """The fields that every result fills alike. `doubt` is why it is indeterminate."""
        return Common(
            reason=doubt.message if doubt else None,
            warnings=(*filter(None, [doubt]), *warnings, *self.anatomy.warnings),
            source=Source.of(self.anatomy.film.header),
            model_version=self.model_version,
        )


class Histogram(NamedTuple):
    """A Prometheus histogram with one label, whose values are all known."""

    name: str
    description: str
    buckets: tuple[float, ...]
    label: str
    label_values: tuple[str, ...]


class Observation(NamedTuple):
    histogram: str
    label_value: str
    value: float


class Finding[R: Result, C: BaseModel](ABC):
    """Subclass it, and name an instance `FINDING` in a module of this package."""

    name: str  # in routes, options and metrics, and of its section in calibration.json
    title: str
    description: str  # of its route
    result: type[R]
    calibration: type[C]
    positive: str  # the class that means present; `normal` means absent
    present: Concept
    absent: Concept
    graphs = Graphs()
    columns: Mapping[str, Callable[[R], object]] = {}  # of the CSV, beyond those that all have
    histograms: Sequence[Histogram] = ()

    @abstractmethod
    def assess(self, evidence: Evidence, calibration: C) -> R: ...

    def qualifiers(self, result: R) -> Sequence[str]:
        return ()

    def codes(self, result: R) -> Sequence[Coded]:
        return ()

    def figures(self, result: R) -> str:
        return ""

    def measurements(self, result: R) -> Sequence[Measurement]:
        return ()

    def regions(self, result: R) -> Sequence[Region]:
        return ()

    def masks(self, evidence: Evidence) -> Sequence[Mask]:
        return list(evidence.anatomy.visible_masks.values())

    def activation(self, evidence: Evidence) -> Sequence[ActivationMap]:
        return ()

    def observations(self, result: R) -> Sequence[Observation]:
        return ()

    def decide(self, probability: float, threshold: float, doubt: Caveat | None) -> str:
        """The one rule for every finding's class."""
        return INDETERMINATE if doubt else self.positive if probability >= threshold else "normal"

    @property
    def procedure(self) -> Concept:
        return Concept.private(self.name.upper(), self.title)

    @property
    def answers(self) -> dict[str, Concept]:
        """Each class, as a person or a record is told it."""
        return {"normal": self.absent, self.positive: self.present, INDETERMINATE: _UNDECIDED}

    def presence(self, result: R) -> Presence:
        if result.class_ == INDETERMINATE:
            return "undetermined"
        return "present" if result.class_ == self.positive else "absent"

    def presentation(self, result: R, evidence: Evidence) -> Presentation:
        return Presentation(
            name=self.name,
            result=result,
            procedure=self.procedure,
            subject=self.present,
            answer=self.answers[result.class_],
            presence=self.presence(result),
            qualifiers=tuple(self.qualifiers(result)),
            figures=self.figures(result),
            measurements=tuple(self.measurements(result)),
            masks=tuple(self.masks(evidence)),
            regions=tuple(self.regions(result)),
            codes=tuple(self.codes(result)),
        )
