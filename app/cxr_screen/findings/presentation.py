"""A result in the generic terms that every report draws."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.values import SNOMED, Concept, Line, ScaleSource
from cxr_screen.findings.results import Region, Result
from cxr_screen.imaging.film import View

Presence = Literal["present", "absent", "undetermined"]
Unit = Literal["1", "{ratio}", "mm", "{pixels}"]  # UCUM

_SEVERITY = Concept("246112005", SNOMED, "Severity")
_SEVERITIES = {
    "mild": Concept("255604002", SNOMED, "Mild"),
    "moderate": Concept("6736007", SNOMED, "Moderate"),
    "severe": Concept("24484000", SNOMED, "Severe"),
}
_BORDERLINE = Concept.private("BORDERLINE", "Borderline")
_YES, _NO = Concept("373066001", SNOMED, "Yes"), Concept("373067005", SNOMED, "No")
_VIEW = Concept("111031", "DCM", "Image View")
_VIEWS = {
    "PA": Concept("272479007", SNOMED, "postero-anterior"),
    "AP": Concept("399348003", SNOMED, "antero-posterior"),
}
_SPACING = Concept.private("SPACING", "Spacing used")
_SPACINGS: dict[ScaleSource | None, Concept] = {
    "PixelSpacing": Concept.private("PIXEL-SPACING", "Pixel Spacing"),
    "ImagerPixelSpacing": Concept.private("IMAGER-SPACING", "Imager Pixel Spacing"),
    "request": Concept.private("REQUEST-SPACING", "Given in the request"),
    None: Concept.private("NO-SPACING", "None"),
}


class Coded(NamedTuple):
    """A fact about a result, for a record system to read."""

    name: Concept
    value: Concept

    @classmethod
    def severity(cls, level: Literal["mild", "moderate", "severe"]) -> Coded:
        return cls(_SEVERITY, _SEVERITIES[level])

    @classmethod
    def borderline(cls, is_so: bool) -> Coded:
        return cls(_BORDERLINE, _YES if is_so else _NO)

    @classmethod
    def view(cls, view: View) -> Coded:
        return cls(_VIEW, _VIEWS[view])

    @classmethod
    def spacing(cls, source: ScaleSource | None) -> Coded:
        return cls(_SPACING, _SPACINGS[source])


@dataclass(frozen=True)
class Measurement:
    concept: Concept
    value: float
    unit: Unit
    limits: tuple[Measurement, ...] = ()  # the ends of its interval
    line: Line | None = None  # where it was taken
    label: str = ""  # a word to write by the line; that of a mask shares the mask's colour
    source: Literal["model", "user"] = "model"  # a user's if it rests on any line of theirs


@dataclass(frozen=True)
class Presentation:
    name: str
    result: Result
    procedure: Concept  # what was done; its meaning is the title
    subject: Concept  # what was looked for
    answer: Concept  # the class. Never "normal": nothing else was looked for
    presence: Presence
    qualifiers: tuple[str, ...]
    figures: str  # the measurements in words, or empty
    measurements: tuple[Measurement, ...]
    masks: tuple[Mask, ...]
    regions: tuple[Region, ...]
    codes: tuple[Coded, ...] = ()
