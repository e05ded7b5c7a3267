"""The organs' outlines as a binary DICOM Segmentation, on the source's own pixels."""

from collections.abc import Iterable

import numpy as np
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage

from cxr_screen import NAME
from cxr_screen.anatomy.values import SNOMED, Concept
from cxr_screen.errors import NoOutline
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.identity import Source
from cxr_screen.reports import wording
from cxr_screen.reports.canvas import cielab_of
from cxr_screen.reports.dicom_object import build, dated, full_version, reference_to
from cxr_screen.reports.encoding import Elements, encoded
from cxr_screen.reports.identifiers import uid_of
from cxr_screen.reports.options import ReportOptions
from cxr_screen.reports.statements import Statement, masks_of

_ANATOMY = Concept("91723000", SNOMED, "Anatomical Structure")
_ARTIFICIAL_INTELLIGENCE = Concept("123110", "DCM", "Artificial Intelligence")
_SOURCE = Concept("121322", "DCM", "Source image for image processing operation")
_SEGMENTATION = Concept("113076", "DCM", "Segmentation")
_FIXED = {
    "SOPClassUID": SegmentationStorage,
    "Modality": "SEG",
    "SeriesNumber": 9003,
    "ImageType": ["DERIVED", "PRIMARY"],
    "BodyPartExamined": "CHEST",
    "PatientOrientation": None,  # the source may lie any way up
    "DeviceSerialNumber": NAME,
    "ContentLabel": "OUTLINES",
    "ContentDescription": "The model's outlines. Research use only",
    "SegmentationType": "BINARY",
    "SegmentsOverlap": "YES",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "PresentationLUTShape": "IDENTITY",
    "BitsAllocated": 1,
    "BitsStored": 1,
    "HighBit": 0,
    "PixelRepresentation": 0,
    "LossyImageCompression": "00",
    "SharedFunctionalGroupsSequence": [{}],
}
_BY_SEGMENT = {
    "DimensionIndexPointer": Tag("ReferencedSegmentNumber"),
    "FunctionalGroupPointer": Tag("SegmentIdentificationSequence"),
    "DimensionDescriptionLabel": "Referenced Segment Number",
}


def _segment(number: int, name: str, concept: Concept, model_version: str) -> Elements:
    algorithm = {
        "AlgorithmFamilyCodeSequence": _ARTIFICIAL_INTELLIGENCE,
        "AlgorithmName": NAME,
        "AlgorithmVersion": full_version(model_version),
    }
    return {
        "SegmentNumber": number,
        "SegmentLabel": name,
        "SegmentedPropertyCategoryCodeSequence": _ANATOMY,
        "SegmentedPropertyTypeCodeSequence": concept,
        "SegmentAlgorithmType": "AUTOMATIC",
        "SegmentAlgorithmName": NAME,
        "SegmentationAlgorithmIdentificationSequence": [algorithm],
        "RecommendedDisplayCIELabValue": cielab_of(name),
    }


def _frames(count: int, reference: Elements) -> list[Elements]:
    """One for each segment."""
    image = {"SpatialLocationsPreserved": "YES", "PurposeOfReferenceCodeSequence": _SOURCE}
    derivation = encoded(
        {"SourceImageSequence": [{**reference, **image}], "DerivationCodeSequence": _SEGMENTATION}
    )
    return [
        {
            "DerivationImageSequence": [derivation],
            "FrameContentSequence": [{"DimensionIndexValues": number}],
            "SegmentIdentificationSequence": [{"ReferencedSegmentNumber": number}],
        }
        for number in range(1, count + 1)
    ]


def _bits(values: Pixels) -> bytes:
    return np.packbits(values, bitorder="little").tobytes()


def _packed(frames: Iterable[Pixels]) -> bytes:
    """One stream of bits: a frame may start within a byte. Only one is held unpacked at a time."""
    parts, spare = [], np.empty(0, bool)
    for frame in frames:
        head, rest = np.split(frame.ravel(), [-len(spare) % 8])
        body, tail = np.split(rest, [len(rest) // 8 * 8])
        parts += [_bits(np.concatenate([spare, head])), _bits(body)]
        spare = tail.copy()
    return b"".join([*parts, _bits(spare)])


def _body(assessment: Assessment, source: Source, statements: list[Statement]) -> Elements:
    film, masks = assessment.film, masks_of(statements)
    if not masks:
        raise NoOutline("No organ's outline can be offered, so a segmentation would be empty.")
    names, reference = [mask.name for mask in masks], reference_to(source)
    dimensions = {"DimensionOrganizationUID": uid_of("dimensions", source.sop_instance_uid, names)}
    series = {
        "SeriesInstanceUID": source.series_instance_uid,
        "ReferencedInstanceSequence": [reference],
    }
    return _FIXED | {
        **dated(source, "Content"),
        "ImageComments": wording.conclusion(statements),
        "SourceImageSequence": [reference],
        "ReferencedSeriesSequence": [series],
        "DimensionOrganizationSequence": [dimensions],
        "DimensionIndexSequence": [dimensions | _BY_SEGMENT],
        "SegmentSequence": [
            _segment(number, mask.name, mask.concept, assessment.model_version)
            for number, mask in enumerate(masks, 1)
        ],
        "PerFrameFunctionalGroupsSequence": _frames(len(masks), reference),
        "NumberOfFrames": len(masks),
        "Rows": film.height,
        "Columns": film.width,
        "PixelData": _packed(mask.array() for mask in masks),
    }


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    return bytes(build(assessment, _body))
