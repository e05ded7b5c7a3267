"""A batch's results from a running service. If that stops, so does the batch."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import count
from zipfile import ZipFile

import anyio
import httpx
from anyio.from_thread import start_blocking_portal

from cxr_screen import __version__
from cxr_screen.anatomy.overrides import Overrides
from cxr_screen.commands.backends import Backend, Screened
from cxr_screen.commands.tables import Row
from cxr_screen.errors import Error, InternalError, Overloaded, StartupError
from cxr_screen.exchange.pieces import in_pieces
from cxr_screen.library.site import Site
from cxr_screen.runtime.shared import Buffer
from cxr_screen.settings import Settings

_REMOTE_THREADS = 8
_SILENT_SECONDS, _BUSY_SECONDS, _REPLY_SECONDS = 10, 60, 120
_LOST_REPLIES = 3


class Stopped(Error):
    """No file can be screened any more, so the run ends."""


class _Service:
    """Asynchronous, since only then can a request that waits be given up."""

    def __init__(self, client: httpx.AsyncClient, names: tuple[str, ...], query: Row) -> None:
        self._client, self._names = client, names
        self._query = query | {"findings": ",".join(names)}

    async def check(self, settings: Settings) -> None:
        try:
            (await self._client.get("health/ready", timeout=_SILENT_SECONDS)).raise_for_status()
            models = (await self._client.get("models", timeout=_SILENT_SECONDS)).json()
        except (httpx.HTTPError, ValueError) as error:
            cause = str(error) or type(error).__name__
            raise StartupError(f"No service is ready at --url: {cause}") from error
        if not {finding["name"] for finding in models.get("findings", [])} >= set(self._names):
            raise StartupError(f"The service at --url is older than this command, {__version__}.")
        if Site.load(settings.site, models["model_version"]).name not in (None, models.get("site")):
            raise StartupError("The service at --url does not use the file that CXR_SITE names.")

    async def _await_ready(self) -> None:
        with anyio.move_on_after(_SILENT_SECONDS):
            while True:
                try:
                    (await self._client.get("health/ready")).raise_for_status()
                    return
                except httpx.HTTPError:
                    await anyio.sleep(0.5)
        raise Stopped(f"The service has not been ready for {_SILENT_SECONDS} seconds.")

    async def _post(self, data: Buffer, query: Row) -> httpx.Response | None:
        """None if the reply was lost. A slow one is awaited only while the service shows life."""
        reply = None

        async def send() -> None:
            nonlocal reply
            with anyio.move_on_after(_REPLY_SECONDS), suppress(httpx.RequestError):
                body, size = in_pieces([data.view()]), {"Content-Length": str(len(data))}
                reply = await self._client.post("screen", content=body, params=query, headers=size)

        sending = asyncio.create_task(send())
        try:
            while not (await asyncio.wait([sending], timeout=2))[0]:
                await self._await_ready()
            sending.result()
        finally:
            sending.cancel()
        return reply

    async def screen(self, data: Buffer, draw: bool) -> Screened:
        query, lost = self._query | {"format": "zip" if draw else "json"}, 0
        patience = anyio.current_time() + _BUSY_SECONDS
        attempts = count()
        while True:
            reply = await self._post(data, query)
            if reply is None or (reply.status_code in (502, 503, 504) and not _problem(reply)):
                await self._await_ready()
                if (lost := lost + 1) == _LOST_REPLIES:
                    raise InternalError("The service is ready, but gave no reply for this file.")
            elif _problem(reply).get("code") != Overloaded.code:
                return self._read(reply, draw)
            elif anyio.current_time() > patience:
                raise Stopped(f"The service has been full for {_BUSY_SECONDS} seconds.")
            await anyio.sleep(min(0.25 * 2 ** next(attempts), 4))

    def _read(self, reply: httpx.Response, draw: bool) -> Screened:
        if reply.status_code == 401:
            raise Stopped("The service refused the key. Set CXR_API_KEYS to one that it takes.")
        if problem := _problem(reply):
            return {"error": problem}, None
        if not reply.is_success:
            raise InternalError(f"The service answered HTTP {reply.status_code}.")
        body, overlay = reply.content, None
        if draw:
            with ZipFile(BytesIO(body)) as archive:
                body, overlay = archive.read("result.json"), archive.read("overlay.png")
        fields = json.loads(body)
        return fields if len(self._names) > 1 else fields["findings"][self._names[0]], overlay


def _problem(reply: httpx.Response) -> Row:
    return reply.json() if "problem+json" in reply.headers.get("content-type", "") else {}


@contextmanager
def remote(
    url: str, settings: Settings, names: tuple[str, ...], overrides: Overrides
) -> Iterator[Backend]:
    try:
        client = httpx.AsyncClient(
            base_url=url,
            headers=settings.bearer_header,
            timeout=None,
            transport=httpx.AsyncHTTPTransport(),  # ignores HTTP_PROXY, which must not see films
        )
    except httpx.InvalidURL as error:
        raise StartupError(f"--url: {error}") from error
    service = _Service(client, names, overrides.model_dump(exclude_none=True))

    def abandon() -> None:
        portal.call(portal.stop, True)

    with start_blocking_portal() as portal:
        portal.call(service.check, settings)
        yield Backend(partial(portal.call, service.screen), _REMOTE_THREADS, abandon)
