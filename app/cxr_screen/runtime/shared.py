"""Memory that workers share with their parent, so that a large film is not copied to reach one.

It is one sparse, nameless file in memory, on Linux only. Elsewhere, and once its slots are all
taken, a film goes through the worker's pipe.
"""

import ctypes
import mmap
import os
import pickle
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import Any

_SLOTS, _SLOT_BYTES = 32, 132 << 20
_CLOEXEC = 1
_SMALL = 1 << 19  # below it, the pipe is as quick
_KEPT_WARM = 96 << 20  # fresh pages cost three times as much to fill as used ones


class _Arena:
    def __init__(self) -> None:
        self.owner = os.getpid()
        # From libc, since the standalone builds of Python have no `os.memfd_create`.
        self.descriptor = ctypes.CDLL(None).memfd_create(b"films", _CLOEXEC)
        try:
            os.ftruncate(self.descriptor, _SLOTS * _SLOT_BYTES)
            self.memory = mmap.mmap(self.descriptor, 0)
        except OSError:
            os.close(self.descriptor)
            raise
        self.memory.madvise(mmap.MADV_DONTDUMP)
        self._free = list(range(0, len(self.memory), _SLOT_BYTES))
        self._warm = dict.fromkeys(self._free, 0)  # bytes of pages left in each slot
        self._lock = threading.RLock()  # a collection may release a buffer at any moment

    def take(self) -> int | None:
        with self._lock:
            if not self._free:
                return None
            self._free.remove(start := max(self._free, key=self._warm.__getitem__))
            return start

    def release(self, start: int, used: int) -> None:
        with self._lock:
            self._warm[start] = max(self._warm[start], used)
            if sum(self._warm.values()) > _KEPT_WARM:
                self.memory.madvise(mmap.MADV_REMOVE, start, _SLOT_BYTES)
                self._warm[start] = 0
            self._free.append(start)


_making = threading.Lock()


@cache
def _arena_of(_process: int) -> _Arena | None:
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):  # a sandbox or a limit may forbid it
            return _Arena()
    return None


def _arena() -> _Arena | None:
    with _making:
        return _arena_of(os.getpid())


def descriptors() -> list[int]:
    """What a worker must inherit."""
    return [arena.descriptor] if (arena := _arena()) else []


def _attach(descriptor: int, start: int, size: int) -> memoryview:
    """In a worker. The mapping lasts as long as any view of it."""
    flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
    return memoryview(mmap.mmap(descriptor, size, flags, mmap.PROT_READ, offset=start))


class Buffer:
    """A file's bytes as they arrive. A worker is given them as bytes or as a read-only view."""

    def __init__(self, content: bytes | bytearray | memoryview = b"") -> None:
        self._private, self._size = bytearray(), 0
        self._slot: tuple[_Arena, int] | None = None
        self.extend(content)

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        return bytes(self.view())

    def view(self) -> memoryview:
        if not self._slot:
            return memoryview(self._private)
        arena, start = self._slot
        return memoryview(arena.memory)[start : start + self._size]

    def extend(self, piece: bytes | bytearray | memoryview) -> None:
        end = self._size + len(piece)
        if end > _SLOT_BYTES:
            raise OverflowError  # every caller has a lower limit of its own
        if self._size < _SMALL <= end and not self._slot:
            arena = _arena()
            if arena and (start := arena.take()) is not None:
                arena.memory[start : start + self._size] = self._private
                self._slot, self._private = (arena, start), bytearray()
        if self._slot:
            arena, start = self._slot
            arena.memory[start + self._size : start + end] = piece
        else:
            self._private += piece
        self._size = end

    def truncate(self, size: int) -> None:
        if size < self._size:
            kept = bytearray(self.view()[:size])
            self.clear()
            self._private, self._size = kept, size

    def clear(self) -> None:
        """Frees it now. No worker may still be reading it."""
        if (slot := self._slot) and slot[0].owner == os.getpid():
            slot[0].release(slot[1], self._size)
        self._private, self._size, self._slot = bytearray(), 0, None

    __del__ = clear

    def __reduce_ex__(self, _: Any) -> tuple[Any, ...]:
        if self._slot:
            return _attach, (self._slot[0].descriptor, self._slot[1], self._size)
        return bytes, (pickle.PickleBuffer(self.view().toreadonly()),)
