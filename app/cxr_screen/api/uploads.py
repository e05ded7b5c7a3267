"""Reads uploads as they stream in: into memory only, counting bytes, against a clock."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sized
from contextlib import closing, contextmanager

from fastapi import Request, Response
from python_multipart.multipart import parse_options_header
from starlette.types import Message

from cxr_screen.api.multipart import Part, Splitter
from cxr_screen.errors import ClientLeft, InvalidRequest, UploadTimeout
from cxr_screen.imaging.limits import MIB, check_bytes
from cxr_screen.runtime.shared import Buffer
from cxr_screen.service.admission import Ticket
from cxr_screen.service.pace import Pace
from cxr_screen.service.service import Service

Sink = Callable[[bytes], bytes | None]  # gives what must still come by ASGI

_FORM_OVERHEAD = MIB // 16
_SINK_SECONDS = 0.05  # then a piece must come by ASGI, where the pace is checked


class Upload:
    def __init__(self, request: Request, ticket: Ticket, pace: Pace) -> None:
        self._request, self.ticket, self._pace = request, ticket, pace
        self._pending: asyncio.Future[Message] | None = None
        self._more = True
        media_type, options = parse_options_header(request.headers.get("content-type"))
        self.media_type = media_type.lower()
        self.boundary = (
            options.get(b"boundary") if self.media_type.startswith(b"multipart/") else None
        )

    def watch(self) -> Callable[[], bool]:
        """A test, for any thread, of whether the client has left. It reads one message ahead."""
        ahead = self._pending = self._pending or asyncio.ensure_future(self._request.receive())
        return lambda: (
            ahead.cancelled() or (ahead.done() and ahead.result()["type"] == "http.disconnect")
        )

    def close(self) -> None:
        if self._pending:
            self._pending.cancel()

    async def _receive(self, sink: Sink) -> bytes:
        # The sink must not overtake a message that was read ahead, nor get bytes not yet inflated.
        direct = not self._pending and "content-encoding" not in self._request.headers
        self._request.state.sink = sink if direct else None
        try:
            message = await self._pace.wait(self._pending or self._request.receive())
        except TimeoutError as error:
            raise UploadTimeout("The upload stalled, or was too slow.") from error
        finally:
            self._request.state.sink = None
        if message["type"] == "http.disconnect":
            raise ClientLeft
        self._pending, self._more = None, message.get("more_body", False)
        chunk: bytes = message.get("body", b"")
        return chunk

    async def _pour(self, take: Callable[[bytes], None], enough: Sized = ()) -> None:
        """Gives `take` the body, until it ends or `enough` holds something."""
        faults = list[Exception]()

        def add(chunk: bytes) -> None:
            take(chunk)
            self._pace.moved(len(chunk), self.ticket.held)

        def sink(chunk: bytes) -> bytes | None:
            if faults or enough or time.monotonic() - woken > _SINK_SECONDS:
                return chunk
            try:
                add(chunk)
            except Exception as error:
                faults.append(error)
            return b"" if faults or enough else None

        while self._more and not enough:
            woken = time.monotonic()
            chunk = await self._receive(sink)
            if faults:
                raise faults.pop()
            add(chunk)

    async def _read(self, take: Callable[[bytes], None], films: int) -> None:
        """A declared size is only checked, since holding it would let an idle client take all."""
        received = 0

        def check(size: int) -> None:
            check_bytes(-(-(size - _FORM_OVERHEAD * bool(self.boundary)) // films))

        def add(chunk: bytes) -> None:
            nonlocal received
            check(received := received + len(chunk))
            self.ticket.hold(received)
            take(chunk)

        check(declared := int(self._request.headers.get("content-length", 0)))
        self.ticket.expect(declared)
        await self._pour(add)

    async def parts(self) -> AsyncIterator[Part]:
        """A stream of films, each once it is whole. Each gets the full size and time."""

        def add(chunk: bytes) -> None:
            splitter.write(chunk)
            self.ticket.hold(splitter.held)

        with Splitter(self.boundary or b"") as splitter:
            while self._more:
                await self._pour(add, splitter.whole)
                while splitter.whole:
                    yield splitter.whole.popleft()
                    self._pace.restart()
        splitter.check_ended()

    async def files(self, *names: str) -> list[Buffer]:
        """The fields of a multipart form. Where one is wanted, it may come with no name."""
        if not self.boundary:
            raise InvalidRequest(f"Send a multipart form with the fields {', '.join(names)}.")
        with Splitter(self.boundary) as splitter:
            await self._read(splitter.write, len(names))
        splitter.check_ended()
        files = []
        for name in names:
            known = [name.encode(), *[None] * (len(names) == 1)]
            found = [part for part in splitter.whole if part.name in known]
            if len(found) != 1:
                raise InvalidRequest(
                    f"The form must have one field named `{name}`, and has {len(found)}."
                )
            check_bytes(found[0].size)
            files.append(found[0].data)
        return files

    async def film(self) -> Buffer:
        """The multipart field `file`, or else the raw body."""
        if self.boundary:
            return (await self.files("file"))[0]
        body = Buffer()
        await self._read(body.extend, 1)
        return body

    def reply(self, body: bytes, media_type: str) -> Response:
        """The reply takes the upload's place in memory until the client has read it."""
        admission = service_of(self._request).admission
        self._request.state.until_sent.enter_context(admission.replying(self.ticket, len(body)))
        return Response(body, media_type=media_type)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


@contextmanager
def admitted(request: Request) -> Iterator[Upload]:
    service = service_of(request)
    ticket = request.state.until_sent.enter_context(service.admission.admit())
    with closing(Upload(request, ticket, Pace(service.settings))) as upload:
        yield upload
