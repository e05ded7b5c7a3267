"""python -m benchmarks.compare: this service and its peers, in one run on the same cores."""

import argparse
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path

import httpx
import loky
from pydicom import uid

from benchmarks.films import chest, dicom, eight_bit, picture
from benchmarks.load import Timing, load
from benchmarks.processes import Server, free_port, running, service
from cxr_screen.imaging.reader import read_film
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS

CORES = loky.cpu_count()
_MIX = {
    uid.ExplicitVRLittleEndian: 3000,
    uid.JPEGLosslessSV1: 2750,
    uid.JPEGLSLossless: 2000,
    uid.JPEG2000Lossless: 2250,
    uid.HTJ2KLossless: 2500,
}
_FORM_TYPE = "multipart/form-data; boundary=" + "f" * 32


def _as_form(file: bytes) -> bytes:
    return httpx.Request(
        "POST", "/", files={"file": file}, headers={"Content-Type": _FORM_TYPE}
    ).read()


def _peer(name: str, ready: str) -> AbstractContextManager[Server]:
    port = free_port()
    return running(
        [sys.executable, "-m", f"benchmarks.peers.{name}", port], f"http://127.0.0.1:{port}", ready
    )


def _floor_on_one_core(files: Sequence[bytes], seconds: float) -> list[float]:
    engine, latencies = Pipeline(ModelStore(MODELS)).engine, list[float]()
    for file in cycle(files):
        began = time.perf_counter()
        engine.run(read_film(file).pixels, ["cardiomegaly"]).branch("cardiomegaly")
        latencies.append(time.perf_counter() - began)
        if sum(latencies[len(files) :]) > seconds:
            break
    return latencies[len(files) :]


def _floor(files: Sequence[bytes], seconds: float) -> Timing:
    with ProcessPoolExecutor(CORES) as pool:
        runs = list(pool.map(_floor_on_one_core, [files] * CORES, [seconds] * CORES))
    latencies = [latency for run in runs for latency in run]
    return Timing.of(latencies, sum(latencies) / CORES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="for each row")
    parser.add_argument(
        "--pngs", type=Path, help="a folder of 1024 px PNG films; by default pydicom-data's"
    )
    given = parser.parse_args()
    pngs = (
        [path.read_bytes() for path in sorted(given.pngs.glob("*.png"))]
        if given.pngs
        else [picture(eight_bit(chest(1024)))]
    )
    inputs = {
        "1024 px PNG": pngs,
        "hospital mix": [dicom(chest(width), syntax) for syntax, width in _MIX.items()],
    }
    ours: dict[str, float] = {}

    def report(name: str, kind: str, timing: Timing, server: Server | None = None) -> None:
        ratio = ours.setdefault(kind, timing.per_second) / timing.per_second
        memory = f"{server.resident_mb():.0f}" if server else ""
        figures = f"{timing.per_second:.3g} | {timing.p50_ms:.0f} | {timing.p99_ms:.0f}"
        print(f"| {kind} | {name} | {figures} | {memory} | {ratio:.2f} |", flush=True)

    print(f"{CORES} cores, {2 * CORES} requests in flight\n")
    print(
        "| Input | Server | Films/s | p50 ms | p99 ms | Resident MB | Ours ÷ this |\n"
        + "| --- " * 7
        + "|"
    )
    with service(CXR_DEVICE="cpu") as server:
        start = f"Ready in {server.seconds_to_ready:.1f} s; {server.resident_mb():.0f} MB idle."
        for kind, files in inputs.items():
            report(
                "cxr-screen",
                kind,
                load(server.url, "/screen/cardiomegaly", files, 2 * CORES, given.seconds),
                server,
            )
    for kind, files in inputs.items():
        report("Floor: decoding and graphs, no HTTP", kind, _floor(files, given.seconds))
    with _peer("stock", "/health") as server:
        for kind, files in inputs.items():
            forms = [_as_form(file) for file in files]
            report(
                "LitServe, same graphs",
                kind,
                load(server.url, "/predict", forms, 2 * CORES, given.seconds, _FORM_TYPE),
                server,
            )
    with _peer("xrv", "/openapi.json") as server:
        for name, outline in (
            ("TorchXRayVision classifier", False),
            ("TorchXRayVision classifier and segmenter", True),
        ):
            report(
                name,
                "1024 px PNG",
                load(server.url, f"/predict?outline={outline}", pngs, 2 * CORES, given.seconds),
                server,
            )
    print(f"\n{start}")


if __name__ == "__main__":
    main()
