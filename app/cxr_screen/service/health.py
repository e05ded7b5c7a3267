"""Whether films can still be screened."""

import asyncio
import time
from collections.abc import Callable

from cxr_screen.errors import Error, NotReady

_TRUSTED_SECONDS = 10  # after a success
_PROBE_WAITS = 0.8  # under the second that a probe is usually given
_FATAL_SECONDS = 120


class Health:
    """A failed film proves nothing, since a file can crash a decoder. So after a fault, or a
    quiet spell, a probe has the screener try itself out, and that decides."""

    def __init__(self, try_out: Callable[[], None]) -> None:
        self._try_out = try_out
        self._trial: asyncio.Task[None] | None = None
        self.succeeded()

    def succeeded(self) -> None:
        self._trusted_until = time.monotonic() + _TRUSTED_SECONDS
        self._failing_since: float | None = None

    def doubt(self) -> None:
        self._trusted_until = 0

    async def _try(self) -> None:
        try:
            await asyncio.to_thread(self._try_out)
        except Error:
            self._failing_since = self._failing_since or time.monotonic()
        else:
            self.succeeded()

    async def _check(self, patience: float) -> None:
        if time.monotonic() > self._trusted_until:
            if not self._trial or self._trial.done():
                self._trial = asyncio.create_task(self._try())
            await asyncio.wait([self._trial], timeout=_PROBE_WAITS)
        if self._failing_since and time.monotonic() - self._failing_since >= patience:
            raise NotReady("The workers or the GPU keep failing. The log has the place.")

    async def check_ready(self) -> None:
        await self._check(patience=0)

    async def check_live(self) -> None:
        """Fails later than readiness does, since a supervisor then restarts the process."""
        await self._check(_FATAL_SECONDS)
