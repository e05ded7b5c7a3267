"""python -m benchmarks.interfaces: every route, format and door, on small and large films."""

import statistics
import subprocess
import time
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import uid

from benchmarks.archives import find_dcmtk, store_ms, store_sink, stow_sink
from benchmarks.films import chest, dicom, eight_bit, picture
from benchmarks.load import FORM_TYPE, RAW_TYPE, as_form, load, stow_request
from benchmarks.processes import COMMAND, Server, free_port, service
from cxr_screen import Screener
from cxr_screen.findings import FINDINGS
from cxr_screen.reports.formats import FORMATS

_WIDTHS = (256, 1024, 2500, 4300)
_SYNTAXES = {
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG-LS": uid.JPEGLSLossless,
    "JPEG 2000": uid.JPEG2000Lossless,
    "HTJ2K": uid.HTJ2KLossless,
}
_SECONDS = 0.6
_BATCH_FILMS = 100
_HEART = "/screen/cardiomegaly"


def _row(name: str, cell: Callable[[bytes], float], files: Iterable[bytes]) -> None:
    print(f"| {name} | " + " | ".join(f"{cell(file):.0f}" for file in files) + " |", flush=True)


def _median_ms(server: Server, path: str, body: bytes, content_type: str = RAW_TYPE) -> float:
    return load(server.url, path, [body], 1, _SECONDS, content_type).p50_ms


def _routes(server: Server, raw: list[bytes]) -> None:
    post = partial(_median_ms, server)
    for name in FORMATS:
        _row(f"Cardiomegaly, raw DICOM to `{name}`", partial(post, f"{_HEART}?format={name}"), raw)
    for name, syntax in _SYNTAXES.items():
        files = (dicom(chest(width), syntax) for width in _WIDTHS)
        _row(f"Cardiomegaly `json`, from {name}", partial(post, _HEART), files)
    pngs = (picture(eight_bit(chest(width))) for width in _WIDTHS)
    _row("Cardiomegaly `json`, from PNG", partial(post, _HEART), pngs)
    for path in ("/screen", *(f"/screen/{name}" for name in FINDINGS)):
        _row(f"`{path}`", partial(post, path), raw)
    _row(
        "`/compare`", lambda film: post("/compare", as_form(prior=film, file=film), FORM_TYPE), raw
    )
    _row(
        "STOW-RS in and out, with a report and an image",
        lambda film: post("/dicomweb/studies", *stow_request([film])),
        raw,
    )


def _command_ms(words: list[str], file: bytes) -> float:
    with TemporaryDirectory() as name:
        (films := Path(name, "films")).mkdir()
        (films / "0").write_bytes(file)
        for index in range(1, _BATCH_FILMS):
            (films / str(index)).hardlink_to(films / "0")
        labels = "".join(f"{index},{index},{index % 2}\n" for index in range(_BATCH_FILMS))
        Path(name, "labels.csv").write_text(f"file,patient,cardiomegaly\n{labels}")
        began = time.perf_counter()
        subprocess.run([*COMMAND, *words], check=True, capture_output=True, cwd=name)
        return (time.perf_counter() - began) / _BATCH_FILMS * 1000


def _commands(server: Server, raw: list[bytes]) -> None:
    for name, words in {
        "`screen`": ["screen", "films"],
        "`screen --url`": ["screen", "films", "--url", server.url],
        "`validate`": ["validate", "films", "--labels", "labels.csv", "-o", "report.html"],
    }.items():
        title = f"{name}, each of {_BATCH_FILMS} films, with start-up"
        _row(title, partial(_command_ms, words), raw)


def _library(raw: list[bytes]) -> None:
    def median_ms(file: bytes) -> float:
        times = timeit.repeat(partial(screener.screen, file), number=1, repeat=15)
        return statistics.median(times) * 1000

    with Screener() as screener:
        _row("`Screener.screen`, all findings, with a preview", median_ms, raw)


def _node(raw: list[bytes]) -> None:
    port = free_port()
    with store_sink() as archive, service("--dicom-port", port, CXR_RESULTS_URL=archive):
        _row("C-STORE in and out, with a report and an image", partial(store_ms, port), raw)


def main() -> None:
    raw = [dicom(chest(width)) for width in _WIDTHS]
    print("| Median ms, one at a time | " + " | ".join(f"{w} px" for w in _WIDTHS) + " |")
    print("| --- " * (1 + len(_WIDTHS)) + "|")
    with stow_sink() as archive, service(CXR_RESULTS_URL=archive) as server:
        _routes(server, raw)
        if find_dcmtk("storescu"):
            _node(raw)
        _library(raw)
        _commands(server, raw)


if __name__ == "__main__":
    main()
