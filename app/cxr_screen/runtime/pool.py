"""Supervised worker processes. One that crashes or hangs costs one request.

The pools built on `multiprocessing` either fork a threaded process or run the caller's script
again, and copy each film several times on its way to a worker.
"""

import math
import threading
import time
from collections.abc import Callable

from cxr_screen.errors import ClientLeft, Error, InvalidRequest
from cxr_screen.runtime.supervision import CLOSED, Helper, Worker

Cancelled = Callable[[], bool]

_START_SECONDS = 120


def never() -> bool:
    return False


class WorkerPool:
    """Starts one worker at once, and others in the background whenever a caller has to wait."""

    def __init__(
        self, setup: Callable[[], object], size: int, timeout: float, memory_mib: int
    ) -> None:
        """Each worker calls `setup` once. Functions reach it by name, so none may be a lambda."""
        self._setup, self._size, self._timeout, self._memory_mib = setup, size, timeout, memory_mib
        self._changed = threading.Condition()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._starting = self._waiting = 0
        self._failure: Error | None = None  # of the latest start
        self._closed = threading.Event()
        with self._changed:
            self._grow()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        """No call that starts while this sleeps can be due before it wakes."""
        longest, due = min(self._timeout, _START_SECONDS), 0.0
        while not self._closed.wait(min(due - time.monotonic(), longest)):
            with self._changed:
                for worker in self._all:
                    if worker.deadline <= time.monotonic():
                        worker.expire()
                due = min((worker.deadline for worker in self._all), default=math.inf)

    def _grow(self) -> None:
        worker = Worker(self._memory_mib)
        self._all.add(worker)
        self._starting += 1
        threading.Thread(target=self._prepare, args=[worker], daemon=True).start()

    def _prepare(self, worker: Worker) -> None:
        failure = None
        try:
            worker.call((self._setup,), _START_SECONDS)
        except Error as error:
            worker.stop()
            failure = error
        with self._changed:
            self._starting -= 1
            self._failure = failure
            self._give_back(worker)
            self._changed.notify_all()

    def _give_back(self, worker: Worker) -> None:
        with self._changed:
            if worker.alive and not self._closed.is_set():
                self._idle.append(worker)
            else:
                worker.stop()
                self._all.discard(worker)
            self._changed.notify()

    def _take(self) -> Worker:
        with self._changed:
            tried = False
            while not self._closed.is_set():
                if self._idle:
                    if (worker := self._idle.pop()).alive:
                        return worker
                    self._give_back(worker)
                    continue
                if self._failure and tried and not self._all:
                    raise type(self._failure)(str(self._failure))
                room = len(self._all) < self._size and self._starting <= self._waiting
                if room and not (self._failure and tried):
                    self._grow()
                tried = True
                self._waiting += 1
                try:
                    self._changed.wait()
                finally:
                    self._waiting -= 1
        raise InvalidRequest(CLOSED)

    def wait_until_ready(self) -> None:
        self._give_back(self._take())

    def call[T](
        self,
        function: Callable[..., T],
        *arguments: object,
        cancelled: Cancelled = never,
        helper: Helper | None = None,
    ) -> T:
        """Runs `function(state, *arguments)` in a worker, waiting for a free one."""
        worker = self._take()
        try:
            if cancelled():
                raise ClientLeft
            answer: T = worker.call((function, *arguments), self._timeout, helper)
        finally:
            with self._changed:
                self._give_back(worker)
                if worker not in self._all and not self._closed.is_set():
                    self._grow()  # now, so that the next film does not wait for a start
        return answer

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            for worker in self._all:
                worker.dismiss()  # a busy one is reaped by the thread that called it
            while self._idle:
                self._give_back(self._idle.pop())
            self._changed.notify_all()
