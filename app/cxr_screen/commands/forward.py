"""cxr-screen forward: passes each film that an Orthanc gateway receives on to the service.

Orthanc keeps the film and a mark of how it ended, so this process holds nothing and may be
killed at any time. Orthanc's own forwarding cannot tell a permanent failure from a passing one.
"""

import asyncio
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass

import httpx

from cxr_screen.exchange import stow
from cxr_screen.logs import log
from cxr_screen.settings import Settings

_MARK = "metadata/4096"  # in the range that Orthanc leaves to its users
_POLL_SECONDS, _LONGEST_WAIT = 0.5, 60
_AT_ONCE = 4


@dataclass
class _Attempts:
    failed: int = 0
    due: float = 0


class _Forwarder:
    def __init__(self, orthanc: httpx.AsyncClient, service: httpx.AsyncClient) -> None:
        self._orthanc, self._service = orthanc, service
        self._last_change = 0
        self._pending: dict[str, _Attempts] = {}
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def _find_new(self) -> bool:
        """Whether Orthanc has no more changes to tell."""
        reply = await self._orthanc.get(
            "changes", params={"since": self._last_change, "limit": 100}
        )
        page = reply.raise_for_status().json()
        for change in page["Changes"]:
            if change["ChangeType"] == "NewInstance":
                self._pending.setdefault(change["ID"], _Attempts())
        self._last_change = page["Last"]
        return bool(page["Done"])

    async def _forward(self, instance: str) -> None:
        path = f"instances/{instance}"
        if (await self._orthanc.get(f"{path}/{_MARK}")).is_success:
            return
        file = await self._orthanc.get(f"{path}/file")
        if file.status_code == 404:  # deleted meanwhile
            return
        mark = "done"
        try:
            await stow.store(self._service, [file.raise_for_status().content])
        except stow.NotStored as error:
            if not error.permanent:
                raise
            mark = f"failed: {error}"
            log.error(f"a film failed for good ({error}); its metadata in Orthanc says so")
        (await self._orthanc.put(f"{path}/{_MARK}", content=mark)).raise_for_status()

    async def _attempt(self, instance: str, attempts: _Attempts) -> None:
        try:
            async with self._slots:
                await self._forward(instance)
        except (stow.NotStored, httpx.HTTPError) as error:
            wait = min(2**attempts.failed, _LONGEST_WAIT)
            attempts.failed, attempts.due = attempts.failed + 1, time.monotonic() + wait
            cause = error if isinstance(error, stow.NotStored) else type(error).__name__
            log.warning(f"a film was not forwarded ({cause}); trying again in {wait} s")
        else:
            del self._pending[instance]

    async def run(self) -> None:
        while True:
            try:
                wait = _POLL_SECONDS if await self._find_new() else 0
            except httpx.HTTPError as error:
                log.warning(f"Orthanc did not answer ({type(error).__name__})")
                wait = 2
            due = [item for item in self._pending.items() if item[1].due <= time.monotonic()]
            await asyncio.gather(*(self._attempt(*item) for item in due))
            await asyncio.sleep(wait)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--orthanc", default="http://127.0.0.1:8042", metavar="URL", help="Orthanc's REST API"
    )
    parser.add_argument(
        "--url",
        default="http://127.0.0.1:8000",
        help="the service; the first of CXR_API_KEYS is sent",
    )


def run(arguments: Namespace, settings: Settings) -> int:
    orthanc = httpx.AsyncClient(base_url=arguments.orthanc, timeout=60, trust_env=False)
    service = httpx.AsyncClient(
        base_url=arguments.url.rstrip("/") + "/dicomweb",
        headers=settings.bearer_header,
        timeout=180,
        trust_env=False,
    )
    log.info("forwarding")
    asyncio.run(_Forwarder(orthanc, service).run())
    return 0
