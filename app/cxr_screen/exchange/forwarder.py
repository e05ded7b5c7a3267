"""Passes each film that an Orthanc gateway receives on to the service.

Orthanc keeps the film and a mark of how it ended, so this process holds nothing and may be
killed at any time. Orthanc's own forwarding cannot tell a permanent failure from a passing one.
"""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass

import httpx

from cxr_screen.exchange import stow
from cxr_screen.exchange.forwarder_status import ForwarderStatus
from cxr_screen.exchange.gateway import Arrival, Gateway
from cxr_screen.exchange.statuses import NoAnswer
from cxr_screen.logs import log

_POLL_SECONDS, _LONGEST_WAIT, _HOUSEKEEPING_SECONDS = 0.5, 60, 2
_AT_ONCE = 4
_FAILED_FOR_GOOD = 409  # how the service says so; it answers 503 if a retry could help


class _NotNow(Exception):
    pass


@dataclass
class _Waiting:
    arrival: Arrival
    failures: int = 0


class Forwarder:
    def __init__(self, gateway: Gateway, service: httpx.AsyncClient, delete: bool) -> None:
        self._gateway, self._service, self._delete = gateway, service, delete
        self._waiting: dict[int, _Waiting] = {}  # by change, so oldest first
        self._due: asyncio.Queue[_Waiting] = asyncio.Queue()
        self._newest = self._saved = 0
        self.status = ForwarderStatus()

    async def _send(self, instance: str) -> str:
        """Gives the outcome, having settled the film in the gateway."""
        version, file = await self._gateway.version(instance), await self._gateway.file(instance)
        if file is None:
            return "gone"
        reply = await stow.store(self._service, [file])
        delivered = reply.http_status == 200 and bool(reply.listed)
        if not delivered and reply.http_status != _FAILED_FOR_GOOD:
            raise _NotNow(f"HTTP {reply.http_status}")
        if await self._gateway.version(instance) != version:
            return "gone"  # the film that took its place has a change of its own
        if delivered and self._delete:
            await self._gateway.delete(instance)
        else:
            mark = "done" if delivered else f"failed: HTTP {reply.http_status}"
            await self._gateway.mark(instance, mark)
        if not delivered:
            codes = ", ".join(f"{code:04X}" for code in reply.failures.values() if code)
            log.error(f"a film failed for good ({codes}); it stays in the gateway, for --redo")
        return "done" if delivered else "failed"

    async def _attempt(self, instance: str, again: bool = False) -> str:
        try:
            if not again and await self._gateway.mark_of(instance):
                return "gone"
            outcome = await self._send(instance)
        except (_NotNow, NoAnswer, httpx.HTTPError) as error:
            cause = (
                f"Orthanc: {type(error).__name__}" if isinstance(error, httpx.HTTPError) else error
            )
            log.warning(f"a film was not forwarded ({cause})")
            outcome = "postponed"
        self.status.count(outcome)
        return outcome

    async def _work(self) -> None:
        while True:
            film = await self._due.get()
            if await self._attempt(film.arrival.instance) != "postponed":
                self._waiting.pop(film.arrival.change, None)
                continue
            wait, film.failures = min(2**film.failures, _LONGEST_WAIT), min(film.failures + 1, 8)
            asyncio.get_running_loop().call_later(wait, self._due.put_nowait, film)
            await asyncio.sleep(_POLL_SECONDS)  # a long backlog must not hammer a sick service

    async def _keep_house(self) -> None:
        settled = min(self._waiting, default=self._newest + 1) - 1
        if settled != self._saved:
            await self._gateway.save_checkpoint(settled)
            self._saved = settled
        self.status.stored.set(await self._gateway.count())

    async def _follow_changes(self) -> None:
        since = self._newest = self._saved = await self._gateway.checkpoint()
        log.info(f"forwarding the films after change {since}")
        next_housekeeping = 0.0
        while (page := await self._gateway.changes(since)).last >= since:  # else it was replaced
            for arrival in page.arrivals:
                self._newest = arrival.change
                if (known := self._waiting.get(arrival.change)) is None or known.arrival != arrival:
                    self._waiting[arrival.change] = _Waiting(arrival)
                    self._due.put_nowait(self._waiting[arrival.change])
            since = page.last
            oldest = next(iter(self._waiting.values()), None)
            self.status.report(len(self._waiting), oldest.arrival.time if oldest else None)
            if time.monotonic() > next_housekeeping:
                await self._keep_house()
                next_housekeeping = time.monotonic() + _HOUSEKEEPING_SECONDS
            await asyncio.sleep(_POLL_SECONDS if page.done else 0)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(_AT_ONCE):
                group.create_task(self._work())
            while True:
                try:
                    await self._follow_changes()
                except httpx.HTTPError as error:
                    self.status.report_silence()
                    log.warning(f"Orthanc did not answer ({type(error).__name__})")
                await asyncio.sleep(_HOUSEKEEPING_SECONDS)

    async def redo(self, everything: bool) -> Counter[str]:
        """Tries once more each film that failed, or every film. Counts the outcomes."""
        instances, outcomes = iter(await self._gateway.instances()), Counter[str]()

        async def work() -> None:
            for instance in instances:
                if everything or (await self._gateway.mark_of(instance) or "").startswith("failed"):
                    outcome = await self._attempt(instance, again=True)
                    outcomes[outcome] += 1

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
        return outcomes
