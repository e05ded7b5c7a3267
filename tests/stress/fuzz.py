"""python -m tests.stress.fuzz [COUNT] [--reader]: seeded mutations of the test films.

They go to a running service, or with `--reader` straight to `read_film`.
"""

import random
import re
import struct
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import httpx
from pydicom.datadict import dictionary_VR, keyword_dict

from benchmarks.films import chest
from benchmarks.processes import service
from cxr_screen.errors import Refusal
from cxr_screen.imaging.reader import read_film
from tests.faulty import FAULTY
from tests.forms import SAME_FILM, form

_EXTREMES = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\x80", b"\x01\0")

_NUMBERS = (
    0,
    1,
    2,
    3,
    8,
    12,
    15,
    16,
    31,
    100,
    199,
    255,
    4095,
    32768,
    65535,
    -1,
    -300,
    1e-30,
    3e38,
    1e300,
)
_WORDS = (
    *("RECTANGULAR\\CIRCULAR", "POLYGONAL", "BITMAP", "FOR PROCESSING", "LIN", "SIGMOID"),
    *("LINEAR_EXACT", "MONOCHROME1", "PALETTE COLOR", "YBR_FULL_422", "01", "\x1b$B\xff", ""),
)
_STEERING = [
    keyword
    for keyword in keyword_dict
    if re.match(
        "Shutter[LRUSO].*(Edge|Shape|Group)$|.*(Circular|Polygonal)Shutter|Window(Center|Width)$"
        "|Rescale[SI]|.*PixelPadding|Bits(Stored|Allocated)|HighBit|Rows$|Columns$|Pixel(Rep|Asp)"
        "|PixelIntensityRelationship(Sign)?$|PixelSpacing$|SamplesPerPixel$|Photometric|PlanarC"
        "|VOILUTF|PresentationIntent|LossyImageCompression$|SpecificCharacterSet$|Patient(ID|Age)$",
        keyword,
    )
]


def _element(rng):
    """A well-formed element that steers the reader, with a value that no device should write."""
    tag = keyword_dict[rng.choice(_STEERING)]
    numbers = rng.choices(_NUMBERS, k=rng.choice([1, 1, 2, 8]))
    if dictionary_VR(tag) in ("CS", "LO", "AS"):
        vr, value = b"CS", rng.choice(_WORDS).encode("latin-1")
    else:
        vr, value = b"FD", struct.pack(f"<{len(numbers)}d", *numbers)
    return struct.pack("<HH2sH", tag >> 16, tag & 0xFFFF, vr, len(value)) + value


@cache
def _original(name):
    return form(name) if name in SAME_FILM else FAULTY[name](chest(200))


def mutant(seed):
    rng = random.Random(seed)
    data = bytearray(_original(rng.choice([*SAME_FILM, *FAULTY])))
    if data[128:132] == b"DICM" and (at := data.find(b"\x08\0\x05\0CS")) > 0 and seed % 2:
        data[at:at] = b"\x08\0\x01\0UL\0\0" + b"".join(
            _element(rng) for _ in range(rng.choice([1, 3, 9]))
        )
        return bytes(data)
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
        print("workers replaced:", server.log.count("a worker "))
        print(*(line for line in server.log.splitlines() if '"exception"' in line), sep="\n")
        sys.exit(max(statuses) >= 500)
