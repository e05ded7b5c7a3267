"""Who may send a film."""

from hashlib import sha256
from hmac import compare_digest
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from cxr_screen.errors import Unauthorized
from cxr_screen.settings import OPEN_ADDRESS, Settings

bearer = HTTPBearer(auto_error=False, description="One of CXR_API_KEYS, where that is set")


def _digest(key: str) -> bytes:
    return sha256(key.encode()).digest()  # equal lengths, so comparing leaks nothing


async def require_key(
    request: Request, sent: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]
) -> None:
    settings: Settings = request.app.state.settings
    # `serve` checks its address at start-up; this covers Ray Serve and any other ASGI server.
    if not settings.may_listen_on((request.scope.get("server") or ["localhost"])[0]):
        raise Unauthorized(OPEN_ADDRESS)
    offered = _digest(sent.credentials if sent else "")
    matches = [
        compare_digest(offered, _digest(key.get_secret_value())) for key in settings.api_keys
    ]
    if matches and not any(matches):
        raise Unauthorized("Send a valid API key as `Authorization: Bearer KEY`.")
