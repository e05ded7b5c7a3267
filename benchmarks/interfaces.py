"""python -m benchmarks.interfaces: every route, format and door, on small and large films."""

import subprocess
import threading
import time
import timeit
from collections.abc import Callable
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame

from benchmarks.films import chest, dicom, eight_bit, picture, sample
from benchmarks.load import load, stow_request
from benchmarks.processes import COMMAND, Server, service
from cxr_screen.findings import FINDINGS
from cxr_screen.imaging.reader import read_film
from cxr_screen.library.pipeline import Pipeline
from cxr_screen.runtime.graphs import TRUNK
from cxr_screen.runtime.phantoms import phantoms
from cxr_screen.runtime.sessions import open_session
from cxr_screen.runtime.store import ModelStore
from cxr_screen.settings import MODELS

_WIDTHS = (256, 1024, 2500, 4300)
_SYNTAXES = {
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG-LS": uid.JPEGLSLossless,
    "JPEG 2000": uid.JPEG2000Lossless,
    "HTJ2K": uid.HTJ2KLossless,
}
_SECONDS = 0.6
_BATCH_FILMS = 100


class _Sink(BaseHTTPRequestHandler):
    """A destination that costs nothing, so that only the service is timed."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


def _row(name: str, cells: list[float]) -> None:
    print(f"| {name} | " + " | ".join(f"{cell:.0f}" for cell in cells) + " |", flush=True)


def _fastest_ms(work: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat)) * 1000


def _batch_ms(file: bytes, *options: str) -> float:
    with TemporaryDirectory() as folder:
        (Path(folder) / "0").write_bytes(file)
        for index in range(1, _BATCH_FILMS):
            (Path(folder) / str(index)).hardlink_to(Path(folder) / "0")
        began = time.perf_counter()
        subprocess.run([*COMMAND, "screen", folder, *options], check=True, capture_output=True)
        return (time.perf_counter() - began) / _BATCH_FILMS * 1000


def _doors(server: Server) -> None:
    def median_ms(path: str, body: bytes, *content_type: str) -> float:
        return load(server.url, path, [body], 1, _SECONDS, *content_type).p50_ms

    raw, memory = [dicom(chest(width)) for width in _WIDTHS], []
    for file in raw:
        median_ms("/screen/cardiomegaly", file)
        memory.append(server.resident_mb())
    print(
        "| Median ms, one request at a time | "
        + " | ".join(f"{w} px" for w in _WIDTHS)
        + " |\n"
        + "| --- " * 5
        + "|"
    )
    for task in FINDINGS:
        for reply in ("json", "overlay", "sr", "sc", "fhir"):
            _row(
                f"{task}, raw DICOM to {reply}",
                [median_ms(f"/screen/{task}?format={reply}", file) for file in raw],
            )
    for name, syntax in _SYNTAXES.items():
        _row(
            f"cardiomegaly, {name} to json",
            [median_ms("/screen/cardiomegaly", dicom(chest(w), syntax)) for w in _WIDTHS],
        )
    _row(
        "cardiomegaly, PNG to json",
        [median_ms("/screen/cardiomegaly", picture(eight_bit(chest(w)))) for w in _WIDTHS],
    )
    _row(
        "STOW-RS, raw DICOM to SR and image",
        [median_ms("/dicomweb/studies", *stow_request([file])) for file in raw],
    )
    _row(f"`screen`, a film of {_BATCH_FILMS}, with start-up", [_batch_ms(file) for file in raw])
    _row("The same with `--url`", [_batch_ms(file, "--url", server.url) for file in raw])
    _row("Resident MB after raw DICOM to json", memory)


def _stages() -> None:
    store = ModelStore(MODELS)
    engine = Pipeline(store).engine
    tensors = engine.on_cpu.examples(phantoms(1, engine.image_size)[0, 0])
    for part, graphs in engine.plan.items():
        for name in graphs.names:
            session, known = open_session(store.graph(name), "cpu"), tensors[TRUNK] | tensors[part]
            inputs = {argument.name: known[argument.name] for argument in session.get_inputs()}
            milliseconds = _fastest_ms(partial(session.run, None, inputs), 100)
            print(f"{name}: {milliseconds:.1f} ms on one core")
    path = sample("RG1_J2KR.dcm")
    full = _fastest_ms(
        partial(
            imagecodecs.jpeg2k_decode,
            get_frame(pydicom.dcmread(path).PixelData, 0, number_of_frames=1),
        ),
        3,
    )
    reduced = _fastest_ms(partial(read_film, path.read_bytes()), 5)
    print(f"RG1, lossless JPEG 2000: {full:.0f} ms to decode in full, {reduced:.0f} ms to read\n")


def main() -> None:
    _stages()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        with service(CXR_RESULTS_URL=f"http://127.0.0.1:{sink.server_port}") as server:
            _doors(server)
        sink.shutdown()


if __name__ == "__main__":
    main()
