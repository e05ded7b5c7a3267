"""What our DICOM objects share: the source's patient and study, and this software's name."""

from io import BytesIO
from typing import Any

import highdicom as hd
from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage
from pydicom.valuerep import validate_value

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.imaging.dicom_header import PATIENT_AND_STUDY
from cxr_screen.imaging.film import Header
from cxr_screen.reports.identifiers import as_uid, derive

_PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")


def full_version(model_version: str) -> str:
    return f"{__version__}+{model_version}"


def _writable(keyword: str, value: str) -> str:
    """Old and careless writers leave dates, times and codes that a new object must not repeat."""
    vr = dictionary_VR(keyword)
    if keyword == "PatientSex":
        return value if value in ("M", "F", "O") else ""
    if vr in ("DA", "TM"):
        value = value.replace("." if vr == "DA" else ":", "")
        try:
            validate_value(vr, value, config.RAISE)
        except ValueError:
            return ""
    return value


def source_reference(header: Header) -> Dataset:
    """Stands in for the source image. `finish` copies its patient."""
    source = Dataset()
    for keyword, value in header.identity.items():
        setattr(source, keyword, value if keyword.endswith("UID") else None)
    # highdicom can only refer to the standard's own image classes.
    if "Image Storage" not in source.SOPClassUID.name or source.SOPClassUID.is_retired:
        source.SOPClassUID = SecondaryCaptureImageStorage
    return source


def new_instance(
    key: str, series_number: int, description: str, model_version: str
) -> dict[str, Any]:
    """The constructor arguments that every object takes."""
    version = full_version(model_version)
    algorithm = hd.ContributingEquipment(
        NAME,
        _PROCESSING_EQUIPMENT,
        manufacturer_model_name=NAME,
        software_versions=version,
        contribution_description=NOTICE,
    )
    return {
        "series_instance_uid": as_uid(derive(key, "series")),
        "sop_instance_uid": as_uid(derive(key, "instance")),
        "series_number": series_number,
        "instance_number": 1,
        "series_description": f"{description} (research)",
        "manufacturer": NAME,
        "manufacturer_model_name": NAME,
        "software_versions": version,
        "contributing_equipment": [algorithm],
        "specific_character_set": "ISO_IR 192",
        "transfer_syntax_uid": ExplicitVRLittleEndian,
    }


def finish(instance: Dataset, header: Header) -> bytes:
    for keyword in PATIENT_AND_STUDY:
        setattr(instance, keyword, _writable(keyword, header.identity[keyword]))
    file = BytesIO()
    instance.save_as(file, enforce_file_format=True)
    return file.getvalue()
