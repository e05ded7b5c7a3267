"""What the routes share: admission, and the threads that keep work off the event loop."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from typing import TypeVar

from fastapi import Request

from cxr_screen.api.admission import Admission
from cxr_screen.api.delivery import Delivery
from cxr_screen.api.metrics import Metrics
from cxr_screen.api.uploads import Upload
from cxr_screen.errors import ClientLeft
from cxr_screen.imaging.limits import MIB
from cxr_screen.screening.screener import Screener, Stage
from cxr_screen.settings import Settings

T = TypeVar("T")


class Service:
    def __init__(self, settings: Settings, screener: Screener, metrics: Metrics) -> None:
        self.settings, self.screener, self.metrics = settings, screener, metrics
        self.delivery = Delivery(settings) if settings.results_url else None
        self._admission = Admission(settings.max_requests, settings.max_buffered_mib * MIB)
        self._threads = ThreadPoolExecutor(screener.threads, "screen")
        metrics.describe(screener.store.manifest.version, screener.engine.device)
        metrics.in_flight.set_function(lambda: self._admission.requests)
        metrics.buffered_bytes.set_function(lambda: self._admission.bytes)

    @staticmethod
    def of(request: Request) -> "Service":
        service: Service = request.app.state.service
        return service

    @contextmanager
    def admit(self, request: Request) -> Iterator[Upload]:
        with (
            self._admission.admit() as reserve,
            closing(Upload(request, reserve, self.settings.upload_timeout)) as upload,
        ):
            yield upload

    def timed(self, stage: str) -> AbstractContextManager[object]:
        return self.metrics.stage_seconds.labels(stage).time()

    async def work(self, job: Callable[[Stage], T], client_left: Callable[[], bool]) -> T:
        """Runs a job on a worker thread. It stops at its next stage once the client has left."""
        queued = time.perf_counter()

        def stage(name: str) -> AbstractContextManager[object]:
            if client_left():
                raise ClientLeft
            return self.timed(name)

        def start() -> T:
            self.metrics.queue_depth.dec()
            self.metrics.stage_seconds.labels("queue").observe(time.perf_counter() - queued)
            return job(stage)

        self.metrics.queue_depth.inc()
        return await asyncio.shield(asyncio.wrap_future(self._threads.submit(start)))

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        if self.delivery:
            await self.delivery.close()
