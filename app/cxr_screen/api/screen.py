"""POST /screen, a route for each finding, and one for each format."""

from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import Field, create_model
from python_multipart.multipart import parse_options_header

from cxr_screen import errors
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.api import problems
from cxr_screen.api.routes import film_router, part_of
from cxr_screen.api.spec import BINARY, HIDDEN, ref
from cxr_screen.api.uploads import admitted, service_of
from cxr_screen.findings import FINDINGS, named
from cxr_screen.library.jobs import Job
from cxr_screen.reports.formats import DICOM, FORMATS, FormatName, Report
from cxr_screen.reports.options import ReportOptions

_UPLOAD = {
    "requestBody": {
        "description": "One DICOM, PNG, JPEG, TIFF, BMP or WebP: the field `file`, or the raw body",
        "required": True,
        "content": {"multipart/form-data": ref("FilmForm"), "application/octet-stream": BINARY},
    }
}
_CONTENT: dict[str, Any] = {
    form.media_type: ref("FhirBundle") if "fhir" in form.media_type else BINARY
    for name, form in FORMATS.items()
    if name != "json"
}
_OR_OTHERS = f"`Accept`, or `?format=` with one of {', '.join(FORMATS)}, chooses the format."
_ACCEPTED = {form.media_type: name for name, form in reversed(FORMATS.items())}

router = film_router(
    tags=["screening"],
    responses=problems.documented(
        *(errors.UnreadableImage, errors.InvalidRequest, errors.Unauthorized, errors.UploadTimeout),
        *(errors.TooLarge, errors.UnsupportedFormat, errors.NotFrontalChest, errors.NeedsDicom),
        *(errors.InternalError, errors.Overloaded, errors.TimedOut, errors.NoOutline),
    ),
)


class Options(ReportOptions, Overrides):
    pass


class ChosenFindings(Options):
    findings: list[str] = Field(
        default=[],
        description=f"Any of {', '.join(FINDINGS)}, with commas between; by default, all",
    )


class ChosenFormat(Options):
    # `spec` leaves it out: a generated client would read every reply to these routes as JSON.
    format: FormatName | None = Field(default=None, json_schema_extra={HIDDEN: True})


class ChosenBoth(ChosenFindings, ChosenFormat):
    pass


_EACH: dict[str, Any] = {name: (finding.result, None) for name, finding in FINDINGS.items()}
Findings = create_model("Findings", __doc__="The result of each finding asked for.", **_EACH)
Screening = create_model("Screening", findings=(Findings, ...))


@lru_cache(maxsize=16)
def negotiate(accept: str) -> FormatName:
    offers: list[tuple[float, FormatName]] = [(0, "json")]
    for offer in accept.lower().split(","):
        media_type, options = parse_options_header(offer)
        if name := _ACCEPTED.get(media_type.decode("latin-1")):
            with suppress(ValueError):
                offers.append((float(options.get(b"q", 1)), name))
    return max(offers, key=lambda offer: offer[0])[1]


def _format(request: Request, options: ChosenFormat) -> FormatName:
    return options.format or negotiate(request.headers.get("accept", ""))


async def _screen(
    request: Request, findings: tuple[str, ...], options: Options, form: str, bare: bool = False
) -> Response:
    service, report = service_of(request), Report(form, part_of(options, ReportOptions), bare)
    overrides = part_of(options, Overrides)
    job = Job(report, findings, overrides, report.needs_preview, report.preview_size)
    with admitted(request) as upload:
        with service.timed("upload"):
            film = await upload.film()
        reply = upload.reply(await service.screen(film, job, upload.watch()), report.media_type)
    if report.media_type == DICOM:  # Swagger UI otherwise saves it as text
        reply.headers["Content-Disposition"] = f'attachment; filename="result.{form}.dcm"'
    return reply


_json_route = partial(router.post, openapi_extra=_UPLOAD, responses={200: {"content": _CONTENT}})


@_json_route(
    "/screen",
    response_model=Screening,
    description=f"Every finding, or those named, from one decoding and one outline. {_OR_OTHERS}",
)
async def screen(request: Request, options: Annotated[ChosenBoth, Query()]) -> Response:
    findings = named(options.findings or None)
    return await _screen(request, findings, options, _format(request, options))


def _add_finding(name: str) -> None:
    @_json_route(
        f"/screen/{name}",
        name=f"screen_{name}",
        description=f"{FINDINGS[name].description} {_OR_OTHERS}",
        response_model=FINDINGS[name].result,
    )
    async def route(request: Request, options: Annotated[ChosenFormat, Query()]) -> Response:
        return await _screen(request, (name,), options, _format(request, options), bare=True)


def _add_format(name: str) -> None:
    media_type = FORMATS[name].media_type
    content = {media_type: _CONTENT[media_type]}
    if content[media_type] is BINARY:  # the one binary type that every generator knows
        content["application/octet-stream"] = BINARY

    @router.post(
        f"/reports/{name}",
        name=f"report_{name}",
        description=f"The same as `/screen?format={name}`, for generated clients.",
        response_class=Response,
        responses={200: {"content": content}},
        openapi_extra=_UPLOAD,
    )
    async def route(request: Request, options: Annotated[ChosenFindings, Query()]) -> Response:
        return await _screen(request, named(options.findings or None), options, name)


for _name in FINDINGS:
    _add_finding(_name)
for _name in FORMATS:
    if _name != "json":
        _add_format(_name)
