"""python -m tests.stress.soak: a long mixed run, a flood, and many films at once."""

import asyncio
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.films import chest, dicom, picture
from benchmarks.load import Connection
from benchmarks.processes import service
from cxr_screen.findings import FINDINGS
from cxr_screen.settings import Settings
from tests.forms import GREY, REFUSED, SAME_FILM, form

_ROUTES = ["/screen", *(f"/screen/{name}" for name in FINDINGS)]
_OBJECTS = ["sr", "sc", "seg", "gsps"]


def different_films(count):
    return [picture(GREY[n : -1 - n : 2, n // 2 : -1 - n // 2 : 2]) for n in range(count)]


def alone_and_together(url, count):
    films = different_films(count)
    with httpx.Client(timeout=120) as client, ThreadPoolExecutor(count) as pool:

        def post(film):
            return client.post(f"{url}/screen/cardiomegaly", content=film).raise_for_status().text

        return list(map(post, films)), list(pool.map(post, films))


def mixed(url, count, seed=0):
    """Good files in every form and format, and one in five to refuse."""
    refused = [(build(), status) for build, status, _ in list(REFUSED.values())[::3]]

    def send(index):
        rng = random.Random(f"{seed} {index}")
        file, status = (
            rng.choice(refused) if rng.random() < 0.2 else (form(rng.choice(list(SAME_FILM))), 200)
        )
        kinds = ["json"] * 16 + ["overlay", "fhir"] + _OBJECTS * (file[128:132] == b"DICM")
        path = f"{url}{rng.choice(_ROUTES)}?format={rng.choice(kinds)}"
        found = client.post(path, content=file).status_code
        return "as expected" if found == status else f"{found} for {status}"

    with httpx.Client(timeout=120) as client, ThreadPoolExecutor(4) as pool:
        return Counter(pool.map(send, range(count)))


def flood(server, clients, requests, file):
    """The statuses seen, and the peak of resident memory in MB."""
    statuses, memory = Counter(), []

    async def client():
        async with Connection(server.url) as connection:
            for _ in range(requests):
                statuses[await connection.post("/screen/cardiomegaly", file)] += 1

    async def run():
        everyone = asyncio.gather(*(client() for _ in range(clients)))
        while not everyone.done():
            memory.append(server.resident_mb())
            await asyncio.wait([everyone], timeout=0.1)
        await everyone

    asyncio.run(run())
    return statuses, max(memory)


if __name__ == "__main__":
    with service() as server:
        mixed(server.url, 1000, seed=1)
        warm = server.resident_mb()
        print(
            dict(mixed(server.url, 10_000)),
            f"resident {warm:.0f} MB, then {server.resident_mb():.0f} MB",
        )
        alone, together = alone_and_together(server.url, 50)
        print("fifty at once equal fifty alone:", alone == together)
        statuses, peak = flood(server, 10 * Settings().max_requests, 3, dicom(chest(2000)))
        print(f"ten times capacity: {dict(statuses)}, peak {peak:.0f} MB")
