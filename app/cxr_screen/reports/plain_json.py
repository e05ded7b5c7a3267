"""Results as JSON, with the parts that are only given when asked for."""

from base64 import b64encode

import cv2
from pydantic_core import to_json

from cxr_screen.findings.assessment import Assessment
from cxr_screen.findings.results import Preview, Result, Source
from cxr_screen.reports.options import ReportOptions


def _preview(assessment: Assessment) -> Preview:
    film = assessment.film
    assert film.preview is not None
    _, jpeg = cv2.imencode(".jpg", film.preview, [cv2.IMWRITE_JPEG_QUALITY, 90])
    return Preview(
        image="data:image/jpeg;base64," + b64encode(jpeg.tobytes()).decode(),
        width=film.width,
        height=film.height,
        outlines=assessment.anatomy.outlines(),
    )


def _results(assessment: Assessment, options: ReportOptions) -> dict[str, Result]:
    shared: dict[str, object] = {}
    if options.preview:
        shared["preview"] = _preview(assessment)
        shared["source"] = Source.of(assessment.film.header, with_patient=True)
    if options.outlines:
        shared["outlines"] = assessment.anatomy.outlines()
    results = {}
    for name, result in assessment.results.items():
        maps = tuple(assessment.activation(name)) if options.layer == "activation" else None
        results[name] = result.model_copy(update=shared | {"activation": maps})
    return results


def write(assessment: Assessment, options: ReportOptions) -> bytes:
    return to_json({"findings": _results(assessment, options)})


def write_bare(assessment: Assessment, options: ReportOptions) -> bytes:
    (result,) = _results(assessment, options).values()
    return to_json(result)
