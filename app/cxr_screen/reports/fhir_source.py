"""Whose film, which study and when, as FHIR references that the receiving server resolves."""

import re
from typing import Any
from urllib.parse import quote

from cxr_screen.imaging.identity import Source

Json = dict[str, Any]

HL7 = "http://terminology.hl7.org/CodeSystem"

_FORMS = {  # of an issuer's name that is unique in the world already
    r"[0-2](\.(0|[1-9][0-9]*))+": "urn:oid:",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "urn:uuid:",
    r"(urn:|https?://)[!-~]+": "",
}


def _system(universal: str, local: str) -> str | None:
    """Two issuers may give the same number, so even a local name must be part of the identifier."""
    for name in (universal, local):
        for form, prefix in _FORMS.items():
            if re.fullmatch(form, name, re.IGNORECASE):
                return prefix + (name.lower() if prefix else name)
    return f"urn:cxr-screen:issuer:{quote(name, '')}" if (name := universal or local) else None


def _identifier(kind: str, value: str, issuer: str, qualifiers: Any) -> Json:
    universal = qualifiers[0].get("UniversalEntityID", b"") if qualifiers else b""
    system = _system(universal.decode("latin-1").strip("\0 "), issuer)
    return {
        "type": {"coding": [{"system": f"{HL7}/v2-0203", "code": kind}]},
        **({"system": system} if system else {}),
        "value": value,
        **({"assigner": {"display": issuer}} if issuer else {}),
    }


def _effective(source: Source) -> str:
    """FHIR allows a time only with its zone, and a guessed zone would be a wrong time."""
    taken, zone = source.taken, source.utc_offset
    day = f"{taken[:4]}-{taken[4:6]}-{taken[6:8]}"
    if not (zone and taken[8:]):
        return day
    return f"{day}T{taken[8:10]}:{taken[10:12]}:{taken[12:14]}{zone[:3]}:{zone[3:]}"


def context_of(source: Source | None) -> Json:
    """The fields that a report and its observations share."""
    if source is None:
        return {}
    kept, context = source.patient_and_study, Json()
    if source.patient_id:
        issuer = source.patient_id_issuer, kept.get("IssuerOfPatientIDQualifiersSequence")
        patient = _identifier("MR", source.patient_id, *issuer)
        context["subject"] = {"type": "Patient", "identifier": patient}
    if source.accession_number:
        issuer = source.accession_issuer, kept.get("IssuerOfAccessionNumberSequence")
        order = _identifier("ACSN", source.accession_number, *issuer)
        context["basedOn"] = [{"type": "ServiceRequest", "identifier": order}]
    if source.taken:
        context["effectiveDateTime"] = _effective(source)
    return context


def study_of(source: Source | None) -> Json:
    if source is None:
        return {}
    study = {"system": "urn:dicom:uid", "value": f"urn:oid:{source.study_instance_uid}"}
    return {"imagingStudy": [{"type": "ImagingStudy", "identifier": study}]}
