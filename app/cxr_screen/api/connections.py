"""What ASGI has no way to do: end a stalled connection, and take a body without copying it."""

import asyncio
import socket
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from cxr_screen.api.replies import PIECE

_IDLE_SECONDS = 60


class Connection(HttpToolsProtocol):
    _idle: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = self.app_state | {"hang_up": transport.abort}
        # The kernel would otherwise take in megabytes of a reply that nobody reads.
        with suppress(AttributeError, OSError):  # not every system has the option
            transport.get_extra_info("socket").setsockopt(
                socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 4 * PIECE
            )
        self._await_request()

    def on_body(self, body: bytes) -> None:
        """A route's `request.state.sink` may take a piece at once, which saves two copies of it
        and a turn of the event loop. What it gives back comes by ASGI, in order."""
        sink = self.scope["state"].get("sink")
        if (rest := sink(body) if sink and not self.cycle.body else body) is not None:
            super().on_body(rest)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._idle:
            self._idle.cancel()

    def _await_request(self) -> None:
        """Bounds trickled headers, the rest of a refused body, and a reply's unread tail."""
        if self._idle:
            self._idle.cancel()
        self._idle = self.loop.call_later(_IDLE_SECONDS, self._end_if_idle)

    def _end_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.abort()
