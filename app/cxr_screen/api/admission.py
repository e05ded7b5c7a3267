"""Bounds the work in hand by count and by bytes. Used from the event loop only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cxr_screen.errors import Overloaded

Reserve = Callable[[int], None]


class Admission:
    def __init__(self, max_requests: int, max_bytes: int) -> None:
        self._max_requests, self._max_bytes = max_requests, max_bytes
        self.requests = self.bytes = 0

    @contextmanager
    def admit(self) -> Iterator[Reserve]:
        """Yields a function that raises the request's share of memory to a number of bytes."""
        if self.requests >= self._max_requests:
            raise Overloaded(
                "The service is busy with as many films as it takes. Try again shortly."
            )
        held = 0

        def reserve(total: int) -> None:
            nonlocal held
            extra = max(total - held, 0)
            if self.bytes + extra > self._max_bytes:
                raise Overloaded("The service's memory for uploads is full. Try again shortly.")
            held, self.bytes = held + extra, self.bytes + extra

        self.requests += 1
        try:
            yield reserve
        finally:
            self.requests, self.bytes = self.requests - 1, self.bytes - held
