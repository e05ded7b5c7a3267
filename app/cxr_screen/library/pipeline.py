"""From a `Film` to its `Screening`, in the calling process."""

import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from cxr_screen.anatomy import examine
from cxr_screen.anatomy.anatomy import Anatomy
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.finding import Evidence
from cxr_screen.findings.results import Result
from cxr_screen.imaging.film import Film
from cxr_screen.library.screening import Screening
from cxr_screen.library.site import Site
from cxr_screen.runtime.graphs import TRUNK, Array, Outputs, Pass, Plan, Runner
from cxr_screen.runtime.store import CALIBRATION, ModelStore

if TYPE_CHECKING:
    from cxr_screen.runtime.engine import Engine

PLAN: Plan = {TRUNK: examine.GRAPHS} | {name: finding.graphs for name, finding in FINDINGS.items()}


class Pipeline:
    """Thread-safe."""

    def __init__(self, store: ModelStore, site: Site | None = None) -> None:
        self.store, self._site = store, site or Site()
        sections = json.loads(store.read(CALIBRATION))
        try:
            self._anatomy = examine.Calibration.model_validate(sections.get("anatomy", {}))
            self._calibrations = {
                name: finding.calibration.model_validate(
                    self._site.calibrated(name, sections.get(name, {}))
                )
                for name, finding in FINDINGS.items()
            }
        except ValidationError as error:
            raise store.unfit(f"has a {CALIBRATION} that this release cannot use") from error

    @cached_property
    def engine(self) -> Engine:
        """Only a process that runs graphs loads them, and onnxruntime."""
        from cxr_screen.runtime.engine import Engine

        return Engine(self.store, PLAN)

    def _result(self, name: str, anatomy: Anatomy, outputs: Outputs) -> Result:
        evidence = Evidence(anatomy, outputs, self.store.version)
        result: Result = FINDINGS[name].assess(evidence, self._calibrations[name])
        return result.model_copy(update={"task": name, "site": self._site.name})

    def assess(
        self, film: Film, findings: tuple[str, ...], overrides: Overrides, by: Runner | None = None
    ) -> Screening:
        """`by` runs the graphs, where this process should not."""

        def run(pixels: Array) -> Pass:
            return (by or self.engine.run)(pixels, findings)

        anatomy, found = examine.examine(film, run, overrides, self._anatomy)
        outputs, version = {name: found.branch(name) for name in findings}, self.store.version

        def screening(anatomy: Anatomy, unaided: Screening | None = None) -> Screening:
            results = {name: self._result(name, anatomy, outputs[name]) for name in findings}
            return Screening(anatomy, results, outputs, version, unaided)

        if overrides.heart or overrides.thorax:
            unaided = replace(anatomy, overrides=overrides.without_lines())
            return screening(anatomy, screening(unaided))
        return screening(anatomy)
