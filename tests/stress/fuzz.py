"""python -m tests.stress.fuzz [COUNT] [--reader]: seeded mutations of the test films.

They go to a running service, or with `--reader` straight to `read_film`.
"""

import random
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import httpx

from benchmarks.films import chest
from benchmarks.processes import service
from cxr_screen.errors import Refusal
from cxr_screen.imaging.reader import read_film
from tests.faulty import FAULTY
from tests.forms import SAME_FILM, form

_EXTREMES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\x80", b"\x01\0")


@cache
def _original(name):
    return form(name) if name in SAME_FILM else FAULTY[name](chest(200))


def mutant(seed):
    rng = random.Random(seed)
    data = bytearray(_original(rng.choice([*SAME_FILM, *FAULTY])))
    if rng.random() < 0.2:
        return bytes(data[: int(len(data) ** rng.random())])
    for _ in range(rng.choice([1, 2, 4, 16])):
        # Most of a file's structure is in its first kilobyte or so.
        at = rng.randrange(1200 if rng.random() < 0.8 else len(data))
        new = rng.choice([rng.randbytes(1), rng.randbytes(4), rng.choice(_EXTREMES)])
        data[at : at + (len(new) if rng.random() < 0.85 else rng.randrange(9))] = new
    return bytes(data)


def fuzz_reader(seeds):
    def status(seed):
        try:
            read_film(mutant(seed), with_preview=seed % 4 == 0)
        except Refusal as refusal:
            return refusal.status
        except Exception:
            print(f"seed {seed}: {traceback.format_exc(-2)}")
            return 500
        return 200

    return Counter(map(status, seeds))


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
    count = next((int(word) for word in sys.argv[1:] if word.isdigit()), 20_000)
    if "--reader" in sys.argv:
        print(dict(statuses := fuzz_reader(range(count))))
        sys.exit(max(statuses) >= 500)
    with service() as server:
        began = time.monotonic()
        statuses = fuzz(server.url, count)
        print(dict(statuses), f"in {time.monotonic() - began:.0f} s")
        print("decoders replaced:", server.log.count("crashed or hung"))
        print(*(line for line in server.log.splitlines() if '"exception"' in line), sep="\n")
        sys.exit(max(statuses) >= 500)
