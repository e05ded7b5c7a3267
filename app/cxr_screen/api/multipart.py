"""Splits a multipart body as it streams in."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from cxr_screen.errors import InvalidRequest, UnreadableImage
from cxr_screen.imaging.limits import MAX_BYTES, MIB
from cxr_screen.runtime.shared import Buffer

if TYPE_CHECKING:
    from python_multipart.multipart import MultipartCallbacks

_MOST_WAITING_PARTS = 10_000  # each costs more memory than its bytes


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except FormParserError as error:
        raise InvalidRequest("The multipart body is malformed.") from error


@dataclass
class Part:
    name: bytes | None = None  # of a form's field
    data: Buffer = field(default_factory=Buffer)
    size: int = 0  # larger than `data` once past the limit


class Splitter:
    def __init__(self, boundary: bytes) -> None:
        self.whole: deque[Part] = deque()
        self.current = Part()
        self._ended = False
        self._label, self._value = bytearray(), bytearray()
        callbacks: MultipartCallbacks = {
            "on_header_field": lambda data, start, end: self._label.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
            "on_header_end": self._end_header,
            "on_part_data": self._add_data,
            "on_part_end": self._end_part,
            "on_end": lambda: setattr(self, "_ended", True),
        }
        with _well_formed():
            self._parser: MultipartParser | None = MultipartParser(boundary, callbacks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parser = None  # its callbacks make a cycle, which would keep the films in memory

    @property
    def held(self) -> int:
        return sum(len(part.data) for part in (self.current, *self.whole))

    def write(self, chunk: bytes) -> None:
        assert self._parser
        with _well_formed():
            self._parser.write(chunk)

    def check_ended(self) -> None:
        if not self._ended:
            raise UnreadableImage("The multipart body is empty or cut off.")

    def _end_header(self) -> None:
        if self._label.lower() == b"content-disposition":
            self.current.name = parse_options_header(bytes(self._value))[1].get(b"name")
        self._label.clear()
        self._value.clear()

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        self.current.size += end - start
        if self.current.size <= MAX_BYTES:
            self.current.data.extend(memoryview(data)[start:end])
        else:
            self.current.data.truncate(MIB)  # the header is still wanted, to name what was refused

    def _end_part(self) -> None:
        if len(self.whole) >= _MOST_WAITING_PARTS:
            raise InvalidRequest("The multipart body has too many parts.")
        self.whole.append(self.current)
        self.current = Part()
