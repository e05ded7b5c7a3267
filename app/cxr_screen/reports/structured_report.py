"""TID 1500 measurement reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from cxr_screen import NAME, NOTICE
from cxr_screen.anatomy.values import PRIVATE_SCHEME, Concept
from cxr_screen.findings import FINDINGS
from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.presentation import Measurement
from cxr_screen.imaging.film import Header
from cxr_screen.reports import identifiers, wording
from cxr_screen.reports.dicom_base import finish, full_version, new_instance, source_reference
from cxr_screen.reports.identifiers import as_uid, derive
from cxr_screen.reports.options import ReportOptions

_SERIES_NUMBER = 9001
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_COMMENT = Code("121106", "DCM", "Comment")
_CHEST_X_RAY = Code("399208008", "SCT", "Plain chest X-ray")
_UNITS = {"{ratio}": "ratio", "1": "no units", "mm": "millimeter", "{pixels}": "pixels"}


class _Group(NamedTuple):
    procedure: Concept
    answer: Concept
    measurements: Sequence[Measurement]
    comment: str


def _measurement(taken: Measurement, source: Dataset) -> sr.Measurement:
    drawn = None
    if line := taken.line:
        image = sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID)
        drawn = [sr.CoordinatesForMeasurement("POLYLINE", np.array([line.start, line.end]), image)]
    unit = Code(taken.unit, "UCUM", _UNITS[taken.unit])
    return sr.Measurement(Code(*taken.concept), taken.value, unit, referenced_coordinates=drawn)


def _group(
    group: _Group, source: Dataset, key: str, model_version: str
) -> sr.MeasurementsAndQualitativeEvaluations:
    measurements = [
        _measurement(part, source)
        for whole in group.measurements
        for part in (whole, *whole.limits)
    ]
    content = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(
            as_uid(derive(key, "tracking", group.procedure)), group.procedure.meaning
        ),
        finding_type=Code(*group.answer),
        algorithm_id=sr.AlgorithmIdentification(NAME, full_version(model_version)),
        measurements=measurements or None,
        source_images=[
            sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)
        ],
    )
    content[0].ContentSequence.append(sr.TextContentItem(_COMMENT, group.comment, "CONTAINS"))
    return content


def _document(header: Header, groups: Sequence[_Group], key: str, model_version: str) -> bytes:
    source = source_reference(header)
    title = "Not analysed: " * (groups[0].answer == wording.NOT_ANALYSED)
    title += wording.procedure(group.procedure for group in groups).meaning
    contents = [_group(group, source, key, model_version) for group in groups]
    device = sr.DeviceObserverIdentifyingAttributes(as_uid(derive("device")), NAME)
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    document = sr.ComprehensiveSR(
        evidence=[source],
        content=sr.MeasurementReport(observer, _CHEST_X_RAY, contents)[0],
        is_complete=True,
        **new_instance(key, _SERIES_NUMBER, title, model_version),
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = PRIVATE_SCHEME, NAME
    document.CodingSchemeIdentificationSequence = [scheme]
    return finish(document, header)


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    groups = [
        _Group(
            shown.procedure,
            shown.answer,
            [*shown.measurements, wording.probability(shown)],
            wording.conclusion([shown]),
        )
        for shown in assessment.presentations()
    ]
    key = identifiers.of_assessment(assessment, "sr")
    return _document(assessment.film.header, groups, key, assessment.model_version)


def not_analysed_report(
    header: Header, findings: Sequence[str], reason: str, model_version: str
) -> bytes:
    comment = f"Not analysed. {reason} {NOTICE}"
    groups = [
        _Group(FINDINGS[name].procedure, wording.NOT_ANALYSED, (), comment) for name in findings
    ]
    key = str(derive(header.identity, findings, reason, model_version))
    return _document(header, groups, key, model_version)
