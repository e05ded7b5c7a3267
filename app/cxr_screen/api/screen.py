"""POST /screen, and a route for each finding."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import BaseModel, Field, create_model
from python_multipart.multipart import parse_options_header

from cxr_screen import errors
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.api import problems
from cxr_screen.api.access import require_key
from cxr_screen.api.uploads import admitted, service_of
from cxr_screen.findings import FINDINGS, named
from cxr_screen.library.jobs import Job
from cxr_screen.reports.formats import FORMATS, FormatName, Report
from cxr_screen.reports.options import ReportOptions

M = TypeVar("M", bound=BaseModel)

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
    form.media_type: {"schema": {"type": "object"}} if "json" in form.media_type else _BINARY
    for name, form in FORMATS.items()
    if name != "json"
}
_ACCEPTED = {form.media_type: name for name, form in reversed(FORMATS.items())}

router = APIRouter(
    tags=["screening"],
    dependencies=[Depends(require_key)],
    responses={200: {"content": _OTHER_FORMATS}}
    | problems.documented(
        *(errors.UnreadableImage, errors.InvalidRequest, errors.Unauthorized, errors.UploadTimeout),
        *(errors.TooLarge, errors.UnsupportedFormat, errors.NotFrontalChest, errors.NeedsDicom),
        *(errors.InternalError, errors.Overloaded, errors.TimedOut),
    ),
)


class Options(ReportOptions, Overrides):
    format: FormatName | None = Field(None, description="Overrides `Accept`; the default is `json`")


class ScreenOptions(Options):
    findings: list[str] = Field(
        [], description=f"Any of {', '.join(FINDINGS)}, with commas between; by default, all"
    )


_EACH: dict[str, Any] = {name: (finding.result, None) for name, finding in FINDINGS.items()}
Findings = create_model("Findings", __doc__="The result of each finding asked for.", **_EACH)
Screening = create_model("Screening", findings=(Findings, ...))


def part_of(options: BaseModel, model: type[M]) -> M:
    """The fields that `model` has, which were checked along with the rest of the query."""
    return model.model_construct(**{name: getattr(options, name) for name in model.model_fields})


def _negotiate(accept: str) -> FormatName:
    offers: list[tuple[float, FormatName]] = [(0, "json")]
    for offer in accept.lower().split(","):
        media_type, options = parse_options_header(offer)
        if name := _ACCEPTED.get(media_type.decode("latin-1")):
            with suppress(ValueError):
                offers.append((float(options.get(b"q", 1)), name))
    return max(offers, key=lambda offer: offer[0])[1]


async def _screen(
    request: Request, findings: tuple[str, ...], options: Options, bare: bool
) -> Response:
    service = service_of(request)
    chosen = options.format or _negotiate(request.headers.get("accept", ""))
    report = Report(chosen, part_of(options, ReportOptions), bare)
    job = Job(report, findings, part_of(options, Overrides), report.needs_preview)
    with admitted(request) as upload:
        with service.timed("upload"):
            film = await upload.film()
        body = await service.screen(film, job, upload.watch())
    return Response(body, media_type=report.media_type)


@router.post("/screen", response_model=Screening, openapi_extra=_UPLOAD)
async def screen(request: Request, options: Annotated[ScreenOptions, Query()]) -> Response:
    """Every finding, or those named, from one decoding and one outline."""
    return await _screen(request, named(options.findings or None), options, bare=False)


def _route_for(name: str) -> Callable[..., Awaitable[Response]]:
    async def route(request: Request, options: Annotated[Options, Query()]) -> Response:
        return await _screen(request, (name,), options, bare=True)

    return route


for _name, _finding in FINDINGS.items():
    router.post(
        f"/screen/{_name}",
        name=f"screen_{_name}",
        description=_finding.description,
        response_model=_finding.result,
        openapi_extra=_UPLOAD,
    )(_route_for(_name))
