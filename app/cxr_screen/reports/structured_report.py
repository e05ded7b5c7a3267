"""TID 1500 measurement reports."""

import math

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from cxr_screen import NAME, NOTICE
from cxr_screen.imaging.film import Header
from cxr_screen.reports import identifiers, wording
from cxr_screen.reports.dicom_base import finish, full_version, new_instance, source_reference
from cxr_screen.reports.identifiers import as_uid, derive
from cxr_screen.screening.results import CardiomegalyResult, Line, Result
from cxr_screen.screening.screener import Screening
from cxr_screen.settings import Task

_SERIES_NUMBER = 9001
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_COMMENT = Code("121106", "DCM", "Comment")
_CHEST_X_RAY = Code("399208008", "SCT", "Plain chest X-ray")
_RATIO, _NO_UNITS = Code("{ratio}", "UCUM", "ratio"), Code("1", "UCUM", "no units")
_MILLIMETRES, _PIXELS = Code("mm", "UCUM", "millimeter"), Code("{pixels}", "UCUM", "pixels")


def _diameter(name: wording.Concept, line: Line, source: Dataset) -> sr.Measurement:
    image = sr.SourceImageForRegion(source.SOPClassUID, source.SOPInstanceUID)
    drawn = sr.CoordinatesForMeasurement("POLYLINE", np.array([line.start, line.end]), image)
    value, unit = (
        (line.mm, _MILLIMETRES) if line.mm else (round(math.dist(line.start, line.end), 1), _PIXELS)
    )
    return sr.Measurement(Code(*name), value, unit, referenced_coordinates=[drawn])


def _measurements(result: Result, source: Dataset) -> list[sr.Measurement]:
    probability = sr.Measurement(Code(*wording.PROBABILITY), result.probability, _NO_UNITS)
    if not isinstance(result, CardiomegalyResult):
        return [probability]
    ctr = result.ctr
    ratios = zip(
        (wording.CTR, wording.CTR_LOW, wording.CTR_HIGH), (ctr.value, *ctr.interval), strict=True
    )
    return [
        *(sr.Measurement(Code(*name), value, _RATIO) for name, value in ratios),
        _diameter(wording.HEART_WIDTH, ctr.heart, source),
        _diameter(wording.THORAX_WIDTH, ctr.thorax, source),
        probability,
    ]


def _document(
    header: Header, task: Task, key: str, model_version: str, outcome: Result | str
) -> bytes:
    """`outcome` is a result, or the reason why there is none."""
    source = source_reference(header)
    if isinstance(outcome, str):
        finding, measurements = wording.NOT_ANALYSED, None
        title, comment = (
            f"Not analysed: {wording.TITLES[task]}",
            f"Not analysed. {outcome} {NOTICE}",
        )
    else:
        finding, measurements = wording.finding(outcome), _measurements(outcome, source)
        title, comment = wording.TITLES[task], wording.conclusion(outcome)
    group = sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(
            as_uid(derive(key, "tracking")), wording.TITLES[task]
        ),
        finding_type=Code(*finding),
        algorithm_id=sr.AlgorithmIdentification(NAME, full_version(model_version)),
        measurements=measurements,
        source_images=[
            sr.SourceImageForMeasurementGroup(source.SOPClassUID, source.SOPInstanceUID)
        ],
    )
    group[0].ContentSequence.append(sr.TextContentItem(_COMMENT, comment, "CONTAINS"))
    device = sr.DeviceObserverIdentifyingAttributes(as_uid(derive("device")), NAME)
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    document = sr.ComprehensiveSR(
        evidence=[source],
        content=sr.MeasurementReport(observer, _CHEST_X_RAY, [group])[0],
        is_complete=True,
        **new_instance(key, _SERIES_NUMBER, title, model_version),
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = wording.PRIVATE_SCHEME, NAME
    document.CodingSchemeIdentificationSequence = [scheme]
    return finish(document, header)


def measurement_report(screening: Screening) -> bytes:
    key, result = identifiers.of_screening(screening, "sr"), screening.result
    return _document(screening.film.header, screening.task, key, result.model_version, result)


def not_analysed_report(header: Header, task: Task, reason: str, model_version: str) -> bytes:
    key = str(derive(header.identity, task, reason, model_version))
    return _document(header, task, key, model_version, reason)
