"""The facts taken from a DICOM header."""

import re
from contextlib import suppress
from datetime import date

from pydicom.uid import DigitalXRayImageStorageForProcessing

from cxr_screen import NAME
from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.film import Header, Spacing, SpacingSource, View
from cxr_screen.imaging.identity import source_of

_RADIOGRAPHS = {"", "CR", "DX", "DR", "RG", "OT", "SC", "XC"}
_SIDEWAYS = re.compile(r"\b(LL|RL|LAT|LATERAL|[LR][LAP]O|OBLIQUE)\b")
_VIEWS: dict[str, View] = {
    "PA": "PA",
    "AP": "AP",
    "POSTERO-ANTERIOR": "PA",
    "ANTERO-POSTERIOR": "AP",
}
_CHEST = re.compile("CHEST|THORAX|LUNG|HEART")
# Body Part Examined is free text in practice, so a word that is not listed names nothing.
_OTHER_PARTS = {
    "spine": "[CTL]*S?SPINE|VERTEBRAE?|[BHL]WS|RACHIS|SACRUM|COCCYX",
    "ribs": "RIBS?",
    "sternum": "STERNUM",
    "shoulder": "SHOULDERS?|CLAVICLES?|SCAPULA|[AS]CJOINT",
    "abdomen": "ABDOMEN(PELVIS)?|KUB",
    "pelvis": "PELVIS|HIPS?",
    "head or neck": "SKULL|HEAD|NECK|JAW",
    "limb": "EXTREMITY|ARM|HUMERUS|ELBOW|FOREARM|WRIST|HAND|LEG|FEMUR|KNEE|ANKLE|FOOT",
}
_YEARS_IN = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1, "": 1}
_SPACINGS: tuple[SpacingSource, ...] = ("PixelSpacing", "ImagerPixelSpacing")
_MOST_OBLONG = 3


def _coded_or_text(elements: Elements, keyword: str, sequence: str) -> str:
    codes = (code.term("CodeMeaning") for code in elements.items(sequence))
    return elements.term(keyword) or next(codes, "")


def _spacing(elements: Elements) -> Spacing | None:
    for keyword in _SPACINGS:
        if len(values := elements.numbers(keyword)) == 2 and min(values) > 0 and max(values) < 10:
            return Spacing(across_mm=values[1], down_mm=values[0], source=keyword)
    return None


def pixel_aspect(elements: Elements) -> float:
    """A pixel's height over its width."""
    spacing = _spacing(elements)
    sides = (
        [spacing.down_mm, spacing.across_mm] if spacing else elements.numbers("PixelAspectRatio")
    )
    believable = len(sides) == 2 and 0 < max(sides) <= _MOST_OBLONG * min(sides)
    return sides[0] / sides[1] if believable else 1


def _age_years(elements: Elements) -> float | None:
    stated = re.fullmatch(r"([0-9]{1,3})([DWMY]?)", elements.term("PatientAge"))
    # Anonymisers write an age of zero years, or a birth on the study's date.
    if stated and (int(stated[1]) or stated[2] in ("D", "W", "M")):
        return int(stated[1]) * _YEARS_IN[stated[2]]
    with suppress(ValueError):
        born, taken = (
            date.fromisoformat(elements.code(keyword).replace(".", ""))
            for keyword in ("PatientBirthDate", "StudyDate")
        )
        if taken > born:
            return taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day))
    return None


def _unsuitable(elements: Elements) -> str | None:
    if elements.code("ManufacturerModelName") == NAME:
        return f"The file is a result made by {NAME}, not a film."
    if elements.term("Modality") not in _RADIOGRAPHS:
        return "The header's Modality is not that of a plain radiograph."
    return None


def _other_body_part(*descriptions: str) -> str | None:
    for words in filter(None, descriptions):
        if _CHEST.search(words):
            break
        for part, pattern in _OTHER_PARTS.items():
            if re.search(f"(?<![A-Z])({pattern})(?![A-Z])", words):
                return part
    return None


def _orientation(elements: Elements) -> tuple[str, str] | None:
    stated = re.fullmatch(r"([LRHFAP])\w* *\\ *([LRHFAP])\w*", elements.term("PatientOrientation"))
    return (stated[1], stated[2]) if stated and stated[1] != stated[2] else None


def is_for_processing(elements: Elements) -> bool:
    if intent := elements.term("PresentationIntentType"):
        return intent.endswith("PROCESSING")
    return elements.code("SOPClassUID") == DigitalXRayImageStorageForProcessing


def header_of(elements: Elements, content: bytes | memoryview) -> Header:
    position = _coded_or_text(elements, "ViewPosition", "ViewCodeSequence")
    part = _coded_or_text(elements, "BodyPartExamined", "AnatomicRegionSequence")
    return Header(
        view=_VIEWS.get(position),
        spacing=_spacing(elements),
        age_years=_age_years(elements),
        says_chest=bool(_CHEST.search(part)),
        unsuitable=_unsuitable(elements),
        sideways=bool(_SIDEWAYS.search(position)),
        other_body_part=_other_body_part(
            part, elements.term("SeriesDescription"), elements.term("ProtocolName")
        ),
        for_processing=is_for_processing(elements),
        orientation=_orientation(elements),
        source=source_of(elements, content),
    )
