"""python -m tests.stress.stalls: clients that try to hold the service, beside an honest one."""

import socket
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import httpx

from benchmarks.processes import service
from cxr_screen.imaging.limits import MAX_BYTES, MIB
from tests.conftest import eventually, metric
from tests.forms import PLAIN


@contextmanager
def upload(server, length, sent=b"", path="/screen/covid"):
    """A request that declares `length` bytes, has sent only `sent`, and reads nothing."""
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(60)
        connection.connect(("127.0.0.1", httpx.URL(server.url).port))
        head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n"
        connection.sendall(head.encode() + sent)
        yield connection


def never_reading(server):
    return upload(server, len(PLAIN), PLAIN, "/screen/covid?format=sc")


def post(server, data=PLAIN):
    return httpx.post(f"{server.url}/screen/covid", content=data, timeout=60)


def beside(server, connections, trickle=False):
    """An honest client's statuses and the peak of resident MB, until the others are dropped."""
    statuses, peak = Counter(), 0
    while True:
        statuses[post(server).status_code] += 1
        peak = max(peak, server.resident_mb())
        for connection in connections * trickle:
            with suppress(OSError):
                connection.send(b"x")
        if not metric(server.url, "cxr_requests_in_flight"):
            return statuses, peak
        time.sleep(0.2)


CASES = {
    "3 uploads declare 128 MiB and send nothing": (3, lambda s: upload(s, MAX_BYTES), False),
    "64 uploads trickle": (64, lambda s: upload(s, MIB), True),
    "3 send 120 MiB, then trickle": (3, lambda s: upload(s, MAX_BYTES, bytes(120 * MIB)), True),
    "300 never read their reply": (300, never_reading, False),
}

if __name__ == "__main__":
    with service() as server:
        for name, (count, connect, trickle) in CASES.items():
            with ExitStack() as stack:
                connections = []
                for _ in range(count):
                    connections.append(stack.enter_context(connect(server)))
                    # One at a time, so that a full queue does not turn them away.
                    eventually(lambda: metric(server.url, "cxr_queue_depth") < 8)
                began = time.monotonic()
                statuses, peak = beside(server, connections, trickle)
                seconds = time.monotonic() - began
                print(f"{name}: {dict(statuses)}, peak {peak:.0f} MB, gone in {seconds:.0f} s")
