"""A request's body for httpx, which would otherwise make several whole copies of it."""

from collections.abc import AsyncIterator, Iterable

_PIECE = 1 << 18


async def in_pieces(parts: Iterable[bytes | memoryview]) -> AsyncIterator[bytes]:
    for part in parts:
        for start in range(0, len(part), _PIECE):
            yield bytes(part[start : start + _PIECE])
