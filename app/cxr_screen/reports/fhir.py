"""A FHIR R4 Bundle: a preliminary DiagnosticReport, its Observations, and what they refer to."""

import json
from hashlib import sha256

from cxr_screen import NAME, NOTICE, __version__
from cxr_screen.anatomy.values import PRIVATE_SCHEME, SNOMED, Concept
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.presentation import Measurement
from cxr_screen.reports import wording
from cxr_screen.reports.fhir_source import HL7, Json, context_of, study_of
from cxr_screen.reports.identifiers import derive
from cxr_screen.reports.options import ReportOptions
from cxr_screen.reports.statements import (
    METHODS,
    PROBABILITY,
    STANDARD_PROBABILITY,
    Statement,
    replaced_by,
    statements_of,
)

_SYSTEMS = {
    SNOMED: "http://snomed.info/sct",
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
    PRIVATE_SCHEME: "urn:cxr-screen:codes",
}
_REPLACES = "http://hl7.org/fhir/StructureDefinition/diagnosticReport-replaces"


def _coded(*concepts: Concept) -> Json:
    coding = [
        {"system": _SYSTEMS[c.scheme], "code": c.value, "display": c.meaning} for c in concepts
    ]
    return {"coding": coding, "text": concepts[0].meaning}


def _quantity(taken: Measurement, *also_known_as: Concept) -> Json:
    unit = "1" if taken.unit == "{ratio}" else taken.unit
    system = "http://unitsofmeasure.org"
    quantity = {"value": taken.value, "unit": unit, "system": system, "code": unit}
    limits = {"component": list(map(_quantity, taken.limits))} if taken.limits else {}
    return {"code": _coded(taken.concept, *also_known_as), "valueQuantity": quantity, **limits}


def _fact(name: Concept, value: Concept) -> Json:
    return {"code": _coded(name), "valueCodeableConcept": _coded(value)}


def _observed(statement: Statement) -> list[Json]:
    shown, facts = statement.shown, [_fact(*fact) for fact in statement.codes]
    if (odds := statement.probability) is not None:
        facts.insert(0, _quantity(Measurement(PROBABILITY, odds, "1"), STANDARD_PROBABILITY))
    measured = [
        _quantity(taken) | {"method": _coded(METHODS[taken.source])}
        for taken in statement.measurements
        if taken.unit != "{pixels}"  # which mean nothing away from the picture
    ]
    return [_fact(shown.procedure, shown.answer) | {"component": facts}, *measured]


def _resources(assessment: Assessment) -> tuple[Json, list[Json], Json]:
    """The report, its observations and the device, as yet without ids."""
    statements, source = statements_of(assessment), assessment.film.header.source
    shared = {"status": "preliminary", **context_of(source)}
    report = {
        **shared,
        "category": [{"coding": [{"system": f"{HL7}/v2-0074", "code": "RAD"}]}],
        "code": _coded(wording.procedure(each.shown.procedure for each in statements)),
        "conclusion": wording.conclusion(statements),
        "conclusionCode": [_coded(each.shown.answer) for each in statements],
        **study_of(source),
    }
    if replaced := replaced_by(assessment):
        (earlier,) = bundle(replaced)["entry"][0]["resource"]["identifier"]
        reference = {"type": "DiagnosticReport", "identifier": earlier}
        report["extension"] = [{"url": _REPLACES, "valueReference": reference}]
    shared["category"] = [
        {"coding": [{"system": f"{HL7}/observation-category", "code": "imaging"}]}
    ]
    shared["note"] = [{"text": NOTICE}]
    device = {
        "deviceName": [{"name": NAME, "type": "model-name"}],
        "version": [
            {"value": __version__},
            {"type": {"text": "models"}, "value": assessment.model_version},
        ],
        "note": shared["note"],
    }
    return report, [shared | part for each in statements for part in _observed(each)], device


def bundle(assessment: Assessment) -> Json:
    report, observed, software = content = _resources(assessment)
    # Nothing in the bundle names the film, and two films may give the same figures.
    film, source = assessment.film, assessment.film.header.source
    key = derive(content, sha256(film.pixels.tobytes()).hexdigest(), source and source.digest)

    def entry(kind: str, index: int, fields: Json) -> Json:
        identifier = derive(str(key), kind, index)
        own = {"identifier": [{"system": "urn:ietf:rfc:3986", "value": identifier.urn}]}
        resource = {"resourceType": kind, "id": str(identifier), **own, **fields}
        return {"fullUrl": identifier.urn, "resource": resource}

    device = entry("Device", 0, software)
    by_device = {"device": {"reference": device["fullUrl"]}}
    observations = [entry("Observation", n, part | by_device) for n, part in enumerate(observed)]
    report["result"] = [{"reference": observation["fullUrl"]} for observation in observations]
    entries = [entry("DiagnosticReport", 0, report), *observations, device]
    return {"resourceType": "Bundle", "id": str(key), "type": "collection", "entry": entries}


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    return json.dumps(bundle(assessment)).encode()
