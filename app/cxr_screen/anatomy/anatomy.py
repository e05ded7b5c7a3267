"""A film put upright and outlined: what every finding starts from."""

import math
from dataclasses import dataclass

from cxr_screen.anatomy.frame import Frame, Mask
from cxr_screen.anatomy.measures import Measures, Span
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.anatomy.values import SNOMED, Caveat, Concept, Line, Polygon, ScaleSource, ViewUsed
from cxr_screen.imaging.film import Film
from cxr_screen.runtime.graphs import Outputs

ORGANS = {
    "right lung": Concept("3341006", SNOMED, "Right lung"),
    "left lung": Concept("44029006", SNOMED, "Left lung"),
    "heart": Concept("80891009", SNOMED, "Heart"),
}


@dataclass(frozen=True)
class Anatomy:
    film: Film
    frame: Frame  # of the tensors in `outputs`, and of those of the findings
    outputs: Outputs
    measures: Measures
    overrides: Overrides
    warnings: tuple[Caveat, ...]  # from reading and placing the film; every result carries them

    @property
    def view(self) -> ViewUsed:
        if self.overrides.view:
            return ViewUsed(value=self.overrides.view, source="request")
        if self.film.header.view:
            return ViewUsed(value=self.film.header.view, source="header")
        return ViewUsed(value="AP" if self.outputs["ap"] > 0 else "PA", source="image")

    @property
    def age_years(self) -> float | None:
        return self.film.header.age_years if self.overrides.age is None else self.overrides.age

    @property
    def spacing(self) -> tuple[float, float, ScaleSource] | None:
        """Millimetres across and down a source pixel, and what told them."""
        if mm := self.overrides.spacing:
            return mm, mm, "request"
        return self.film.header.spacing

    def line(self, span: Span) -> Line:
        start, end = self.frame.to_source([(span.left, span.height), (span.right, span.height)])
        mm = round(math.hypot(*(end - start) * self.spacing[:2]), 1) if self.spacing else None
        return Line(start=start.round(2).tolist(), end=end.round(2).tolist(), mm=mm)

    @property
    def masks(self) -> dict[str, Mask]:
        return {
            name: Mask(name, concept, values, self.frame)
            for (name, concept), values in zip(
                ORGANS.items(), self.outputs["outlines"], strict=True
            )
        }

    def outlines(self) -> dict[str, Polygon]:
        """Of each organ that was found."""
        traced = {name: mask.outline().round(1).tolist() for name, mask in self.masks.items()}
        return {name: tuple(map(tuple, points)) for name, points in traced.items() if points}
