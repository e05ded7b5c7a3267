"""A FHIR R4 Bundle: a preliminary DiagnosticReport, its Observations, and what they refer to."""

from typing import Any

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.reports import identifiers, wording
from cxr_screen.screening.results import CardiomegalyResult, Result
from cxr_screen.screening.screener import Screening

Json = dict[str, Any]

_SYSTEMS = {
    wording.SNOMED: "http://snomed.info/sct",
    wording.PRIVATE_SCHEME: "urn:cxr-screen:codes",
}
_HL7 = "http://terminology.hl7.org/CodeSystem"


def _coded(concept: wording.Concept) -> Json:
    coding = {"system": _SYSTEMS[concept.scheme], "code": concept.value, "display": concept.meaning}
    return {"coding": [coding], "text": concept.meaning}


def _quantity(concept: wording.Concept, value: float, unit: str = "1") -> Json:
    quantity = {"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": unit}
    return {"code": _coded(concept), "valueQuantity": quantity}


def _measured(result: Result) -> list[Json]:
    if not isinstance(result, CardiomegalyResult):
        return []
    ctr = result.ctr
    limits = [
        _quantity(wording.CTR_LOW, ctr.interval[0]),
        _quantity(wording.CTR_HIGH, ctr.interval[1]),
    ]
    widths = ((wording.HEART_WIDTH, ctr.heart.mm), (wording.THORAX_WIDTH, ctr.thorax.mm))
    return [
        _quantity(wording.CTR, ctr.value) | {"component": limits},
        *(_quantity(name, mm, "mm") for name, mm in widths if mm),
    ]


def _source_references(identity: dict[str, str]) -> tuple[Json, Json]:
    """References by identifier, which the receiving server resolves: the patient, and the study."""
    patient: Json = {}
    if identity.get("PatientID"):
        patient = {"subject": {"type": "Patient", "identifier": {"value": identity["PatientID"]}}}
    if not identity:
        return patient, {}
    study = {"system": "urn:dicom:uid", "value": f"urn:oid:{identity['StudyInstanceUID']}"}
    return patient, {"imagingStudy": [{"type": "ImagingStudy", "identifier": study}]}


def bundle(screening: Screening) -> Json:
    result, key = screening.result, identifiers.of_screening(screening, "fhir")
    patient, study = _source_references(screening.film.header.identity)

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
            {"type": {"text": "models"}, "value": result.model_version},
        ],
        "note": [{"text": NOTICE}],
    }
    device = entry("Device", 0, software)
    code, finding = _coded(wording.procedure(screening.task)), _coded(wording.finding(result))
    answer = {
        "code": code,
        "valueCodeableConcept": finding,
        "component": [_quantity(wording.PROBABILITY, result.probability)],
    }
    common = {
        "status": "preliminary",
        "category": [{"coding": [{"system": f"{_HL7}/observation-category", "code": "imaging"}]}],
        "device": {"reference": device["fullUrl"]},
        "note": [{"text": NOTICE}],
        **patient,
    }
    observations = [
        entry("Observation", n, common | fields)
        for n, fields in enumerate([answer, *_measured(result)])
    ]
    report = {
        "status": "preliminary",
        "category": [{"coding": [{"system": f"{_HL7}/v2-0074", "code": "RAD"}]}],
        "code": code,
        "result": [{"reference": observation["fullUrl"]} for observation in observations],
        "conclusion": wording.conclusion(result),
        "conclusionCode": [finding],
        **patient,
        **study,
    }
    entries = [entry("DiagnosticReport", 0, report), *observations, device]
    return {"resourceType": "Bundle", "id": key, "type": "collection", "entry": entries}
