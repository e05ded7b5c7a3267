"""Gives each request an id, and logs and counts those that carry a film."""

import time
from collections.abc import Iterable, Mapping
from uuid import uuid4

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxr_screen.api import problems
from cxr_screen.errors import Error, InternalError
from cxr_screen.logs import log
from cxr_screen.service.metrics import Metrics


def _codes(error: type[Error]) -> set[str]:
    return {error.code}.union(*map(_codes, error.__subclasses__()))


class Observing:
    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Mapping[str, Iterable[str]]) -> None:
        """`routes` gives each route that takes a film, with any outcomes of its own."""
        self._app = app
        self._requests = metrics.counter(
            "cxr_requests",
            "Requests that carried a film, by outcome",
            {"route": routes, "outcome": sorted({"ok", "reply_timeout", *_codes(Error)})},
        )
        for route, outcomes in routes.items():
            for outcome in outcomes:
                self._requests.labels(route, outcome)
        self._seconds = metrics.histogram(
            "cxr_request_seconds", "Time to answer a request", {"route": routes}
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        # A caller's own id could be an accession number, so it is never adopted.
        request_id, began, status = uuid4().hex, time.perf_counter(), 0
        state = scope.setdefault("state", {})
        state.update(request_id=request_id, outcome="ok")

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                ours = [
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                message["headers"] = [
                    *message.get("headers", []),
                    *ours,
                    (b"cache-control", b"no-store"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            log.exception("request failed", extra={"fields": {"request_id": request_id}})
            state["outcome"] = InternalError.code
            if not status:
                fault = InternalError(
                    f"The service failed. Its log has the place, under request {request_id}."
                )
                await problems.reply(fault.problem)(scope, receive, send_with_id)

        # The route's template, since the path itself may hold a study's UID.
        route = getattr(scope.get("route"), "path", None)
        if route and scope["method"] == "POST" and status != 405:
            seconds = time.perf_counter() - began
            self._requests.labels(route, state["outcome"]).inc()
            self._seconds.labels(route).observe(seconds)
            fields = {
                "request_id": request_id,
                "route": route,
                "status": status,
                "outcome": state["outcome"],
            }
            log.info("request", extra={"fields": fields | {"ms": round(seconds * 1000, 1)}})
