"""highdicom builds an object once, for a stand-in film; each real film then fills it in."""

from collections.abc import Mapping, MutableSequence
from typing import Any

from highdicom.color import CIELabColor
from pydicom import Dataset
from pydicom.uid import ComputedRadiographyImageStorage

from cxr_screen import NAME, __version__
from cxr_screen.imaging.identity import Source
from cxr_screen.reports.canvas import colour_of
from cxr_screen.reports.dicom_object import reference_to
from cxr_screen.reports.encoding import Elements

_STAND_IN = {
    "SOPClassUID": ComputedRadiographyImageStorage,
    "SOPInstanceUID": "2.25.1",
    "SeriesInstanceUID": "2.25.2",
    "StudyInstanceUID": "2.25.3",
    "Modality": "CR",
    "Rows": 8,
    "Columns": 8,
    **dict.fromkeys(("PatientID", "PatientName", "PatientBirthDate", "PatientSex")),
    **dict.fromkeys(("AccessionNumber", "StudyID", "StudyDate", "StudyTime")),
}
_OF_ONE_INSTANCE = {
    *("SOPInstanceUID", "SeriesInstanceUID", "SpecificCharacterSet"),
    *("InstanceCreationDate", "InstanceCreationTime"),
}
ARGUMENTS: Mapping[str, Any] = {  # that highdicom demands of every object
    "series_instance_uid": "2.25.4",
    "sop_instance_uid": "2.25.5",
    "instance_number": 1,
    "manufacturer": NAME,
    "manufacturer_model_name": NAME,
    "software_versions": __version__,
    "device_serial_number": NAME,
}


def stand_in(colour: bool = False) -> Dataset:
    film = Dataset()
    for keyword, value in _STAND_IN.items():
        setattr(film, keyword, value)
    film.SamplesPerPixel = 3 if colour else 1
    film.PhotometricInterpretation = "RGB" if colour else "MONOCHROME2"
    return film


def display_colour(name: str) -> CIELabColor:
    return CIELabColor.from_rgb(*colour_of(name))


def _plain(value: Any) -> Any:
    if isinstance(value, Dataset):
        return {element.keyword: _plain(element.value) for element in value}
    return list(map(_plain, value)) if isinstance(value, MutableSequence) else value


def template_of(built: Dataset) -> Elements:
    built.BodyPartExamined = "CHEST"
    return {key: value for key, value in _plain(built).items() if key not in _OF_ONE_INSTANCE}


def filled(template: Elements, source: Source, **others: object) -> dict[str, Any]:
    """Refers to `source` in place of the stand-in. `others` replace values at any depth too."""
    values = {**reference_to(source), "SeriesInstanceUID": source.series_instance_uid, **others}

    def fill(elements: Elements) -> dict[str, Any]:
        return {
            key: [*map(fill, held)] if key.endswith("Sequence") else values.get(key, held)
            for key, held in elements.items()
        }

    return fill(template)
