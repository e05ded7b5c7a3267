"""python -m benchmarks.compare: this service and its peers, in one run on the same cores."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path

import loky
from pydicom import uid

from benchmarks.films import chest, dicom, eight_bit, picture
from benchmarks.load import FORM_TYPE, RAW_TYPE, Timing, as_form, load
from benchmarks.processes import COMMAND, Server, free_port, running, service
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
_LEAST_REQUESTS = 24
_WARM_UP_SECONDS = 4  # a server may start its later workers only under load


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


class _Table:
    """Each kind of input's first row is ours."""

    def __init__(self, seconds: float, clients: int) -> None:
        self._seconds, self._clients, self._ours = seconds, clients, dict[str, float]()
        print(f"{CORES} cores, {clients} requests in flight\n")
        print("| Input | Server | Films/s | p50 ms | p99 ms | Resident MB | Ours ÷ this |")
        print("| --- " * 7 + "|")

    def add(self, kind: str, name: str, timing: Timing, memory: str = "") -> None:
        ratio = self._ours.setdefault(kind, timing.per_second) / timing.per_second
        figures = f"{timing.per_second:.3g} | {timing.p50_ms:.0f} | {timing.p99_ms:.0f}"
        print(f"| {kind} | {name} | {figures} | {memory} | {ratio:.2f} |", flush=True)

    def measure(
        self,
        name: str,
        server: Server,
        path: str,
        inputs: dict[str, list[bytes]],
        media_type: str = RAW_TYPE,
    ) -> None:
        for kind, bodies in inputs.items():
            load(server.url, path, bodies, self._clients, _WARM_UP_SECONDS, media_type)
            timing = load(
                server.url, path, bodies, self._clients, self._seconds, media_type, _LEAST_REQUESTS
            )
            self.add(kind, name, timing, f"{server.resident_mb():.0f}")


def _measure_peers(table: _Table, inputs: dict[str, list[bytes]]) -> None:
    forms = {kind: [as_form(file=file) for file in files] for kind, files in inputs.items()}
    with _peer("stock", "/health") as server:
        table.measure("LitServe, same graphs", server, "/predict", forms, FORM_TYPE)
    with _peer("eager", "/openapi.json") as server:
        table.measure("PyTorch and FastAPI, same networks", server, "/predict", forms, FORM_TYPE)
    with _peer("xrv", "/openapi.json") as server:
        for parts, outline in (("classifier", False), ("classifier and segmenter", True)):
            path, pngs = f"/predict?outline={outline}", {"PNG": inputs["PNG"]}
            table.measure(f"TorchXRayVision's {parts}", server, path, pngs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="for each row")
    parser.add_argument(
        "--pngs", type=Path, help="a folder of 1024 px PNG films; by default pydicom-data's"
    )
    parser.add_argument("--cuda", action="store_true", help="this service on a GPU, and no peers")
    given = parser.parse_args()
    pngs = (
        [path.read_bytes() for path in sorted(given.pngs.glob("*.png"))]
        if given.pngs
        else [picture(eight_bit(chest(1024)))]
    )
    inputs = {"PNG": pngs, "Mix": [dicom(chest(width), syntax) for syntax, width in _MIX.items()]}
    if given.cuda:
        subprocess.run([*COMMAND, "doctor"], check=True, env=os.environ | {"CXR_DEVICE": "cuda"})
    table = _Table(given.seconds, min(2 * CORES, 60))
    for device in ["cuda"] * given.cuda + ["cpu"]:
        with service(CXR_DEVICE=device) as server:
            start = f"Ready in {server.seconds_to_ready:.1f} s; {server.resident_mb():.0f} MB idle."
            table.measure(f"cxr-screen, {device}", server, "/screen/cardiomegaly", inputs)
    for kind, files in inputs.items():
        table.add(kind, "Floor: decoding and graphs, no HTTP", _floor(files, given.seconds))
    if not given.cuda:
        _measure_peers(table, inputs)
    print(f"\n{start}")


if __name__ == "__main__":
    main()
