"""POST /screen/cardiomegaly and /screen/covid."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field
from python_multipart.multipart import parse_options_header

from cxr_screen import errors
from cxr_screen.api import problems
from cxr_screen.api.access import require_key
from cxr_screen.api.service import Service
from cxr_screen.imaging.film import View
from cxr_screen.reports.overlay import Layer
from cxr_screen.reports.render import MEDIA_TYPES, Format, Report
from cxr_screen.screening.results import CardiomegalyResult, CovidResult
from cxr_screen.screening.screener import Stage
from cxr_screen.settings import Task

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FORM = {
    "schema": {"type": "object", "properties": {"file": _BINARY["schema"]}, "required": ["file"]}
}
_UPLOAD = {
    "requestBody": {
        "description": "One DICOM, PNG, JPEG, TIFF, BMP or WebP: the field `file`, or the raw body",
        "required": True,
        "content": {"multipart/form-data": _FORM, "application/octet-stream": _BINARY},
    }
}
_OTHER_FORMATS: dict[str, Any] = {
    "image/png": _BINARY,
    "application/dicom": _BINARY,
    "application/fhir+json": {"schema": {"type": "object"}},
}
_ACCEPTED = {media_type: name for name, media_type in reversed(MEDIA_TYPES.items())}

router = APIRouter(
    tags=["screening"],
    dependencies=[Depends(require_key)],
    responses={200: {"content": _OTHER_FORMATS}}
    | problems.documented(
        *(errors.UnreadableImage, errors.InvalidRequest, errors.Unauthorized, errors.UploadTimeout),
        *(errors.TooLarge, errors.UnsupportedFormat, errors.NotFrontalChest, errors.NeedsDicom),
        errors.Overloaded,
    ),
)


class Options(BaseModel):
    view: View | None = Field(None, description="Overrides the header's view, and the image's")
    format: Format | None = Field(None, description="Overrides `Accept`; the default is `json`")
    layer: Layer = Field(
        "regions", description="What an overlay paints; `activation` also adds that map to JSON"
    )
    preview: bool = Field(False, description="Adds the film as a JPEG, and its outlines, to JSON")


def _negotiate(accept: str) -> Format:
    offers: list[tuple[float, Format]] = [(0, "json")]
    for offer in accept.lower().split(","):
        media_type, options = parse_options_header(offer)
        if name := _ACCEPTED.get(media_type.decode("latin-1")):
            with suppress(ValueError):
                offers.append((float(options.get(b"q", 1)), name))
    return max(offers, key=lambda offer: offer[0])[1]


async def _screen(request: Request, task: Task, options: Options) -> Response:
    service = Service.of(request)
    report = Report(
        options.format or _negotiate(request.headers.get("accept", "")),
        options.layer,
        options.preview,
    )

    def job(stage: Stage) -> bytes:
        screening = service.screener.screen(data, task, options.view, report.needs_preview, stage)
        with stage("report"):
            body = report.render(screening)
        service.metrics.count(screening)
        return body

    with service.admit(request) as upload:
        with service.timed("upload"):
            data = await upload.film()
        body = await service.work(job, upload.watch())
    return Response(body, media_type=MEDIA_TYPES[report.format])


@router.post("/screen/cardiomegaly", response_model=CardiomegalyResult, openapi_extra=_UPLOAD)
async def screen_cardiomegaly(request: Request, options: Annotated[Options, Query()]) -> Response:
    """The class, the cardiothoracic ratio and the regions' contributions."""
    return await _screen(request, "cardiomegaly", options)


@router.post("/screen/covid", response_model=CovidResult, openapi_extra=_UPLOAD)
async def screen_covid(request: Request, options: Annotated[Options, Query()]) -> Response:
    """Whether the lungs show a COVID-like pattern, and the regions' contributions."""
    return await _screen(request, "covid", options)
