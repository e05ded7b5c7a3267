"""Errors as RFC 9457 replies."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter
from starlette.exceptions import HTTPException

from cxr_screen.api.spec import ref
from cxr_screen.errors import Error, InvalidRequest, Problem, name_faults

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER = {"Retry-After": "2"}
_PROBLEM = TypeAdapter(Problem)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: RETRY_AFTER}


def documented(*refusals: type[Error]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI entries for the refusals that a route can give."""
    content = {MEDIA_TYPE: ref("Problem")}
    return {
        status: {
            "description": " or ".join(f"`{r.code}`" for r in refusals if r.status == status),
            "content": content,
        }
        for status in sorted({refusal.status for refusal in refusals})
    }


def reply(problem: Problem, headers: Any = None) -> Response:
    headers = headers or _HEADERS.get(problem.status)
    return Response(_PROBLEM.dump_json(problem), problem.status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Error)
    async def refused(request: Request, refusal: Error) -> Response:
        request.state.outcome = refusal.code
        refusal.__traceback__ = None  # its frames hold the upload until a garbage collection
        return reply(refusal.problem)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return await refused(request, InvalidRequest(name_faults(error.errors())))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        status = HTTPStatus(error.status_code)
        problem = Problem(
            title=status.phrase, status=status, code=status.name.lower(), detail=status.description
        )
        return reply(problem, error.headers)
