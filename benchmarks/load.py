"""A closed-loop load generator. It shares the cores under test, so it does as little as it can."""

import asyncio
import time
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import httpx
import numpy as np

# Orthanc's manner: a long unquoted boundary, and no final line break.
_BOUNDARY = "b" * 73
RAW_TYPE = "application/octet-stream"
FORM_TYPE = "multipart/form-data; boundary=" + "f" * 32


def as_form(**files: bytes) -> bytes:
    return httpx.Request("POST", "/", files=files, headers={"Content-Type": FORM_TYPE}).read()


def stow_request(files: Sequence[bytes]) -> tuple[bytes, str]:
    """The body and its content type."""
    opening = f"--{_BOUNDARY}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    body = b"".join(opening + file + b"\r\n" for file in files) + f"--{_BOUNDARY}--".encode()
    return body, f'multipart/related; type="application/dicom"; boundary={_BOUNDARY}'


class Connection:
    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)

    async def __aenter__(self) -> Self:
        self._reader, self._writer = await asyncio.open_connection(
            self._address.hostname, self._address.port
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def post(self, path: str, body: bytes, content_type: str = RAW_TYPE) -> int:
        head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Type: {content_type}\r\n"
        self._writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode())
        view = memoryview(body)
        for start in range(0, len(body), 1 << 20):
            self._writer.write(view[start : start + (1 << 20)])
            await self._writer.drain()
        reply = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        await self._reader.readexactly(int(reply.split(b"content-length:")[1].split()[0]))
        return int(reply.split()[1])


class Timing(NamedTuple):
    per_second: float
    p50_ms: float
    p99_ms: float

    @classmethod
    def of(cls, latencies: Sequence[float], elapsed: float) -> Timing:
        return cls(len(latencies) / elapsed, *(np.percentile(latencies, [50, 99]) * 1000).tolist())


def load(
    url: str,
    path: str,
    bodies: Sequence[bytes],
    clients: int,
    seconds: float,
    content_type: str = RAW_TYPE,
    least: int = 0,
) -> Timing:
    """Keeps `clients` requests in flight for `seconds`, and until it has timed `least` of them.

    The first round is not timed.
    """
    latencies: list[float] = []
    waiting = cycle(bodies)

    async def client(until: float, count: int) -> None:
        async with Connection(url) as connection:
            while True:
                began = time.perf_counter()
                if (status := await connection.post(path, next(waiting), content_type)) != 200:
                    raise RuntimeError(f"{path} answered {status}")
                latencies.append(time.perf_counter() - began)
                if time.perf_counter() > until and len(latencies) + clients > count:
                    return

    async def run() -> float:
        await asyncio.gather(*(client(0, 0) for _ in range(clients)))
        latencies.clear()
        began = time.perf_counter()
        await asyncio.gather(*(client(began + seconds, least) for _ in range(clients)))
        return time.perf_counter() - began

    elapsed = asyncio.run(run())
    return Timing.of(latencies, elapsed)
