"""cxr-screen screen: a row for every file, whether or not it could be screened."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from cxr_screen.commands.backends import Backend, in_process, remote
from cxr_screen.commands.tables import Row, csv_writer, jsonl_writer
from cxr_screen.errors import Fault, Refusal, StartupError
from cxr_screen.findings import FINDINGS, named
from cxr_screen.imaging.dicom import is_dicom
from cxr_screen.library.ordering import in_order
from cxr_screen.library.sources import load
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
        fields, overlay = backend(load(path), overlay_path is not None)
    except (Refusal, Fault) as refusal:
        return {"file": str(path), "error": asdict(refusal.problem)}
    if overlay_path and overlay:
        overlay_path.parent.mkdir(parents=True, exist_ok=True)
        overlay_path.write_bytes(overlay)
    return {"file": str(path), **fields}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 if every file gave a result, 1 if some did not, 2 if it stopped."
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
    parser.add_argument(
        "--task",
        default="cardiomegaly",
        metavar="NAMES",
        help=f"any of {', '.join(FINDINGS)}, with commas between, or all (default: %(default)s)",
    )
    parser.add_argument("--view", choices=["PA", "AP"], help="override the header and the image")
    parser.add_argument("-o", "--output", type=Path, help="write here, not to standard output")
    parser.add_argument(
        "--format", choices=["jsonl", "csv"], help="csv if the output ends in .csv, else jsonl"
    )
    parser.add_argument(
        "--overlays", type=Path, metavar="FOLDER", help="also write a PNG for each film"
    )
    parser.add_argument("--url", help="use this running service, with the first of CXR_API_KEYS")


def run(arguments: Namespace, settings: Settings) -> int:
    arguments.findings = named(arguments.task)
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
        write = csv_writer(file, arguments.findings) if as_csv else jsonl_writer(file)
        jobs = zip(films, overlays, strict=True)
        rows = stack.enter_context(
            closing(in_order(lambda job: _row(backend, *job), jobs, threads))
        )
        failed = 0
        for row in tqdm(
            rows, total=len(films), unit="film", disable=None if len(films) > 1 else True
        ):
            write(row)
            failed += "error" in row
    if failed:
        print(f"{failed} of {len(films)} files could not be screened.", file=sys.stderr)
    return int(failed > 0)
