"""Everything that was found in one film: what reports are written from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from cxr_screen import findings  # whose list is still being made when this module loads
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.findings.finding import Evidence
from cxr_screen.findings.presentation import Presentation
from cxr_screen.findings.results import ActivationMap, Result
from cxr_screen.imaging.film import Film
from cxr_screen.runtime.graphs import Outputs


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    anatomy: Anatomy
    results: Mapping[str, Result]
    outputs: Mapping[str, Outputs]
    model_version: str
    _unaided: Self | None = None

    @property
    def film(self) -> Film:
        """The decoded film: its size, its header and its working image."""
        return self.anatomy.film

    def only(self, names: Iterable[str]) -> Self:
        """The same, as if only these findings had been asked for."""
        return replace(self, results={name: self.results[name] for name in names})

    def without_lines(self) -> Self | None:
        """The assessment that a reader's lines replace, if there are any."""
        return self._unaided.only(self.results) if self._unaided else None

    def _evidence(self, name: str) -> Evidence:
        return Evidence(self.anatomy, self.outputs[name], self.model_version)

    def presentations(self) -> list[Presentation]:
        """Each result as a class, measurements, lines, masks and regions."""
        return [
            findings.FINDINGS[name].presentation(result, self._evidence(name))
            for name, result in self.results.items()
        ]

    def activation(self, name: str) -> Sequence[ActivationMap]:
        """Where a finding's network responded, if it has one."""
        return findings.FINDINGS[name].activation(self._evidence(name))
