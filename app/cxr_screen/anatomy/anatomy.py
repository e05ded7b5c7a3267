"""A film put upright and outlined: what every finding starts from."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cxr_screen.anatomy.calibration import Calibration
from cxr_screen.anatomy.frame import Frame, Mask
from cxr_screen.anatomy.measures import Measures, Span
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.anatomy.parts import PARTS, Part
from cxr_screen.anatomy.values import (
    SNOMED,
    Caveat,
    Concept,
    Drawer,
    Line,
    Orientation,
    Polygon,
    ScaleSource,
    ViewUsed,
)
from cxr_screen.imaging.film import Film
from cxr_screen.runtime.graphs import Array, Outputs

ADULT_LIMITS_FROM = 12  # years
# The inside of a chest as it falls on a detector, magnified by up to a quarter.
_THORAX_MM, _CHILDS_THORAX_MM = (170, 480), (40, 340)
_FALSE_SPACING = Caveat(
    code="spacing_set_aside",
    message="The pixel spacing gives a chest of a size that cannot be true, and was not used.",
)
ORGANS = {
    "right lung": Concept("3341006", SNOMED, "Right lung"),
    "left lung": Concept("44029006", SNOMED, "Left lung"),
    "heart": Concept("80891009", SNOMED, "Heart"),
}


_BOUNDED_BY: dict[str, tuple[Part, ...]] = {
    "right lung": ("right_lung", "right_wall", "lower_chest"),
    "left lung": ("left_lung", "left_wall", "lower_chest"),
    "heart": ("right_heart", "left_heart", "right_lung", "left_lung", "lower_chest"),
}


@dataclass(frozen=True)
class Anatomy:
    film: Film
    frame: Frame  # of the tensors in `outputs`, and of those of the findings
    outputs: Outputs
    measures: Measures
    overrides: Overrides
    calibration: Calibration
    notes: tuple[Caveat, ...]  # from reading and placing the film

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """Every result carries them."""
        set_aside = self._stated_spacing and not self.spacing
        return (*self.notes, _FALSE_SPACING) if set_aside else self.notes

    @property
    def orientation(self) -> Orientation:
        (across_x, down_x), (across_y, down_y) = self.frame.matrix[:2, :2].tolist()
        mirrored = across_x * down_y < down_x * across_y
        angle = math.atan2(across_y, -across_x if mirrored else across_x)
        return Orientation(rotation=round(-math.degrees(angle), 1) + 0.0, mirrored=mirrored)

    @cached_property
    def unseen(self) -> dict[Part, float]:
        """For each part, a logit that is above zero where it cannot be seen."""
        logits = zip(PARTS, self.outputs["unseen"].tolist(), strict=True)
        return {part: logit - self.calibration.unseen_above[part] for part, logit in logits}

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
    def is_child(self) -> bool:
        """By the stated age, or else by the picture."""
        if self.age_years is None:
            return bool(self.outputs["child"] > self.calibration.child_above)
        return self.age_years < ADULT_LIMITS_FROM

    @property
    def _stated_spacing(self) -> tuple[float, float, ScaleSource] | None:
        if mm := self.overrides.spacing:
            return mm, mm, "request"
        return self.film.header.spacing

    @cached_property
    def spacing(self) -> tuple[float, float, ScaleSource] | None:
        """Millimetres across and down a source pixel, and what told them, if they can be true."""
        if not (stated := self._stated_spacing):
            return None
        start, end = self.ends(self.measures.thorax)
        least, most = _CHILDS_THORAX_MM if self.is_child else _THORAX_MM
        return stated if least <= math.hypot(*(end - start) * stated[:2]) <= most else None

    def sign(self, name: str) -> float:
        """The segmenter's logit for a sign of disease: the mean of its map."""
        return float(self.outputs[f"{name}_map"].mean())

    def ends(self, span: Span) -> Array:
        """In source pixels. Where a wall is cut off, its end is a guess beyond the picture."""
        return self.frame.unclipped([(span.left, span.height), (span.right, span.height)])

    def line(self, ends: Array, source: Drawer) -> Line:
        start, end = ends
        mm = round(math.hypot(*(end - start) * self.spacing[:2]), 1) if self.spacing else None
        start, end = np.clip(ends, 0, (self.film.width, self.film.height)).round(2).tolist()
        return Line(start=start, end=end, mm=mm, source=source)

    @property
    def masks(self) -> dict[str, Mask]:
        return {
            name: Mask(name, concept, values, self.frame)
            for (name, concept), values in zip(
                ORGANS.items(), self.outputs["outlines"], strict=True
            )
        }

    @property
    def visible_masks(self) -> dict[str, Mask]:
        """Without those whose outline is in part a guess."""
        return {
            name: mask
            for name, mask in self.masks.items()
            if all(self.unseen[part] <= 0 for part in _BOUNDED_BY[name])
        }

    def outlines(self) -> dict[str, Polygon]:
        """Of each organ that was found."""
        traced = {name: mask.outline().round(1).tolist() for name, mask in self.masks.items()}
        return {name: tuple(map(tuple, points)) for name, points in traced.items() if points}
