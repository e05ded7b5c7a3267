"""A STOW-RS client (DICOM PS3.18, 10.5), and the destination that uses it."""

from collections.abc import AsyncIterator, Sequence
from uuid import uuid4

import httpx

from cxr_screen.exchange.objects import Outgoing
from cxr_screen.exchange.pieces import in_pieces
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import NoAnswer, Verdict
from cxr_screen.exchange.stow_reply import Reply
from cxr_screen.imaging.limits import MIB

DICOM_JSON = "application/dicom+json"
LONGEST_REPLY = MIB


async def _read(response: httpx.Response) -> Reply:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > LONGEST_REPLY:
            raise NoAnswer(f"its reply is longer than {LONGEST_REPLY // MIB} MiB")
    return Reply.read(response.status_code, response.headers.get("content-type", ""), bytes(body))


async def store(client: httpx.AsyncClient, files: Sequence[bytes]) -> Reply:
    """Sends DICOM files to the DICOMweb service at the client's base URL."""
    boundary = uuid4().hex
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    parts = [part for file in files for part in (opening, file, b"\r\n")]
    parts.append(f"--{boundary}--\r\n".encode())
    headers = {
        "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
        "Content-Length": str(sum(map(len, parts))),
        "Accept": DICOM_JSON,
        "Accept-Encoding": "identity",  # a compressed reply would get round the cap
    }
    try:
        async with client.stream(
            "POST", "studies", content=in_pieces(parts), headers=headers
        ) as response:
            return await _read(response)
    except (httpx.RequestError, OSError) as error:  # httpx lets some TLS errors through
        raise NoAnswer.because(error) from error


class StowDestination:
    def __init__(self, settings: ExchangeSettings) -> None:
        user, token = settings.results_username, settings.results_token
        self._client = httpx.AsyncClient(
            base_url=str(settings.results_url),
            auth=(user, settings.results_password.get_secret_value()) if user else None,
            headers={"Authorization": f"Bearer {token.get_secret_value()}"} if token else None,
            verify=settings.tls_to_destination(httpx.create_ssl_context(trust_env=False)),
            timeout=settings.results_timeout,
            trust_env=False,  # a host's web proxy must not be handed patients' results
        )

    async def store(self, objects: Sequence[Outgoing]) -> AsyncIterator[tuple[Outgoing, Verdict]]:
        reply = await store(self._client, [sent.file for sent in objects])
        for sent in objects:
            yield sent, reply.verdict(sent.sop_instance)

    async def examine(self) -> tuple[bool, str]:
        """STOW-RS has no echo, so this sends a request that holds no instance."""
        status = (await store(self._client, [])).http_status
        if status in (401, 403):
            return False, (
                f"it refuses the credentials (HTTP {status}); see CXR_RESULTS_TOKEN, or "
                "CXR_RESULTS_USERNAME and CXR_RESULTS_PASSWORD"
            )
        if status in (404, 405, 501) or 300 <= status < 400:
            return False, (
                f"it has no STOW-RS here (HTTP {status}); CXR_RESULTS_URL is the DICOMweb base, "
                "without /studies"
            )
        if status >= 500:
            return False, f"it answers an empty STOW-RS request with HTTP {status}"
        return True, f"it answers STOW-RS (HTTP {status} to an empty request)"

    async def aclose(self) -> None:
        await self._client.aclose()
