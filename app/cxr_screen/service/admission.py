"""Bounds the work in hand by count and by bytes. Used from the event loop only."""

from collections.abc import Iterator
from contextlib import contextmanager

from cxr_screen.errors import Overloaded

_SMALL_REPLY = 1 << 16


class Admission:
    """A request holds memory from its first byte to its reply's last, but holds one of the
    screening slots only while it waits for a worker or has one. So a slow client, or a slow
    destination, keeps nobody else's film from being screened."""

    def __init__(self, max_slots: int, max_bytes: int) -> None:
        self._max_slots, self._max_bytes = max_slots, max_bytes
        self.requests = self.slots = self.bytes = self._reply_bytes = 0

    def check_slots(self) -> None:
        if self.slots >= self._max_slots:
            raise Overloaded(
                "The service is busy with as many films as it takes. Try again shortly."
            )

    def check_memory(self, extra: int) -> None:
        if extra > 0 and self.bytes + extra > self._max_bytes:
            raise Overloaded("The service's memory for films is full. Try again shortly.")

    @contextmanager
    def admit(self) -> Iterator[Ticket]:
        """Refuses at once if a film could not be screened now, to spare its upload."""
        self.check_slots()
        ticket = Ticket(self)
        self.requests += 1
        try:
            yield ticket
        finally:
            ticket.hold(0)
            self.requests -= 1

    @contextmanager
    def replying(self, ticket: Ticket, size: int) -> Iterator[None]:
        """Replies get half the memory at most, so that unread ones leave room for films."""
        if size > _SMALL_REPLY and self._reply_bytes + size > self._max_bytes // 2:
            raise Overloaded("The service's memory for replies is full. Try again shortly.")
        ticket.hold(size)
        self._reply_bytes += size
        try:
            yield
        finally:
            self._reply_bytes -= size

    @contextmanager
    def slot(self) -> Iterator[None]:
        self.check_slots()
        self.slots += 1
        try:
            yield
        finally:
            self.slots -= 1


class Ticket:
    """One request's share of the memory."""

    def __init__(self, admission: Admission) -> None:
        self._admission, self.held = admission, 0

    def expect(self, total: int) -> None:
        """Raises `Overloaded` if that many bytes would not fit now. It reserves nothing."""
        self._admission.check_memory(total - self.held)

    def hold(self, total: int) -> None:
        """Sets the share, up or down, to the bytes that are really held. May raise `Overloaded`."""
        self.expect(total)
        self._admission.bytes += total - self.held
        self.held = total
