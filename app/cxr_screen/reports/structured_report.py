"""TID 1500 measurement reports, with a TID 1501 group for each finding."""

from collections.abc import Sequence
from typing import NamedTuple

from pydicom.uid import ComprehensiveSRStorage

from cxr_screen import NAME, NOTICE
from cxr_screen.anatomy.values import PRIVATE_SCHEME, SNOMED, Concept
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.presentation import Coded, Measurement
from cxr_screen.imaging.film import Header
from cxr_screen.imaging.identity import Source, referenced_requests
from cxr_screen.reports import content_items as items
from cxr_screen.reports import wording
from cxr_screen.reports.content_items import CONTEXT, MODIFIER, Item
from cxr_screen.reports.dicom_object import (
    DicomObject,
    build,
    dated,
    full_version,
    in_study,
    reference_to,
)
from cxr_screen.reports.encoding import Elements, encoded
from cxr_screen.reports.identifiers import uid_of
from cxr_screen.reports.options import ReportOptions
from cxr_screen.reports.statements import (
    PROBABILITY,
    STANDARD_PROBABILITY,
    Statement,
    presence_of,
)


def _dcm(value: str, meaning: str) -> Concept:
    return Concept(value, "DCM", meaning)


_OPENING: list[Item] = [
    items.code(
        _dcm("121049", "Language of Content Item and Descendants"),
        Concept("en-US", "RFC5646", "English (United States)"),
        MODIFIER,
    ),
    items.code(_dcm("121005", "Observer Type"), _dcm("121007", "Device"), CONTEXT),
    items.uid(_dcm("121012", "Device Observer UID"), uid_of("device")),
    items.text(_dcm("121013", "Device Observer Name"), NAME, CONTEXT),
    items.code(
        _dcm("121058", "Procedure reported"),
        Concept("399208008", SNOMED, "Plain chest X-ray"),
        MODIFIER,
    ),
]
_FIXED = {
    "SOPClassUID": ComprehensiveSRStorage,
    "Modality": "SR",
    "SeriesNumber": 9001,
    "CodingSchemeIdentificationSequence": [
        encoded({"CodingSchemeDesignator": PRIVATE_SCHEME, "CodingSchemeName": NAME})
    ],
    "ReferencedPerformedProcedureStepSequence": None,
    "PerformedProcedureCodeSequence": None,
    "CompletionFlag": "COMPLETE",
    "VerificationFlag": "UNVERIFIED",
    "PreliminaryFlag": "PRELIMINARY",
}


class _Group(NamedTuple):
    procedure: Concept
    answer: Concept
    codes: Sequence[Coded]
    comment: str
    measurements: Sequence[Measurement] = ()


def _group(group: _Group, source: Source, reference: Item, model_version: str) -> Item:
    # The same for each result of one film and finding, so a reader's follows on from the model's.
    tracking = uid_of("tracking", source.sop_instance_uid, group.procedure.value)
    content = [
        items.text(_dcm("112039", "Tracking Identifier"), group.procedure.meaning, CONTEXT),
        items.uid(_dcm("112040", "Tracking Unique Identifier"), tracking),
        items.code(_dcm("121071", "Finding"), group.answer),
        items.text(_dcm("111001", "Algorithm Name"), NAME, MODIFIER),
        items.text(_dcm("111003", "Algorithm Version"), full_version(model_version), MODIFIER),
        *(item for taken in group.measurements for item in items.numbers(taken, reference)),
        items.image(_dcm("121112", "Source of Measurement"), reference),
        *(items.code(*fact) for fact in group.codes),
        items.text(_dcm("121106", "Comment"), group.comment),
    ]
    return items.container(_dcm("125007", "Measurement Group"), content, "1501")


def _document(source: Source, groups: Sequence[_Group], model_version: str) -> Elements:
    reference = reference_to(source)
    contents = [_group(group, source, encoded(reference), model_version) for group in groups]
    measured = items.container(_dcm("126010", "Imaging Measurements"), contents)
    root = items.container(
        _dcm("126000", "Imaging Measurement Report"), [*_OPENING, measured], "1500"
    )
    del root["RelationshipType"]
    if requests := referenced_requests(source):
        root["ReferencedRequestSequence"] = requests
    evidence = [in_study(source, source.series_instance_uid, reference)]
    return {
        **_FIXED,
        **dated(source, "Content"),
        "CurrentRequestedProcedureEvidenceSequence": evidence,
        **root,
    }


def _stated(statement: Statement) -> _Group:
    shown, measurements = statement.shown, statement.measurements
    if (odds := statement.probability) is not None:
        measurements += [Measurement(c, odds, "1") for c in (PROBABILITY, STANDARD_PROBABILITY)]
    comment = wording.conclusion([statement])
    return _Group(shown.procedure, shown.answer, statement.codes, comment, measurements)


def _body(assessment: Assessment, source: Source, statements: list[Statement]) -> Elements:
    return _document(source, list(map(_stated, statements)), assessment.model_version)


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    return bytes(build(assessment, _body))


def not_analysed_report(
    header: Header, findings: Sequence[str], reason: str, model_version: str
) -> bytes:
    assert header.source
    comment = f"Not analysed. {reason} {NOTICE}"
    groups = [
        _Group(f.procedure, wording.NOT_ANALYSED, [presence_of(f.present, "undetermined")], comment)
        for f in (FINDINGS[name] for name in findings)
    ]
    title = wording.procedure(group.procedure for group in groups).meaning
    body = {
        **_document(header.source, groups, model_version),
        "SeriesDescription": wording.fitted([f"Not analysed: {title}"]),
    }
    return bytes(DicomObject(body, header.source, model_version))
