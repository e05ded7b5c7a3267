"""The parent's end of one worker process."""

import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cxr_screen.errors import Error, InternalError, InvalidRequest, TimedOut
from cxr_screen.logs import log, our_fault
from cxr_screen.runtime import shared

Helper = Callable[..., object]  # answers what a worker asks in the middle of a call

CLOSED = "The screener is closed."
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc would hand each film's buffers back to the kernel, then fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(96 << 20),
}


def _uncopied(argument: object) -> object:
    """Makes a bytearray arrive as bytes, written straight from its own memory."""
    if isinstance(argument, bytearray | memoryview):
        return pickle.PickleBuffer(memoryview(argument).toreadonly())
    return argument


def _helped(helper: Helper, question: tuple[object, ...]) -> object:
    try:
        with our_fault():
            return helper(*question)
    except Error as error:
        return type(error)(str(error))


class Worker:
    def __init__(self, memory_mib: int) -> None:
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cxr_screen.runtime.worker", str(memory_mib)],
            bufsize=1 << 20,  # one write for a call, since each lets the event loop keep it waiting
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # decoders' messages may quote the file
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": path},
            pass_fds=shared.descriptors(),
            start_new_session=True,  # Ctrl-C must not end a film in flight
        )
        self._overdue = self._dismissed = False
        self.deadline = math.inf  # of the call in hand, by the monotonic clock

    @property
    def alive(self) -> bool:
        return not self._overdue and self._process.poll() is None

    def dismiss(self) -> None:
        self._dismissed = True
        self._process.kill()

    def stop(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
        self._process.wait()

    def expire(self) -> None:
        self._overdue, self.deadline = True, math.inf
        self._process.kill()

    def _exchange(self, message: object) -> tuple[str, Any]:
        calls, answers = self._process.stdin, self._process.stdout
        assert calls
        assert answers
        pickle.dump(message, calls, protocol=5)
        calls.flush()
        answer: tuple[str, Any] = pickle.load(answers)
        return answer

    def _converse(
        self, message: tuple[object, ...], timeout: float, helper: Helper | None
    ) -> tuple[str, Any]:
        self.deadline = time.monotonic() + timeout
        try:
            outcome, value = self._exchange(tuple(map(_uncopied, message)))
            while helper and outcome == "asked":
                outcome, value = self._exchange(_helped(helper, value))
        except BaseException:
            self.stop()  # the pipes may hold half a message
            raise
        finally:
            self.deadline = math.inf
        return outcome, value

    def call(
        self, message: tuple[object, ...], timeout: float, helper: Helper | None = None
    ) -> Any:
        try:
            outcome, value = self._converse(message, timeout, helper)
        except OSError, EOFError, pickle.UnpicklingError:
            if self._dismissed:
                raise InvalidRequest(CLOSED) from None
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
