"""A FHIR R4 Bundle: a preliminary DiagnosticReport, its Observations, and what they refer to."""

import json
from typing import Any

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.anatomy.values import PRIVATE_SCHEME, SNOMED, Concept
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.presentation import Measurement, Presentation
from cxr_screen.imaging.film import Source
from cxr_screen.reports import identifiers, wording
from cxr_screen.reports.options import ReportOptions

Json = dict[str, Any]

_SYSTEMS = {
    SNOMED: "http://snomed.info/sct",
    PRIVATE_SCHEME: "urn:cxr-screen:codes",
}
_HL7 = "http://terminology.hl7.org/CodeSystem"


def _coded(concept: Concept) -> Json:
    coding = {"system": _SYSTEMS[concept.scheme], "code": concept.value, "display": concept.meaning}
    return {"coding": [coding], "text": concept.meaning}


def _quantity(taken: Measurement) -> Json:
    unit = "1" if taken.unit == "{ratio}" else taken.unit
    system = "http://unitsofmeasure.org"
    quantity = {"value": taken.value, "unit": unit, "system": system, "code": unit}
    limits = {"component": list(map(_quantity, taken.limits))} if taken.limits else {}
    return {"code": _coded(taken.concept), "valueQuantity": quantity, **limits}


def _observed(shown: Presentation) -> list[Json]:
    answer = {
        "code": _coded(shown.procedure),
        "valueCodeableConcept": _coded(shown.answer),
        "component": [_quantity(wording.probability(shown))],
    }
    # Pixels mean nothing away from the picture.
    return [answer, *(_quantity(m) for m in shown.measurements if m.unit != "{pixels}")]


def _source_references(source: Source | None) -> tuple[Json, Json]:
    """References by identifier, which the receiving server resolves: the patient, and the study."""
    if source is None:
        return {}, {}
    patient: Json = {}
    if source.patient_id:
        patient = {"subject": {"type": "Patient", "identifier": {"value": source.patient_id}}}
    study = {"system": "urn:dicom:uid", "value": f"urn:oid:{source.study_instance_uid}"}
    return patient, {"imagingStudy": [{"type": "ImagingStudy", "identifier": study}]}


def bundle(assessment: Assessment) -> Json:
    findings, key = assessment.presentations(), identifiers.of_assessment(assessment, "fhir")
    patient, study = _source_references(assessment.film.header.source)

    def entry(kind: str, index: int, fields: Json) -> Json:
        identifier = identifiers.derive(key, kind, index)
        return {
            "fullUrl": identifier.urn,
            "resource": {"resourceType": kind, "id": str(identifier), **fields},
        }

    software = {
        "deviceName": [{"name": NAME, "type": "model-name"}],
        "version": [
            {"value": __version__},
            {"type": {"text": "models"}, "value": assessment.model_version},
        ],
        "note": [{"text": NOTICE}],
    }
    device = entry("Device", 0, software)
    common = {
        "status": "preliminary",
        "category": [{"coding": [{"system": f"{_HL7}/observation-category", "code": "imaging"}]}],
        "device": {"reference": device["fullUrl"]},
        "note": [{"text": NOTICE}],
        **patient,
    }
    observations = [
        entry("Observation", n, common | fields)
        for n, fields in enumerate(part for shown in findings for part in _observed(shown))
    ]
    report = {
        "status": "preliminary",
        "category": [{"coding": [{"system": f"{_HL7}/v2-0074", "code": "RAD"}]}],
        "code": _coded(wording.procedure(shown.procedure for shown in findings)),
        "result": [{"reference": observation["fullUrl"]} for observation in observations],
        "conclusion": wording.conclusion(findings),
        "conclusionCode": [_coded(shown.answer) for shown in findings],
        **patient,
        **study,
    }
    entries = [entry("DiagnosticReport", 0, report), *observations, device]
    return {"resourceType": "Bundle", "id": key, "type": "collection", "entry": entries}


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    return json.dumps(bundle(assessment)).encode()
