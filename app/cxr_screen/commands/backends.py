"""The two ways that `cxr-screen screen` gets a result: in this process, or from a service."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from cxr_screen.commands.tables import Row
from cxr_screen.errors import Overloaded, Refusal, StartupError
from cxr_screen.reports.render import Report
from cxr_screen.screening.screener import Screener
from cxr_screen.settings import Settings

# A file's bytes, and whether to draw an overlay, to the row's fields and that overlay.
Backend = Callable[[bytes, bool], tuple[Row, bytes | None]]

_REMOTE_THREADS = 8


class _Unreachable(Overloaded):
    code = "unreachable"


@contextmanager
def in_process(arguments: Namespace, settings: Settings) -> Iterator[tuple[Backend, int]]:
    def screen(data: bytes, draw: bool) -> tuple[Row, bytes | None]:
        screening = screener.screen(data, arguments.task, arguments.view, with_preview=draw)
        return screening.result.model_dump(), Report("overlay").render(screening) if draw else None

    with Screener(settings) as screener:
        yield screen, screener.threads


@contextmanager
def remote(arguments: Namespace, settings: Settings) -> Iterator[tuple[Backend, int]]:
    def post(data: bytes, reply_format: str) -> httpx.Response:
        query = {"format": reply_format} | ({"view": arguments.view} if arguments.view else {})
        try:
            reply = client.post(f"screen/{arguments.task}", content=data, params=query)
        except httpx.RequestError as error:
            raise _Unreachable(f"The service did not answer ({type(error).__name__}).") from error
        if reply.status_code in (502, 503, 504):
            raise Overloaded("The service stayed busy or unavailable.")
        if reply.status_code == 401:
            raise StartupError(
                "The service refused the key. Set CXR_API_KEYS to one that it takes."
            )
        if not reply.is_success and "problem+json" not in reply.headers.get("content-type", ""):
            raise Refusal(f"The service answered HTTP {reply.status_code}.")
        return reply

    def screen(data: bytes, draw: bool) -> tuple[Row, bytes | None]:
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
