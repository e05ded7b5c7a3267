"""A `Screener` for an event loop: bounded, measured, and aware of its own health."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial

from cxr_screen.errors import InternalError, TimedOut
from cxr_screen.imaging.limits import MIB
from cxr_screen.library.jobs import Job
from cxr_screen.library.screener import Screener
from cxr_screen.library.sources import Loaded
from cxr_screen.runtime.pool import Cancelled, never
from cxr_screen.service.admission import Admission
from cxr_screen.service.baseline import publish_baseline
from cxr_screen.service.health import Health
from cxr_screen.service.metrics import Metrics
from cxr_screen.settings import Settings


class Service:
    def __init__(self, settings: Settings, screener: Screener, metrics: Metrics) -> None:
        self.settings, self.screener, self.metrics = settings, screener, metrics
        self.admission = Admission(settings.max_requests, settings.max_buffered_mib * MIB)
        self._threads = ThreadPoolExecutor(screener.threads, "screen")
        self.health = Health(screener.check)
        metrics.describe(screener.model_version, screener.device)
        publish_baseline(screener.site, metrics)
        metrics.in_flight.set_function(lambda: self.admission.requests)
        metrics.buffered_bytes.set_function(lambda: self.admission.bytes)

    def timed(self, stage: str) -> AbstractContextManager[object]:
        return self.metrics.stage_seconds.labels(stage).time()

    async def screen[T](self, film: Loaded, job: Job[T], cancelled: Cancelled = never) -> T:
        """Takes a screening slot while it runs, and counts the results and the stages' times."""
        done = await self._work(partial(self.screener.run, film, job), cancelled)
        self.health.succeeded()
        for stage, seconds in done.seconds.items():
            self.metrics.stage_seconds.labels(stage).observe(seconds)
        self.metrics.count(done.tallies)
        return done.value

    async def call[T](
        self, function: Callable[..., T], *arguments: object, cancelled: Cancelled = never
    ) -> T:
        """Runs a module's function in a worker process, under a screening slot."""
        return await self._work(partial(self.screener.call, function, *arguments), cancelled)

    async def _work[T](self, work: Callable[..., T], cancelled: Cancelled) -> T:
        queued, waiting = time.perf_counter(), [True]

        def leave_queue() -> None:
            if waiting:
                waiting.clear()
                self.metrics.queue_depth.dec()
                self.metrics.stage_seconds.labels("queue").observe(time.perf_counter() - queued)

        def on_turn() -> bool:
            leave_queue()
            return cancelled()

        def run() -> T:
            try:
                return work(cancelled=on_turn)
            finally:
                leave_queue()

        with self.admission.slot():
            self.metrics.queue_depth.inc()
            try:
                return await asyncio.shield(asyncio.wrap_future(self._threads.submit(run)))
            except InternalError, TimedOut:
                self.health.doubt()
                raise

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
