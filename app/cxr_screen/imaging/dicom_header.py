"""The facts taken from a DICOM header. A malformed optional value counts as absent."""

import math
import re
from contextlib import suppress
from datetime import date
from hashlib import sha256

from pydicom import Dataset
from pydicom.multival import MultiValue

from cxr_screen import NAME
from cxr_screen.imaging.film import Header, Source, Spacing, SpacingSource, View

PATIENT_AND_STUDY = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription"),
    *("AccessionNumber", "ReferringPhysicianName"),
)
_IDENTITY = (*PATIENT_AND_STUDY, "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_RADIOGRAPHS = {"", "CR", "DX", "DR", "RG", "OT", "SC", "XC"}
_SIDEWAYS = re.compile(r"\b(LL|RL|LAT|LATERAL|[LR][LAP]O|OBLIQUE)\b")
_VIEWS: dict[str, View] = {
    "PA": "PA",
    "AP": "AP",
    "POSTERO-ANTERIOR": "PA",
    "ANTERO-POSTERIOR": "AP",
}
_CHEST = re.compile("CHEST|THORAX|LUNG|HEART")
_YEARS_IN = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1, "": 1}
_SPACINGS: tuple[SpacingSource, ...] = ("PixelSpacing", "ImagerPixelSpacing")


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        value = dataset[keyword].value
        found = [float(item) for item in (value if isinstance(value, MultiValue) else [value])]
        if all(map(math.isfinite, found)):
            return found
    return []


def _text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword) or ""
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value).strip()


def _coded_or_text(dataset: Dataset, keyword: str, sequence: str) -> str:
    codes = (_text(code, "CodeMeaning") for code in dataset.get(sequence) or [])
    return (_text(dataset, keyword) or next(codes, "")).upper()


def _spacing(dataset: Dataset) -> Spacing | None:
    for keyword in _SPACINGS:
        if len(values := numbers(dataset, keyword)) == 2 and min(values) > 0 and max(values) < 10:
            return Spacing(across_mm=values[1], down_mm=values[0], source=keyword)
    return None


def _age_years(dataset: Dataset) -> float | None:
    stated = re.fullmatch(r"(\d{1,3})([DWMY]?)", _text(dataset, "PatientAge").upper())
    # Anonymisers write an age of zero years, or a birth on the study's date.
    if stated and (int(stated[1]) or stated[2] in ("D", "W", "M")):
        return int(stated[1]) * _YEARS_IN[stated[2]]
    with suppress(ValueError):
        born, taken = (
            date.fromisoformat(_text(dataset, keyword).replace(".", ""))
            for keyword in ("PatientBirthDate", "StudyDate")
        )
        if taken > born:
            return taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day))
    return None


def _unsuitable(dataset: Dataset) -> str | None:
    if _text(dataset, "ManufacturerModelName") == NAME:
        return f"The file is a result made by {NAME}, not a film."
    if _text(dataset, "Modality").upper() not in _RADIOGRAPHS:
        return "The header's Modality is not that of a plain radiograph."
    return None


def _source(dataset: Dataset, identity: dict[str, str]) -> Source:
    return Source(
        study_instance_uid=identity["StudyInstanceUID"],
        series_instance_uid=identity["SeriesInstanceUID"],
        sop_instance_uid=identity["SOPInstanceUID"],
        sop_class_uid=identity["SOPClassUID"],
        accession_number=identity["AccessionNumber"],
        study_date=identity["StudyDate"].replace(".", ""),
        patient_name=identity["PatientName"],
        patient_id=identity["PatientID"],
        patient_sex=identity["PatientSex"],
        manufacturer=_text(dataset, "Manufacturer"),
    )


def header_of(dataset: Dataset, data: bytes) -> Header:
    position = _coded_or_text(dataset, "ViewPosition", "ViewCodeSequence")
    identity = {keyword: _text(dataset, keyword) for keyword in _IDENTITY}
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        if not identity[keyword]:
            digest = sha256(keyword.encode() + data).digest()
            identity[keyword] = f"2.25.{int.from_bytes(digest[:16])}"
    return Header(
        view=_VIEWS.get(position),
        spacing=_spacing(dataset),
        age_years=_age_years(dataset),
        says_chest=bool(
            _CHEST.search(_coded_or_text(dataset, "BodyPartExamined", "AnatomicRegionSequence"))
        ),
        unsuitable=_unsuitable(dataset),
        sideways=bool(_SIDEWAYS.search(position)),
        source=_source(dataset, identity),
        identity=identity,
    )
