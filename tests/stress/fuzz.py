"""python -m tests.stress.fuzz [COUNT]: seeded mutations and truncations of the test films."""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.processes import service
from tests.forms import SAME_FILM, form

_EXTREMES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\x80", b"\x01\0")


def mutant(seed):
    rng = random.Random(seed)
    data = bytearray(form(rng.choice(list(SAME_FILM))))
    if rng.random() < 0.2:
        return bytes(data[: int(len(data) ** rng.random())])
    for _ in range(rng.choice([1, 2, 4, 16])):
        # Most of a file's structure is in its first kilobyte or so.
        at = rng.randrange(1200 if rng.random() < 0.8 else len(data))
        new = rng.choice([rng.randbytes(1), rng.randbytes(4), rng.choice(_EXTREMES)])
        data[at : at + (len(new) if rng.random() < 0.85 else rng.randrange(9))] = new
    return bytes(data)


def fuzz(url, count):
    def send(seed):
        # One in twenty also goes through the writers, which copy header values.
        path = (
            "cardiomegaly?format=" + ("sr", "sc", "fhir", "overlay")[seed // 20 % 4]
            if seed % 20 == 0
            else "covid"
        )
        status = client.post(f"/screen/{path}", content=mutant(seed)).status_code
        if status >= 500:
            print(f"seed {seed}: {status}")
        return status

    with httpx.Client(base_url=url, timeout=120) as client, ThreadPoolExecutor(3) as pool:
        return Counter(pool.map(send, range(count)))


if __name__ == "__main__":
    with service() as server:
        began = time.monotonic()
        statuses = fuzz(server.url, int(sys.argv[1]) if sys.argv[1:] else 20_000)
        print(dict(statuses), f"in {time.monotonic() - began:.0f} s")
        print("decoders replaced:", server.log.count("crashed or hung"))
        print(*(line for line in server.log.splitlines() if '"exception"' in line), sep="\n")
        sys.exit(max(statuses) >= 500)
