"""Supervised worker processes. One that crashes or hangs costs one request.

The pools built on `multiprocessing` either fork a threaded process or run the caller's script
again, and copy each film several times on its way to a worker.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from cxr_screen.errors import ClientLeft, Error, InternalError, InvalidRequest, TimedOut
from cxr_screen.logs import log

T = TypeVar("T")
Cancelled = Callable[[], bool]

_START_SECONDS = 120
_CLOSED = "The screener is closed."
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc would hand each film's buffers back to the kernel, then fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(96 << 20),
}


def never() -> bool:
    return False


def _uncopied(argument: object) -> object:
    """Makes a bytearray arrive as bytes, written straight from its own memory."""
    if isinstance(argument, bytearray | memoryview):
        return pickle.PickleBuffer(memoryview(argument).toreadonly())
    return argument


class _Worker:
    def __init__(self, memory_mib: int) -> None:
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cxr_screen.runtime.worker", str(memory_mib)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # decoders' messages may quote the file
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C must not end a film in flight
        )
        self._overdue = self._dismissed = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def dismiss(self) -> None:
        self._dismissed = True
        self._process.kill()

    def stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
        self._process.wait()

    def _expire(self) -> None:
        self._overdue = True
        self._process.kill()

    def _exchange(self, message: tuple[object, ...], timeout: float) -> tuple[str, Any]:
        calls, answers = self._process.stdin, self._process.stdout
        assert calls
        assert answers
        watchdog = threading.Timer(timeout, self._expire)
        watchdog.start()
        try:
            pickle.dump(tuple(map(_uncopied, message)), calls, protocol=5)
            calls.flush()
            answer: tuple[str, Any] = pickle.load(answers)
        except BaseException:
            self.stop()  # the pipes may hold half a message
            raise
        finally:
            watchdog.cancel()
        return answer

    def call(self, message: tuple[object, ...], timeout: float) -> Any:
        try:
            outcome, value = self._exchange(message, timeout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if self._dismissed:
                raise InvalidRequest(_CLOSED) from None
            if self._overdue:
                log.error("a worker hung, and was stopped")
                raise TimedOut(f"The work took more than {timeout:g} s.") from None
            log.error("a worker crashed", extra={"fields": {"exit": self._process.returncode}})
            raise InternalError("A worker process crashed.") from None
        if outcome == "failed":
            self.stop()  # its state may be what is wrong
            log.error("a worker failed", extra={"fields": value})
            if "MemoryError" in value["exception"]:
                raise InternalError("A worker ran out of memory. CXR_WORKER_MEMORY_MIB limits it.")
            raise InternalError(f"A worker failed: {value['exception']} at {value['stack'][-1]}.")
        if outcome == "raised":
            raise value
        return value


class WorkerPool:
    """Starts one worker at once, and others in the background whenever a caller has to wait."""

    def __init__(
        self, setup: Callable[[], object], size: int, timeout: float, memory_mib: int
    ) -> None:
        """Each worker calls `setup` once. Functions reach it by name, so none may be a lambda."""
        self._setup, self._size, self._timeout, self._memory_mib = setup, size, timeout, memory_mib
        self._changed = threading.Condition()
        self._all: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._starting = self._waiting = 0
        self._failure: Error | None = None  # of the latest start
        self._closed = False
        with self._changed:
            self._grow()

    def _grow(self) -> None:
        worker = _Worker(self._memory_mib)
        self._all.add(worker)
        self._starting += 1
        threading.Thread(target=self._prepare, args=[worker], daemon=True).start()

    def _prepare(self, worker: _Worker) -> None:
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

    def _give_back(self, worker: _Worker) -> None:
        with self._changed:
            if worker.alive and not self._closed:
                self._idle.append(worker)
            else:
                worker.stop()
                self._all.discard(worker)
            self._changed.notify()

    def _take(self) -> _Worker:
        with self._changed:
            tried = False
            while not self._closed:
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
        raise InvalidRequest(_CLOSED)

    def wait_until_ready(self) -> None:
        self._give_back(self._take())

    def call(
        self, function: Callable[..., T], *arguments: object, cancelled: Cancelled = never
    ) -> T:
        """Runs `function(state, *arguments)` in a worker, waiting for a free one."""
        worker = self._take()
        try:
            if cancelled():
                raise ClientLeft
            answer: T = worker.call((function, *arguments), self._timeout)
        finally:
            self._give_back(worker)
        return answer

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for worker in self._all:
                worker.dismiss()  # a busy one is reaped by the thread that called it
            while self._idle:
                self._give_back(self._idle.pop())
            self._changed.notify_all()
