"""The two ways that `cxr-screen screen` gets a result: in this process, or from a service."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx
from pydantic_core import from_json
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.commands.tables import Row
from cxr_screen.errors import InternalError, Overloaded, StartupError
from cxr_screen.findings.assessment import Assessment
from cxr_screen.library.jobs import Job
from cxr_screen.library.screener import Screener
from cxr_screen.library.sources import Loaded
from cxr_screen.reports.formats import Report
from cxr_screen.settings import Settings

# A file's bytes, and whether to draw an overlay, to the row's fields and that overlay.
Backend = Callable[[Loaded, bool], tuple[Row, bytes | None]]

_REMOTE_THREADS = 8


class _Unreachable(Overloaded):
    code = "unreachable"


def _finish(draw: bool, assessment: Assessment) -> tuple[Row, bytes | None]:
    row = from_json(Report(bare=len(assessment.results) == 1)(assessment))
    return row, Report("overlay")(assessment) if draw else None


@contextmanager
def in_process(arguments: Namespace, settings: Settings) -> Iterator[tuple[Backend, int]]:
    def screen(data: Loaded, draw: bool) -> tuple[Row, bytes | None]:
        job = Job(partial(_finish, draw), arguments.findings, Overrides(view=arguments.view), draw)
        return screener.run(data, job).value

    with Screener(settings=settings) as screener:
        yield screen, screener.threads


@contextmanager
def remote(arguments: Namespace, settings: Settings) -> Iterator[tuple[Backend, int]]:
    def post(data: Loaded, reply_format: str) -> httpx.Response:
        query = {"format": reply_format} | ({"view": arguments.view} if arguments.view else {})
        path = f"screen/{arguments.findings[0]}"
        if len(arguments.findings) > 1:
            path, query["findings"] = "screen", ",".join(arguments.findings)
        try:
            reply = client.post(path, content=bytes(data), params=query)
        except httpx.RequestError as error:
            raise _Unreachable(f"The service did not answer ({type(error).__name__}).") from error
        if reply.status_code in (502, 503, 504):
            raise Overloaded("The service stayed busy or unavailable.")
        if reply.status_code == 401:
            raise StartupError(
                "The service refused the key. Set CXR_API_KEYS to one that it takes."
            )
        if not reply.is_success and "problem+json" not in reply.headers.get("content-type", ""):
            raise InternalError(f"The service answered HTTP {reply.status_code}.")
        return reply

    def screen(data: Loaded, draw: bool) -> tuple[Row, bytes | None]:
        patiently = Retrying(
            retry=retry_if_exception_type(Overloaded),
            wait=wait_exponential(0.25, max=4),
            stop=stop_after_delay(60),
            reraise=True,
        )
        reply = patiently(post, data, "json")
        if reply.is_success and draw:
            drawn = patiently(post, data, "overlay")
            return (
                (reply.json(), drawn.content)
                if drawn.is_success
                else ({"error": drawn.json()}, None)
            )
        return reply.json() if reply.is_success else {"error": reply.json()}, None

    with httpx.Client(
        base_url=arguments.url,
        headers=settings.bearer_header,
        timeout=120,
        transport=httpx.HTTPTransport(),  # ignores HTTP_PROXY, which must not be handed films
    ) as client:
        try:
            client.get("health/ready").raise_for_status()
        except httpx.HTTPError as error:
            raise StartupError(f"No service is ready at --url: {error}") from error
        yield screen, _REMOTE_THREADS
