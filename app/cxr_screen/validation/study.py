"""One validation: the joined cases, their figures, and what a reader must be told."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import numpy as np

from cxr_screen.errors import InvalidRequest
from cxr_screen.findings import FINDINGS
from cxr_screen.library.site import SiteFile, Tuned
from cxr_screen.validation import accuracy, tuning
from cxr_screen.validation.accuracy import ENOUGH, Answered, Figures
from cxr_screen.validation.labels import CTR, Labels
from cxr_screen.validation.matching import Case, Matched, match
from cxr_screen.validation.outcomes import Outcome

# The finding whose result holds the CTR and the view.
MEASURER = next(name for name, finding in FINDINGS.items() if CTR in finding.columns)
_SHORTFALL = 0.005
_WORST = 5  # of each kind


class Mistake(NamedTuple):
    case: Case
    kind: str
    finding: str  # whose overlay shows it


@dataclass
class Study:
    labels: Labels
    films: Sequence[Outcome]
    prevalences: Mapping[str, float]
    matched: Matched = field(init=False)
    figures: dict[str, Figures] = field(default_factory=dict)  # by finding, and for the CTR
    tuned: dict[str, Tuned] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.matched = match(self.labels.rows, self.films)
        if not self.matched.cases:
            kind, value = next(iter(self.labels.rows[0].keys.items()))
            raise InvalidRequest(
                f"No label fits a film. The first has the {kind} `{value}`, and the first film is "
                f"{self.films[0].file}. Only DICOM files have an accession number or a UID."
            )
        screened = {name for film in self.films for name in film.answers}
        for name in self.labels.names:
            if (task := MEASURER if name == CTR else name) not in screened:
                self.cautions.append(f"{name} is labelled, but no film has a result for {task}.")
            elif not (cases := self.cases(name)):
                self.cautions.append(f"No label for {name} fits a film.")
            elif name == CTR:
                self.figures[name] = accuracy.of_ctr(cases)
            else:
                self.figures[name] = accuracy.of_finding(cases, name, self.prevalences.get(name))
        if not self.figures:
            raise InvalidRequest(" ".join(self.cautions))
        self.cautions += self._limits()

    def cases(self, name: str) -> list[Case]:
        return [case for case in self.matched.cases if name in case.label.truths]

    def distinct(self, fact: str) -> list[str]:
        """Among the films with a result."""
        return sorted({getattr(film, fact) for film in self.films if not film.error})

    def _limits(self) -> Iterator[str]:
        for name, found in self.figures.items():
            if found["too_few"] and name == CTR:
                count = found["bias"].patients
                yield f"Too few cases to judge the CTR: {count} patients, of {ENOUGH} needed."
            elif found["too_few"]:
                yield (
                    f"Too few cases to judge {name}: {found['sensitivity'].patients} patients with "
                    f"it and {found['specificity'].patients} without have an answer, where "
                    f"{ENOUGH} of each are needed."
                )
        if nameless := sum(not case.film.patient for case in self.matched.cases):
            yield (
                f"{nameless} films have no patient ID, so each study counts as a patient. If "
                "patients repeat, the intervals are too narrow: add a `patient` column."
            )
        if len(self.distinct("model_version")) > 1 or len(self.distinct("site")) > 1:
            yield "The results come from different models or site files, and are pooled."
        if any(self.distinct("site")):
            yield "A site's thresholds were used. They flatter the films that they were fitted on."

    def tune(self, goals: Mapping[str, tuning.Goal]) -> SiteFile | None:
        """None if no finding has enough cases."""
        version, *others = self.distinct("model_version")
        if others:
            raise InvalidRequest("--tune needs results from one model version. Screen them again.")
        for name in (name for name in self.figures if name != CTR):
            cases = self.cases(name)
            labelled = {case.film.file for case in cases}
            rest = [film for film in self.films if film.file not in labelled]
            if found := tuning.tune(cases, rest, name, goals[name], self.prevalences.get(name)):
                self.tuned[name], self.figures[name]["tuned"] = found
                rate, wanted = goals[name]
                if (reached := found[1]["cross_validated"][rate].value) < wanted - _SHORTFALL:
                    self.cautions.append(
                        f"The tuned {rate} for {name} is {reached:.1%} when cross-validated, "
                        f"short of the {wanted:.1%} that was wanted."
                    )
            else:
                self.cautions.append(
                    f"Too few cases to tune {name}: that needs {tuning.FOLDS} patients with it "
                    f"and {tuning.FOLDS} without. It keeps the models' own threshold."
                )
        if not self.tuned:
            return None
        return SiteFile(version=1, model_version=version, fitted=date.today(), findings=self.tuned)

    def worst(self, name: str) -> list[Mistake]:
        """The surest wrong answers of each kind, or the largest errors in the CTR."""
        if name == CTR:
            cases, (truth, value, *_) = accuracy.ratios(self.cases(name))
            errors, task = value - truth, MEASURER
            kinds = {"Too small": (errors < 0, errors), "Too large": (errors > 0, -errors)}
        else:
            answered, task = Answered.of(self.cases(name), name), name
            cases, sick, flagged, scores, _ = answered
            kinds = {"Missed": (sick & ~flagged, scores), "False alarm": (~sick & flagged, -scores)}
        return [
            Mistake(cases[number], kind, task)
            for kind, (wrong, ranks) in kinds.items()
            for number in np.flatnonzero(wrong)[ranks[wrong].argsort(kind="stable")][:_WORST]
        ]
