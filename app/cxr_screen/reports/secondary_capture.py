"""The overlay as a DICOM image, for viewers that do not draw a structured report's lines."""

from functools import partial

from pydicom.uid import SecondaryCaptureImageStorage

from cxr_screen import NOTICE
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.identity import Source
from cxr_screen.reports import overlay, wording
from cxr_screen.reports.dicom_object import build, reference_to
from cxr_screen.reports.encoding import Elements
from cxr_screen.reports.options import Layer, ReportOptions
from cxr_screen.reports.statements import Statement

_FIXED = {
    "SOPClassUID": SecondaryCaptureImageStorage,
    "Modality": "OT",
    "SeriesNumber": 9002,
    "ImageType": ["DERIVED", "SECONDARY", "OTHER"],
    "ConversionType": "WSD",
    "BodyPartExamined": "CHEST",
    "PatientOrientation": None,  # the source may lie any way up
    "DerivationDescription": NOTICE,
    "SamplesPerPixel": 3,
    "PhotometricInterpretation": "RGB",
    "PlanarConfiguration": 0,
    "BitsAllocated": 8,
    "BitsStored": 8,
    "HighBit": 7,
    "PixelRepresentation": 0,
}


def _body(
    layer: Layer, assessment: Assessment, source: Source, statements: list[Statement]
) -> Elements:
    pixels = overlay.draw_rgb(assessment, layer)
    return _FIXED | {
        "SourceImageSequence": [reference_to(source)],
        "ImageComments": wording.conclusion(statements),
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "PixelData": pixels.ravel().data,
    }


def write(assessment: Assessment, options: ReportOptions) -> bytes:
    return bytes(build(assessment, partial(_body, options.layer)))
