"""cxr-screen screen: a row for every file, whether or not it could be screened."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from cxr_screen.commands.backends import Backend, in_process, remote
from cxr_screen.commands.tables import Row, csv_writer, jsonl_writer
from cxr_screen.errors import Refusal, StartupError, UnreadableImage
from cxr_screen.imaging.dicom import is_dicom
from cxr_screen.imaging.limits import check_bytes
from cxr_screen.settings import Settings

_OVERLAY = ".overlay.png"
_SUFFIXES = {".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}


def _is_film(path: Path) -> bool:
    if path.name.startswith(".") or path.name.endswith(_OVERLAY) or path.name.upper() == "DICOMDIR":
        return False
    try:
        with path.open("rb") as file:
            return path.suffix.lower() in _SUFFIXES or is_dicom(file.read(132))
    except OSError:
        return True  # its row will say why


def _find(paths: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Each film, and a relative name for its overlay."""
    for path in paths:
        if not path.is_dir():
            yield path, Path(path.name)
            continue
        for found in sorted(path.rglob("*")):
            if found.is_file() and _is_film(found):
                yield found, found.relative_to(path)


def _overlay_paths(names: list[Path], folder: Path) -> list[Path]:
    """Films of one name from different folders are numbered."""
    taken, paths = Counter[str](), []
    for name in names:
        earlier = taken[str(name).lower()]
        taken[str(name).lower()] += 1
        paths.append(
            folder / (f"{name}.{earlier + 1}{_OVERLAY}" if earlier else f"{name}{_OVERLAY}")
        )
    return paths


def _row(backend: Backend, path: Path, overlay_path: Path | None) -> Row:
    try:
        try:
            check_bytes(path.stat().st_size)
            data = path.read_bytes()
        except OSError as error:
            raise UnreadableImage(f"The file cannot be read: {error.strerror}.") from error
        fields, overlay = backend(data, overlay_path is not None)
    except Refusal as refusal:
        return {"file": str(path), "error": asdict(refusal.problem)}
    if overlay_path and overlay:
        overlay_path.parent.mkdir(parents=True, exist_ok=True)
        overlay_path.write_bytes(overlay)
    return {"file": str(path), **fields}


def run(arguments: Namespace, settings: Settings) -> int:
    output, folder = arguments.output, arguments.overlays
    films = dict(_find(arguments.paths))
    if not films:
        raise StartupError("No DICOM or image files were found.")
    overlays = _overlay_paths(list(films.values()), folder) if folder else [None] * len(films)
    as_csv = arguments.format == "csv" or (
        not arguments.format and output and output.suffix.lower() == ".csv"
    )

    with ExitStack() as stack:
        backend, threads = stack.enter_context(
            (remote if arguments.url else in_process)(arguments, settings)
        )
        file = sys.stdout
        if output:
            # The byte order mark is what makes spreadsheets read UTF-8.
            file = stack.enter_context(
                output.open(
                    "w",
                    encoding="utf-8-sig" if as_csv else "utf-8",
                    errors="backslashreplace",
                    newline="",
                )
            )
        write = csv_writer(file, arguments.task) if as_csv else jsonl_writer(file)
        pool = ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        rows = pool.map(lambda path, overlay: _row(backend, path, overlay), films, overlays)
        failed = 0
        for row in tqdm(
            rows, total=len(films), unit="film", disable=None if len(films) > 1 else True
        ):
            write(row)
            failed += "error" in row
    if failed:
        print(f"{failed} of {len(films)} files could not be screened.", file=sys.stderr)
    return int(failed > 0)
