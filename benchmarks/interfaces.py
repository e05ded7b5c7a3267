"""python -m benchmarks.interfaces: every route, format and door, on small and large films."""

import statistics
import subprocess
import time
import timeit
from collections import defaultdict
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
_ROUNDS, _SECONDS = 3, 0.2
_BATCH_FILMS = 100
_HEART = "/screen/cardiomegaly"


def _print(name: str, times: Iterable[float]) -> None:
    print(f"| {name} | " + " | ".join(f"{ms:.0f}" for ms in times) + " |", flush=True)


def _row(name: str, cell: Callable[[bytes], float], files: Iterable[bytes]) -> None:
    _print(name, map(cell, files))


def _requests(width: int) -> dict[str, tuple[str, bytes, str]]:
    """Each row's path, body and content type."""
    raw = dicom(film := chest(width))
    coded = {name: dicom(film, syntax) for name, syntax in _SYNTAXES.items()}
    coded["PNG"] = picture(eight_bit(film))
    others = ["/screen", *(path for name in FINDINGS if (path := f"/screen/{name}") != _HEART)]
    return {
        **{f"Cardiomegaly to `{f}`": (f"{_HEART}?format={f}", raw, RAW_TYPE) for f in FORMATS},
        **{f"Cardiomegaly from {name}": (_HEART, file, RAW_TYPE) for name, file in coded.items()},
        **{f"`{path}`": (path, raw, RAW_TYPE) for path in others},
        "`/compare`": ("/compare", as_form(prior=raw, file=raw), FORM_TYPE),
        "STOW-RS in and out": ("/dicomweb/studies", *stow_request([raw])),
    }


def _routes(server: Server) -> None:
    """Rows take turns, so that a slow spell of the machine does not fall on one of them."""
    table = defaultdict[str, list[float]](list)
    for requests in map(_requests, _WIDTHS):
        rounds = [
            [
                load(server.url, path, [body], 1, _SECONDS, content_type).p50_ms
                for path, body, content_type in requests.values()
            ]
            for _ in range(_ROUNDS)
        ]
        for name, *times in zip(requests, *rounds, strict=True):
            table[name].append(statistics.median(times))
    for name, medians in table.items():
        _print(name, medians)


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
        _row("C-STORE in and out", partial(store_ms, port), raw)


def main() -> None:
    raw = [dicom(chest(width)) for width in _WIDTHS]
    print("| Median ms, one at a time | " + " | ".join(f"{w} px" for w in _WIDTHS) + " |")
    print("| --- " * (1 + len(_WIDTHS)) + "|")
    with stow_sink() as archive, service(CXR_RESULTS_URL=archive) as server:
        _routes(server)
        if find_dcmtk("storescu"):
            _node(raw)
        _library(raw)
        _commands(server, raw)


if __name__ == "__main__":
    main()
