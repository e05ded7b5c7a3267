"""STOW-RS as both ends see it (DICOM PS3.18, 10.5): the reply's contents, and a client."""

import ssl
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from uuid import uuid4

import httpx

DICOM_JSON = "application/dicom+json"
_REFERENCED, _FAILED, _OTHER_FAILURES, _REASON = "00081199", "00081198", "0008119A", "00081197"
# Anything else, a wrong password or address included, can be put right without changing the film.
_REJECTIONS = (400, 409, 413, 415, 422)


class Failure(IntEnum):
    OUT_OF_RESOURCES = 0xA700  # the only one that a retry can cure
    PROCESSING = 0x0110
    CANNOT_UNDERSTAND = 0xC000
    WRONG_STUDY = 0xC409


class NotStored(Exception):
    def __init__(self, reason: str, permanent: bool) -> None:
        super().__init__(reason)
        self.permanent = permanent


def _is_permanent(reply: httpx.Response) -> bool | None:
    """None when everything was stored."""
    reasons = []
    with suppress(
        ValueError, LookupError, TypeError, AttributeError
    ):  # not every server sends JSON
        body = reply.json()
        failures = [
            item
            for tag in (_FAILED, _OTHER_FAILURES)
            for item in body.get(tag, {}).get("Value") or []
        ]
        reasons = [int(item[_REASON]["Value"][0]) for item in failures]
        if reply.is_success and not failures and body[_REFERENCED]["Value"]:
            return None
    if any(reason >> 8 == Failure.OUT_OF_RESOURCES >> 8 for reason in reasons):
        return False
    # A login page can answer 200 too, so a bare one only counts if it is no web page.
    if (
        reply.status_code == 200
        and not reasons
        and "html" not in reply.headers.get("content-type", "")
    ):
        return None
    return reply.status_code in _REJECTIONS or (reply.is_success and bool(reasons))


def trusting(ca_bundle: Path | None) -> ssl.SSLContext | bool:
    return ssl.create_default_context(cafile=ca_bundle) if ca_bundle else True


async def store(client: httpx.AsyncClient, instances: Sequence[bytes]) -> None:
    """Sends DICOM files to the DICOMweb service at the client's base URL."""
    boundary = uuid4().hex
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    body = b"".join(
        [
            *(piece for file in instances for piece in (opening, file, b"\r\n")),
            f"--{boundary}--\r\n".encode(),
        ]
    )
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Accept": DICOM_JSON,
    }
    try:
        reply = await client.post("studies", content=body, headers=headers)
    except httpx.RequestError as error:
        raise NotStored(type(error).__name__, permanent=False) from error
    if (permanent := _is_permanent(reply)) is not None:
        raise NotStored(f"HTTP {reply.status_code}", permanent)
