"""Inflates a gzip request body as it streams in."""

import asyncio
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from starlette.types import Message, Receive

from cxr_screen.errors import InvalidRequest, Refusal, TooLarge, UnsupportedFormat
from cxr_screen.imaging.limits import MAX_BYTES, MIB

_GZIP = 16 + zlib.MAX_WBITS
_PIECE = MIB // 4
_MOST_RATIO = 20  # films shrink about threefold
_ALLOWANCE = MAX_BYTES + MIB  # so that one film of any content passes


class _Inflater:
    """Stands in for ASGI's `receive`. A fault ends the body early, and is kept to be raised, since
    `receive` is also read ahead, where an error would be blamed on the film in hand."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._stream = receive, zlib.decompressobj(_GZIP)
        self._input, self._more_input, self._ended = b"", True, False
        self._received = self._inflated = 0
        self.fault: Refusal | None = None

    def _inflate(self) -> bytes:
        if self._stream.eof and self._input:  # a gzip file may have several members
            self._stream = zlib.decompressobj(_GZIP)
        try:
            piece = self._stream.decompress(self._input, _PIECE)
        except zlib.error as error:
            raise InvalidRequest("The gzip body is damaged, or is not gzip.") from error
        self._input = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        self._inflated += len(piece)
        if self._inflated > _ALLOWANCE + _MOST_RATIO * self._received:
            raise TooLarge(
                f"The gzip body inflates past the limit of {_ALLOWANCE // MIB} MiB plus "
                f"{_MOST_RATIO} times its size."
            )
        self._ended = not (piece or self._input or self._more_input)
        if self._ended and not self._stream.eof:
            raise InvalidRequest("The gzip body is cut off.")
        return piece

    async def __call__(self) -> Message:
        if self._ended:
            return await self._receive()
        if self._more_input and not self._input:
            if (message := await self._receive())["type"] != "http.request":
                return message
            self._input, self._more_input = (
                message.get("body", b""),
                message.get("more_body", False),
            )
            self._received += len(self._input)
        else:
            await asyncio.sleep(0)  # one chunk can inflate for long, and others need the loop
        try:
            piece = self._inflate()
        except Refusal as refusal:
            piece, self.fault, self._ended = b"", refusal, True
        return {"type": "http.request", "body": piece, "more_body": not self._ended}


@contextmanager
def inflated(request: Request) -> Iterator[Request]:
    """The same request, with its Content-Encoding undone."""
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        yield request
        return
    if encoding not in ("gzip", "x-gzip"):
        raise UnsupportedFormat("The only Content-Encoding that is read is gzip.")
    inflater = _Inflater(request.receive)
    try:
        yield Request(request.scope, inflater)
    finally:
        if inflater.fault:
            raise inflater.fault
