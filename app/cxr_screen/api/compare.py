"""POST /compare."""

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from cxr_screen.api import screen
from cxr_screen.api.routes import film_router
from cxr_screen.api.spec import BINARY, HIDDEN, form
from cxr_screen.api.uploads import admitted, service_of
from cxr_screen.library.comparison import Comparison
from cxr_screen.library.pairs import ROLES, PairOverrides, jobs_for, naming
from cxr_screen.reports.formats import FORMATS

_UPLOAD = {
    "requestBody": {
        "description": "Two films of one patient: the earlier as `prior`, the later as `file`",
        "required": True,
        "content": {"multipart/form-data": form(*ROLES)},
    }
}
_PICTURE: dict[str, Any] = {FORMATS["overlay"].media_type: BINARY}

router = film_router(tags=["comparison"], responses=screen.router.responses)


class ChosenFormat(PairOverrides):
    format: Literal["json", "overlay"] | None = Field(
        default=None, json_schema_extra={HIDDEN: True}
    )


async def _compare(request: Request, options: BaseModel, drawn: bool) -> Response:
    service, jobs, films = service_of(request), jobs_for(options, drawn), []
    with admitted(request) as upload:
        with service.timed("upload"):
            files = await upload.files(*ROLES)
        # In turn, so that a request needs one screening slot, like any other.
        for file, (role, job) in zip(files, jobs.items(), strict=True):
            with naming(role):
                films.append(await service.screen(file, job, upload.watch()))
        comparison = Comparison.of(films[0], films[1], service.screener.repeat_reach)
        if not drawn:
            return upload.reply(comparison.report(), FORMATS["json"].media_type)
        picture = await service.call(
            Comparison.report, comparison, "overlay", cancelled=upload.watch()
        )
        return upload.reply(picture, FORMATS["overlay"].media_type)


@router.post(
    "/compare",
    response_model=Comparison,
    responses={200: {"content": _PICTURE}},
    openapi_extra=_UPLOAD,
)
async def compare(request: Request, options: Annotated[ChosenFormat, Query()]) -> Response:
    """The change in the CTR since a prior film. `Accept` or `?format=overlay` gives a picture."""
    chosen = options.format or screen.negotiate(request.headers.get("accept", ""))
    return await _compare(request, options, drawn=chosen == "overlay")


@router.post(
    "/compare/overlay",
    response_class=Response,
    responses={200: {"content": _PICTURE | {"application/octet-stream": BINARY}}},
    openapi_extra=_UPLOAD,
)
async def compare_overlay(
    request: Request,
    options: Annotated[PairOverrides, Query()],
) -> Response:
    """The same as `/compare?format=overlay`, for generated clients."""
    return await _compare(request, options, drawn=True)
