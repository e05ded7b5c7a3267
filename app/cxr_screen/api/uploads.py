"""Reads uploads as they stream in: into memory only, counting bytes, against a clock."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from fastapi import Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.types import Message

from cxr_screen.errors import ClientLeft, InvalidRequest, UnreadableImage, UploadTimeout
from cxr_screen.imaging.limits import MAX_BYTES, MIB, check_bytes
from cxr_screen.service.admission import Ticket
from cxr_screen.service.service import Service

_FORM_OVERHEAD = MIB // 16


@dataclass
class Part:
    name: bytes | None = None  # of a form's field
    data: bytearray = field(default_factory=bytearray)
    size: int = 0  # larger than `data` once past the limit


class _Splitter:
    def __init__(self, boundary: bytes) -> None:
        self.whole: deque[Part] = deque()
        self.current = Part()
        self.ended = False
        self._label, self._value = bytearray(), bytearray()
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._label.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _end_header(self) -> None:
        if self._label.lower() == b"content-disposition":
            self.current.name = parse_options_header(bytes(self._value))[1].get(b"name")
        self._label.clear()
        self._value.clear()

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        self.current.size += end - start
        if self.current.size <= MAX_BYTES:
            self.current.data += memoryview(data)[start:end]
        else:
            del self.current.data[MIB:]  # the header is still wanted, to name what was refused

    def _end_part(self) -> None:
        self.whole.append(self.current)
        self.current = Part()


class Upload:
    def __init__(self, request: Request, ticket: Ticket, timeout: float) -> None:
        self._request, self.ticket, self._timeout = request, ticket, timeout
        self._time_left = timeout
        self._pending: asyncio.Future[Message] | None = None
        media_type, options = parse_options_header(request.headers.get("content-type"))
        self.media_type = media_type.lower()
        self.boundary = (
            options.get(b"boundary") if self.media_type.startswith(b"multipart/") else None
        )

    def _next_message(self) -> asyncio.Future[Message]:
        self._pending = self._pending or asyncio.ensure_future(self._request.receive())
        return self._pending

    def watch(self) -> Callable[[], bool]:
        """A test, for any thread, of whether the client has left. It reads one message ahead."""
        ahead = self._next_message()
        return lambda: (
            ahead.cancelled() or (ahead.done() and ahead.result()["type"] == "http.disconnect")
        )

    def close(self) -> None:
        if self._pending:
            self._pending.cancel()

    async def _chunks(self, limited: bool) -> AsyncIterator[bytes]:
        received, more = 0, True
        while more:
            began = time.monotonic()
            try:
                message = await asyncio.wait_for(self._next_message(), self._time_left)
            except TimeoutError as error:
                raise UploadTimeout(f"The upload took more than {self._timeout:g} s.") from error
            self._pending = None
            self._time_left -= time.monotonic() - began
            if message["type"] == "http.disconnect":
                raise ClientLeft
            chunk, more = message.get("body", b""), message.get("more_body", False)
            received += len(chunk)
            if limited:
                self._claim(received)
            yield chunk

    def _claim(self, size: int) -> None:
        check_bytes(size - (_FORM_OVERHEAD if self.boundary else 0))
        self.ticket.hold(size)

    async def parts(self, one_film: bool = False) -> AsyncIterator[Part]:
        """Each part once it is whole. In a stream of films, each gets the full size and time."""
        try:
            splitter = _Splitter(self.boundary or b"")
            async for chunk in self._chunks(limited=one_film):
                splitter.parser.write(chunk)
                self.ticket.hold(
                    sum(len(part.data) for part in (splitter.current, *splitter.whole))
                )
                while splitter.whole:
                    yield splitter.whole.popleft()
                    if not one_film:
                        self._time_left = self._timeout
        except FormParserError as error:
            raise InvalidRequest("The multipart body is malformed.") from error
        if not splitter.ended:
            raise UnreadableImage("The multipart body is empty or cut off.")

    async def film(self) -> bytearray:
        """The multipart field `file`, or else the raw body."""
        self._claim(int(self._request.headers.get("content-length", 0)))
        if not self.boundary:
            body = bytearray()
            async for chunk in self._chunks(limited=True):
                body += chunk
            return body
        files = [part async for part in self.parts(one_film=True) if part.name in (b"file", None)]
        if len(files) != 1:
            raise InvalidRequest(
                f"The form must have one field named `file`, and has {len(files)}."
            )
        check_bytes(files[0].size)
        return files[0].data


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


@contextmanager
def admitted(request: Request) -> Iterator[Upload]:
    service = service_of(request)
    with (
        service.admission.admit() as ticket,
        closing(Upload(request, ticket, service.settings.upload_timeout)) as upload,
    ):
        yield upload
