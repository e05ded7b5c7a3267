"""Keeps a reply on the books until the client has read it, and hangs up on one who does not."""

import asyncio
from contextlib import ExitStack

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxr_screen.service.pace import Pace
from cxr_screen.settings import Settings

PIECE = 1 << 16


class _NotRead(Exception):
    pass


class PacedReplies:
    """A route's `request.state.until_sent` is an exit stack that closes after the last byte."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        state, pace = scope.setdefault("state", {}), Pace(self._settings)

        async def send_in_pieces(message: Message) -> None:
            # The server takes any one message whole, and only then waits for the client.
            body = message.get("body", b"")
            try:
                last = max(len(body) - 1, 0) // PIECE * PIECE
                for start in range(0, last, PIECE):
                    piece = {"body": body[start : start + PIECE], "more_body": True}
                    await pace.wait(send({**message, **piece}))
                    pace.moved(PIECE, len(body))
                await pace.wait(send({**message, "body": body[last:]} if last else message))
            except TimeoutError:
                raise _NotRead from None

        with ExitStack() as state["until_sent"]:
            try:
                await self._app(scope, receive, send_in_pieces)
            except _NotRead:
                state["outcome"] = "reply_timeout"
                if hang_up := state.get("hang_up"):
                    hang_up()
                    await asyncio.sleep(0)  # lets the server see that the client is gone
