"""Sends a film's results to the PACS: with retries, against a deadline, and failing fast."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from cxr_screen.exchange.addresses import is_dicom_node
from cxr_screen.exchange.objects import Outgoing
from cxr_screen.exchange.settings import ExchangeSettings
from cxr_screen.exchange.statuses import Fate, NoAnswer, Verdict
from cxr_screen.exchange.stow import StowDestination

_TRIAL_WAIT = 2  # seconds that a film waits to see how another's trial of a dead destination ends
_DEAD = "the destination has stopped answering"


class Destination(Protocol):
    def store(self, objects: Sequence[Outgoing]) -> AsyncIterator[tuple[Outgoing, Verdict]]:
        """One attempt. Raises `NoAnswer` if some objects get no verdict."""

    async def examine(self) -> tuple[bool, str]:
        """Whether results would be taken, and why. It stores nothing."""

    async def aclose(self) -> None: ...


def destination_of(settings: ExchangeSettings) -> Destination:
    if settings.results_url and is_dicom_node(settings.results_url):
        from cxr_screen.exchange.cstore import CStoreDestination  # pynetdicom loads slowly

        return CStoreDestination(settings)
    return StowDestination(settings)


class NotDelivered(Exception):
    def __init__(self, reason: str, permanent: bool = False) -> None:
        super().__init__(reason)
        self.permanent = permanent


class _Consignment:
    """One film's objects, and what has become of each."""

    def __init__(self, objects: Sequence[Outgoing]) -> None:
        self._objects = objects
        self.verdicts: dict[Outgoing, Verdict] = {}

    def _with(self, fate: Fate) -> list[Outgoing]:
        return [sent for sent, verdict in self.verdicts.items() if verdict.fate is fate]

    def due(self) -> list[Outgoing]:
        lacking = {sent.finding for sent in self._with(Fate.UNSUPPORTED)}
        return self._with(Fate.RETRY) + [
            sent
            for sent in self._objects
            if sent not in self.verdicts and (not sent.spare or sent.finding in lacking)
        ]

    def describe(self, fate: Fate) -> str:
        lines = (f"{s.kind} {fate.value} ({self.verdicts[s].reason})" for s in self._with(fate))
        return "; ".join(dict.fromkeys(lines))

    def check_unfailed(self) -> None:
        for fate in (Fate.RETRY, Fate.REJECTED):
            if self._with(fate):
                raise NotDelivered(self.describe(fate), permanent=fate is Fate.REJECTED)

    def check_answered(self) -> None:
        """Kinds that the archive does not take are left out, if each finding's class got there."""
        stored = {sent.finding for sent in self._with(Fate.STORED)}
        if not stored or {sent.finding for sent in self._objects} - stored - {None}:
            raise NotDelivered(self.describe(Fate.UNSUPPORTED), permanent=True)


class Delivery:
    """Once a film has waited in vain for any answer, the destination counts as dead. Films are
    then turned away unscreened, but for one at a time, which gets a single attempt."""

    def __init__(self, settings: ExchangeSettings) -> None:
        self._settings, self._destination = settings, destination_of(settings)
        self._answered_at = self._next_trial = 0.0
        self._trial = asyncio.Lock()
        self.dead = False

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Entered before a film is screened, and left after `send`."""
        async with AsyncExitStack() as stack:
            if self.dead:
                try:
                    async with asyncio.timeout(_TRIAL_WAIT):
                        await stack.enter_async_context(self._trial)
                except TimeoutError:
                    raise NotDelivered(_DEAD) from None
                if not self.dead:
                    await stack.aclose()
                elif time.monotonic() < self._next_trial:
                    raise NotDelivered(_DEAD)
            yield

    async def _attempt(self, consignment: _Consignment) -> None:
        while due := consignment.due():
            async for sent, verdict in self._destination.store(due):
                self.dead, self._answered_at = False, time.monotonic()
                consignment.verdicts[sent] = verdict
            consignment.check_unfailed()
        consignment.check_answered()

    def _may_pass(self, error: BaseException) -> bool:
        if isinstance(error, NoAnswer):
            return not self.dead
        return isinstance(error, NotDelivered) and not error.permanent

    async def send(self, objects: Sequence[Outgoing]) -> str:
        """Says which kinds were left out, if any. Raises `NotDelivered`."""
        consignment, began = _Consignment(objects), time.monotonic()
        retrying = AsyncRetrying(
            retry=retry_if_exception(self._may_pass),
            stop=stop_after_attempt(self._settings.results_retries + 1),
            wait=wait_exponential(0.5),
            reraise=True,
        )
        try:
            async with asyncio.timeout(self._settings.results_deadline):
                await retrying(self._attempt, consignment)
        except (NoAnswer, TimeoutError) as error:
            if self._answered_at < began:
                # A trial that fails at once costs little, so only a slow one earns a pause.
                now = time.monotonic()
                self.dead, self._next_trial = True, now + (now - began) / 4
            cause = str(error) or "CXR_RESULTS_DEADLINE passed"
            raise NotDelivered(f"the destination failed: {cause}") from error
        return consignment.describe(Fate.UNSUPPORTED)

    async def aclose(self) -> None:
        await self._destination.aclose()
