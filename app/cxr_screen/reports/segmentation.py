"""The organs' outlines as a binary DICOM Segmentation, on the source's own pixels."""

from collections.abc import Iterable
from functools import cache

import highdicom as hd
import numpy as np
from pydicom.sr.coding import Code

from cxr_screen import NAME
from cxr_screen.anatomy.values import Concept
from cxr_screen.errors import NoOutline
from cxr_screen.findings.assessment import Assessment
from cxr_screen.imaging.framing import Pixels
from cxr_screen.imaging.identity import Source
from cxr_screen.reports import templates, wording
from cxr_screen.reports.dicom_object import build, dated, full_version
from cxr_screen.reports.encoding import Elements
from cxr_screen.reports.identifiers import uid_of
from cxr_screen.reports.options import ReportOptions
from cxr_screen.reports.statements import Statement, masks_of

_ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")


@cache
def _template(organs: tuple[tuple[str, Concept], ...], model_version: str) -> Elements:
    algorithm = hd.AlgorithmIdentificationSequence(
        NAME, _ARTIFICIAL_INTELLIGENCE, full_version(model_version)
    )
    segments = [
        hd.seg.SegmentDescription(
            number,
            name,
            _ANATOMY,
            Code(*concept),
            "AUTOMATIC",
            algorithm,
            display_color=templates.display_colour(name),
        )
        for number, (name, concept) in enumerate(organs, 1)
    ]
    film = templates.stand_in()
    # Full frames make each segment a frame, and say that segments may overlap, as organs do.
    frames = np.ones((1, film.Rows, film.Columns, len(segments)), bool)
    built = hd.seg.Segmentation(
        [film],
        frames,
        "BINARY",
        segments,
        series_number=9003,
        content_label="OUTLINES",
        content_description="The model's outlines. Research use only",
        **templates.ARGUMENTS,
    )
    return templates.template_of(built)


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
    organs = {mask.name: mask.concept for mask in masks}
    template = _template(tuple(organs.items()), assessment.model_version)
    dimensions = uid_of("dimensions", source.sop_instance_uid, list(organs))
    body = templates.filled(template, source, DimensionOrganizationUID=dimensions)
    return body | {
        **dated(source, "Content"),
        "ImageComments": wording.conclusion(statements),
        "PatientOrientation": None,  # the source may lie any way up
        "Rows": film.height,
        "Columns": film.width,
        "PixelData": _packed(mask.array() for mask in masks),
    }


def write(assessment: Assessment, _: ReportOptions) -> bytes:
    return bytes(build(assessment, _body))
