"""Whose film it is. Values go into results as the bytes that came, never by way of text."""

import re
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from pydicom import config
from pydicom.charset import convert_encodings, decode_bytes, python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.uid import SecondaryCaptureImageStorage
from pydicom.valuerep import TEXT_VR_DELIMS, validate_value

from cxr_screen.imaging.elements import Elements
from cxr_screen.imaging.times import time_taken

Kept = dict[str, "bytes | list[Kept]"]

# A new object must hold these, even if empty.
_PATIENT_AND_STUDY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyID", "StudyDate", "StudyTime", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = (
    *("IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence"),
    *("IssuerOfAccessionNumberSequence", "StudyDescription"),
)
_REQUEST = (
    *("AccessionNumber", "RequestedProcedureID", "RequestedProcedureDescription"),
    *("PlacerOrderNumberImagingServiceRequest", "FillerOrderNumberImagingServiceRequest"),
    *("RequestedProcedureCodeSequence", "ReferencedStudySequence"),
)
_IN_ITEMS = (
    *("LocalNamespaceEntityID", "UniversalEntityID", "UniversalEntityIDType"),
    *("IdentifierTypeCode", "CodeValue", "LongCodeValue", "URNCodeValue", "CodeMeaning"),
    *("CodingSchemeDesignator", "CodingSchemeVersion"),
    *("ReferencedSOPClassUID", "ReferencedSOPInstanceUID"),
)
_LONGEST_VALUE = 1024
_MOST_ITEMS = 16


def _squashed(term: str) -> str:
    return re.sub("[^A-Z0-9]", "", term.upper())


_CHARACTER_SETS = {_squashed(term): term for term in python_encoding} | {"UTF8": "ISO_IR 192"}


@dataclass(frozen=True, repr=False)
class Source:
    """Which film and whose, as text. What the header lacks is empty, but each UID has one value."""

    study_instance_uid: str
    series_instance_uid: str
    sop_instance_uid: str
    sop_class_uid: str
    accession_number: str
    accession_issuer: str
    study_date: str  # YYYYMMDD
    taken: str  # YYYYMMDD, and HHMMSS if it is known
    utc_offset: str  # of `taken`, such as +0100
    patient_name: str
    patient_id: str
    patient_id_issuer: str
    patient_sex: str  # M, F or O
    manufacturer: str
    character_set: tuple[str, ...]  # as declared, which may not be what was written
    patient_and_study: Kept
    requests: list[Kept]

    def __hash__(self) -> int:
        return hash(self.sop_instance_uid)

    @property
    def digest(self) -> str:
        """Differs whenever anything that a result copies does."""
        return sha256(repr(vars(self)).encode()).hexdigest()


def _character_set(elements: Elements) -> tuple[str, ...]:
    terms = [
        _CHARACTER_SETS.get(_squashed(term), "")
        for term in elements.code("SpecificCharacterSet").split("\\")[:_MOST_ITEMS]
    ]
    return tuple(terms) if any(terms) else ()


def _text(value: bytes | memoryview, character_set: tuple[str, ...]) -> str:
    raw, text = bytes(value[:_LONGEST_VALUE]), "\ufffd"
    with suppress(ValueError, LookupError):  # only where the host has made pydicom strict
        text = decode_bytes(raw, convert_encodings(list(character_set)), TEXT_VR_DELIMS | {0x5E})
    # A replacement character would give two patients one ID. Latin-1 has a letter for each byte.
    return (raw.decode("latin-1") if "\ufffd" in text else text).strip("\0 ")


def _uid(elements: Elements, *keywords: str) -> str:
    """Archives file under malformed UIDs too, so only what cannot be one value is dropped."""
    values = (part.strip("\0 ") for key in keywords for part in elements.code(key).split("\\"))
    return next((value for value in values if re.fullmatch("[!-~]{1,128}", value)), "")


def _writable(elements: Elements, keyword: str) -> bytes:
    """Old and careless writers leave dates, times and codes that a new object must not repeat."""
    vr = dictionary_VR(keyword)
    if keyword == "PatientSex":
        return sex.encode() if (sex := elements.term(keyword)) in ("M", "F", "O") else b""
    if vr in ("DA", "TM"):
        value = re.sub("[./-]" if vr == "DA" else "[:-]", "", elements.code(keyword))
        with suppress(ValueError):
            validate_value(vr, value, config.RAISE)
            return value.encode("ascii")
        return b""
    if vr == "UI":
        return _uid(elements, keyword).encode()
    return bytes(elements.raw(keyword)[:_LONGEST_VALUE])


def _kept(elements: Elements, keywords: tuple[str, ...]) -> Kept:
    found: Kept = {
        keyword: [kept for item in items[:_MOST_ITEMS] if (kept := _kept(item, _IN_ITEMS))]
        if (items := elements.items(keyword))
        else _writable(elements, keyword)
        for keyword in keywords
        if (elements.items if keyword.endswith("Sequence") else elements.raw)(keyword)
    }
    return {keyword: value for keyword, value in found.items() if value}


def source_of(elements: Elements, content: bytes | memoryview) -> Source:
    """`content` stands in for a missing UID, so that the same file always gets the same one."""
    character_set = _character_set(elements)

    def uid(keyword: str, *others: str) -> str:
        if stated := _uid(elements, keyword, *others):
            return stated
        digest = sha256(keyword.encode())
        digest.update(content)
        return f"2.25.{int.from_bytes(digest.digest()[:16])}"

    def text(keyword: str, holder: Elements = elements) -> str:
        return _text(value, character_set) if (value := holder.raw(keyword)) else ""

    taken, utc_offset = time_taken(elements)
    issuer = next(iter(elements.items("IssuerOfAccessionNumberSequence")), Elements())
    return Source(
        study_instance_uid=uid("StudyInstanceUID"),
        series_instance_uid=uid("SeriesInstanceUID"),
        sop_instance_uid=uid("SOPInstanceUID", "MediaStorageSOPInstanceUID"),
        sop_class_uid=_uid(elements, "SOPClassUID", "MediaStorageSOPClassUID")
        or str(SecondaryCaptureImageStorage),
        accession_number=text("AccessionNumber"),
        accession_issuer=text("LocalNamespaceEntityID", issuer)
        or text("UniversalEntityID", issuer),
        study_date=_writable(elements, "StudyDate").decode(),
        taken=taken,
        utc_offset=utc_offset,
        patient_name=text("PatientName").rstrip("="),
        patient_id=text("PatientID"),
        patient_id_issuer=text("IssuerOfPatientID"),
        patient_sex=_writable(elements, "PatientSex").decode(),
        manufacturer=text("Manufacturer"),
        character_set=character_set,
        patient_and_study=_kept(elements, _PATIENT_AND_STUDY + _OPTIONAL),
        requests=[
            _kept(item, (*_REQUEST, "IssuerOfAccessionNumberSequence"))
            for item in elements.items("RequestAttributesSequence")[:_MOST_ITEMS]
        ],
    )


def _filled(kept: Kept, required: tuple[str, ...], source: Source) -> Kept:
    empty: Kept = {keyword: [] if keyword.endswith("Sequence") else b"" for keyword in required}
    return empty | kept | {"StudyInstanceUID": source.study_instance_uid.encode()}


def identity_of(source: Source) -> Kept:
    """The elements that file a new object under the source's patient and study.

    They include the source's character set, so the rest of the object's text must be ASCII.
    """
    identity = _filled(source.patient_and_study, _PATIENT_AND_STUDY, source)
    if source.character_set:
        identity["SpecificCharacterSet"] = "\\".join(source.character_set).encode()
    return identity


def referenced_requests(source: Source) -> list[Kept]:
    """The items of a report's Referenced Request Sequence. Leave it out if there are none."""
    shared = {
        keyword: value
        for keyword, value in source.patient_and_study.items()
        if keyword in ("AccessionNumber", "IssuerOfAccessionNumberSequence")
    }
    return [
        _filled(kept if "AccessionNumber" in kept else shared | kept, _REQUEST, source)
        for kept in source.requests
    ]
