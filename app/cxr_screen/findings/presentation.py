"""A result in the generic terms that every report draws."""

from dataclasses import dataclass
from typing import Literal

from cxr_screen.anatomy.frame import Mask
from cxr_screen.anatomy.values import Concept, Line
from cxr_screen.findings.results import Region, Result

Presence = Literal["present", "absent", "undetermined"]
Unit = Literal["1", "{ratio}", "mm", "{pixels}"]  # UCUM


@dataclass(frozen=True)
class Measurement:
    concept: Concept
    value: float
    unit: Unit
    limits: tuple["Measurement", ...] = ()  # the ends of its interval
    line: Line | None = None  # where it was taken
    label: str = ""  # a word to write by the line; that of a mask shares the mask's colour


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
