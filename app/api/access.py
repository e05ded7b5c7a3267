"""Who may send a film."""

from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from app.errors import Unauthorized
from app.settings import Settings

OPEN_ADDRESS = (
    "With no CXR_API_KEYS, the service takes films on loopback only. Set a key, or set "
    "CXR_PROXY_AUTHENTICATES=true if a proxy in front of it checks who is calling."
)
_bearer = HTTPBearer(auto_error=False, description="One of CXR_API_KEYS, where that is set")


def may_listen_on(host: str, settings: Settings) -> bool:
    if settings.api_keys or settings.proxy_authenticates or host == "localhost":
        return True
    try:
        address = ip_address(host)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _digest(key: str) -> bytes:
    return sha256(key.encode()).digest()  # equal lengths, so comparing leaks nothing


async def require_key(
    request: Request, sent: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> None:
    settings: Settings = request.app.state.settings
    # `serve` checks its address at start-up; this covers Ray Serve and any other ASGI server.
    if not may_listen_on((request.scope.get("server") or ["localhost"])[0], settings):
        raise Unauthorized(OPEN_ADDRESS)
    offered = _digest(sent.credentials if sent else "")
    matches = [
        compare_digest(offered, _digest(key.get_secret_value())) for key in settings.api_keys
    ]
    if matches and not any(matches):
        raise Unauthorized("Send a valid API key as `Authorization: Bearer KEY`.")
