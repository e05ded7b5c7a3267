"""The least speed at which a client must send a film, or read a reply."""

import asyncio
import time
from collections.abc import Awaitable

from cxr_screen.settings import Settings


class Pace:
    """Only time spent waiting for the client counts. Moving bytes earns time back, but never
    more than one stall's worth, so a quick start does not pay for a trickle."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.restart()

    def restart(self) -> None:
        self._credit, self._left = self._settings.stall_timeout, self._settings.upload_timeout

    async def wait[T](self, step: Awaitable[T]) -> T:
        """Raises `TimeoutError` if the client has fallen behind."""
        began = time.monotonic()
        async with asyncio.timeout(min(self._credit, self._left)):
            value = await step
        waited = time.monotonic() - began
        self._credit, self._left = self._credit - waited, self._left - waited
        return value

    def moved(self, count: int, held: int) -> None:
        """The more memory a transfer holds, the faster it must go."""
        rate = max(self._settings.least_rate_kib * 1024, held / self._settings.upload_timeout)
        self._credit = min(self._credit + count / rate, self._settings.stall_timeout)
