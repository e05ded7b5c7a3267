"""What our DICOM objects share: the source's identity, our name, and UIDs made from content."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256

from isal.isal_zlib import crc32
from pydicom.uid import UID, ComprehensiveSRStorage, SecondaryCaptureImageStorage

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.anatomy.values import Concept
from cxr_screen.errors import NoOutline
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.identity import Source, identity_of
from cxr_screen.reports import wording
from cxr_screen.reports.encoding import Elements, encoded, file_start, pieces
from cxr_screen.reports.identifiers import uid_of
from cxr_screen.reports.statements import Statement, replaced_by, statements_of

Body = Callable[[Assessment, Source, list[Statement]], Elements]

_PROCESSING_EQUIPMENT = Concept("109102", "DCM", "Processing Equipment")
_REPLACED = Concept("121360", "DCM", "Replaced report")
_PIXEL_DATA = 0x7FE00010
_UNDATED = "19000101"


def full_version(model_version: str) -> str:
    return f"{__version__}+{model_version}"


def dated(source: Source, name: str) -> Elements:
    """The standard demands a date and time. The film's stand in, since ours would never repeat."""
    return {
        f"{name}Date": source.taken[:8] or _UNDATED,
        f"{name}Time": source.taken[8:] or "000000",
    }


def reference_to(source: Source) -> dict[str, str]:
    # Readers refuse an image reference to a class that they do not know as an image's.
    known = UID(source.sop_class_uid, validation_mode=0)
    is_image = "Image Storage" in known.name and not known.is_retired
    return {
        "ReferencedSOPClassUID": known if is_image else SecondaryCaptureImageStorage,
        "ReferencedSOPInstanceUID": source.sop_instance_uid,
    }


def in_study(source: Source, series_uid: str, reference: Elements) -> Elements:
    series = {"SeriesInstanceUID": series_uid, "ReferencedSOPSequence": [reference]}
    return {"StudyInstanceUID": source.study_instance_uid, "ReferencedSeriesSequence": [series]}


@cache
def _equipment(model_version: str) -> Elements:
    software = {
        "Manufacturer": NAME,
        "ManufacturerModelName": NAME,
        "SoftwareVersions": full_version(model_version),
    }
    role = {
        "PurposeOfReferenceCodeSequence": _PROCESSING_EQUIPMENT,
        "ContributionDescription": NOTICE,
    }
    return software | {"ContributingEquipmentSequence": [encoded(software | role)]}


class DicomObject:
    """Its UIDs are a hash of all its other bytes, so they change exactly when those do."""

    def __init__(self, body: Elements, source: Source, model_version: str) -> None:
        self._class, self._source = body["SOPClassUID"], source
        shared = {"InstanceNumber": 1, **_equipment(model_version), **identity_of(source)}
        self._pieces, content = pieces({**body, **shared}), sha256()
        for tag, header, value, _ in self._pieces:
            content.update(header)
            # A checksum tells two pictures of one result apart, in a tenth of a hash's time.
            content.update(crc32(value).to_bytes(4) if tag == _PIXEL_DATA else value)
        self._series = uid_of(content.hexdigest(), "series")
        self._instance = uid_of(content.hexdigest(), "instance")

    def named_as_replaced(self) -> Elements:
        """For the object that replaces this one."""
        reference = {
            "ReferencedSOPClassUID": self._class,
            "ReferencedSOPInstanceUID": self._instance,
            "PurposeOfReferenceCodeSequence": _REPLACED,
        }
        if self._class == ComprehensiveSRStorage:
            return {
                "PredecessorDocumentsSequence": [in_study(self._source, self._series, reference)]
            }
        return {"ReferencedInstanceSequence": [reference]}

    def __bytes__(self) -> bytes:
        uids = pieces({"SeriesInstanceUID": self._series, "SOPInstanceUID": self._instance})
        parts = [part for piece in sorted(self._pieces + uids) for part in piece[1:]]
        return b"".join([file_start(self._class, self._instance), *parts])


def build(assessment: Assessment, body: Body) -> DicomObject:
    source, statements = assessment.film.header.source, statements_of(assessment)
    assert source
    elements = {**body(assessment, source, statements)}
    elements["SeriesDescription"] = wording.series_description(statements)
    if replaced := replaced_by(assessment):
        with suppress(NoOutline):  # then there was no object to replace
            elements |= build(replaced, body).named_as_replaced()
    return DicomObject(elements, source, assessment.model_version)
