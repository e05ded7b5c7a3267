"""Supervised decoder processes. A native decoder that crashes or hangs costs one request."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import LifoQueue
from typing import Any, TypeVar

from cxr_screen.errors import Refusal, UnreadableImage
from cxr_screen.logs import log

T = TypeVar("T")

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # glibc would hand each film's buffers back to the kernel, then fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(96 << 20),
}


class _Decoder:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "cxr_screen.imaging.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # decoders' messages may quote the file
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,  # Ctrl-C must not end a decoding in flight
            )
        return self._process

    def stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process.wait()
        self._process = None

    def call(self, job: tuple[object, ...], data: bytes | bytearray, timeout: float) -> Any:
        process = self.start()
        assert process.stdin
        assert process.stdout
        watchdog = threading.Timer(timeout, process.kill)
        watchdog.start()
        try:
            pickle.dump((len(data), *job), process.stdin)
            process.stdin.write(data)  # apart from the pickle, which would copy it
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            self.stop()
            self.start()
            log.warning("a decoder process crashed or hung, and was replaced")
            message = f"The file crashed its decoder, or took more than {timeout:g} s to decode."
            raise UnreadableImage(message) from error
        finally:
            watchdog.cancel()


class DecoderPool:
    def __init__(self, size: int, timeout: float) -> None:
        self._timeout = timeout
        self._all = [_Decoder() for _ in range(size)]
        self._idle: LifoQueue[_Decoder] = LifoQueue()
        for decoder in self._all:
            self._idle.put(decoder)
        self._all[-1].start()  # the others start when first needed, so a quiet host stays small

    def wait_until_ready(self) -> None:
        self._all[-1].call((len,), b"", timeout=120)

    def call(self, function: Callable[..., T], data: bytes | bytearray, *arguments: object) -> T:
        """Runs `function(bytes, *arguments)` in a decoder process, waiting for a free one."""
        decoder = self._idle.get()
        try:
            answer: T = decoder.call((function, *arguments), data, self._timeout)
        finally:
            self._idle.put(decoder)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def close(self) -> None:
        for decoder in self._all:
            decoder.stop()
