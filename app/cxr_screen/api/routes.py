"""Routes that take a film. They are declared as FastAPI's are, and so appear in the spec."""

from collections.abc import Callable, Coroutine
from functools import lru_cache
from typing import Any, get_origin, get_type_hints

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.datastructures import QueryParams

from cxr_screen.api.access import bearer, require_key
from cxr_screen.errors import InvalidRequest, name_faults


@lru_cache(maxsize=64)
def _parse(model: type[BaseModel], query: bytes) -> BaseModel:
    given, fields = QueryParams(query), dict[str, object]()
    for name in given:
        values = given.getlist(name)
        field = model.model_fields.get(name)
        if field and get_origin(field.annotation) is list:
            fields[name] = values
        elif field and len(set(values)) > 1:
            raise InvalidRequest(f"`{name}` is given twice, with different values.")
        else:
            fields[name] = values[0]
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InvalidRequest(name_faults(error.errors())) from None


class _FilmRoute(APIRoute):
    """Checks the key and the query itself. FastAPI's general solver does the same at several
    times the cost, on the one thread that all requests share."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        model = get_type_hints(self.endpoint)["options"]

        async def handle(request: Request) -> Response:
            await require_key(request, await bearer(request))
            options = _parse(model, request.scope["query_string"])
            reply: Response = await self.endpoint(request, options)
            return reply

        return handle


def film_router(**arguments: Any) -> APIRouter:
    """Each endpoint takes exactly `request`, and `options`: a frozen model of the query."""
    return APIRouter(route_class=_FilmRoute, dependencies=[Depends(require_key)], **arguments)


def part_of[M: BaseModel](options: BaseModel, model: type[M]) -> M:
    """The fields that `model` has, which were checked along with the rest of the query."""
    return model.model_construct(**{name: getattr(options, name) for name in model.model_fields})
