"""Finds the films in folders. Whatever might hide one is reported, not passed over."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cxr_screen.errors import StartupError, UnreadableImage
from cxr_screen.imaging.dicom import is_dicom
from cxr_screen.library.sources import read_file
from cxr_screen.runtime.shared import Buffer

OVERLAY = ".overlay.png"
# Some of these cannot be read. They are surely pictures, so each gets a row that says so.
_SUFFIXES = {
    *(".dcm", ".dicom", ".dic", ".ima", ".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".tif", ".tiff"),
    *(".bmp", ".webp", ".jp2", ".j2k", ".jxl", ".gif", ".heic", ".avif"),
}
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*")


class Entry(NamedTuple):
    path: Path
    name: Path  # within the folder that was given
    fault: str | None = None

    def load(self) -> Buffer:
        if self.fault:
            raise UnreadableImage(self.fault)
        return read_file(self.path)


def _is_film(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    with path.open("rb") as file:
        start = file.read(132)
    return is_dicom(start) or start.startswith(_SIGNATURES)


def _is_wanted(name: str) -> bool:
    return not (name.startswith(".") or name.endswith(OVERLAY) or name.upper() == "DICOMDIR")


def _walk(root: Path, roots: list[Path], seen: set[Path]) -> Iterator[Entry]:
    """In the order of the names. Each folder is entered once, by its own name if it has one."""
    waiting = [root]
    while waiting:
        path, kind = waiting.pop(), "file"
        try:
            mode = path.stat().st_mode
            if stat.S_ISDIR(mode):
                real, kind = path.resolve(), "folder"
                needless = path != root and path.is_symlink() and _leads_back(path, real, roots)
                if real not in seen and not needless:
                    seen.add(real)
                    waiting += sorted(path.iterdir(), reverse=True)
            elif stat.S_ISREG(mode) and _is_wanted(path.name) and _is_film(path):
                yield Entry(path, path.relative_to(root))
        except OSError as error:
            if kind == "folder" or _is_wanted(path.name):
                cause = f"The {kind} cannot be read: {error.strerror}."
                yield Entry(path, path.relative_to(root), cause)


def _leads_back(link: Path, target: Path, roots: list[Path]) -> bool:
    """Into a folder that is searched anyway, or above one: a loop, by way of its neighbours."""
    return any(map(target.is_relative_to, roots)) or any(
        folder.is_relative_to(target) for folder in (*roots, link.parent.resolve())
    )


def find(paths: list[Path]) -> list[Entry]:
    folders = {path: path.resolve() for path in filter(os.path.isdir, paths)}
    found, seen = dict[str, Entry](), set[Path]()
    for path in paths:
        alone = [Entry(path, Path(path.name))]
        for entry in _walk(path, [*folders.values()], seen) if path in folders else alone:
            found.setdefault(place_of(entry.path), entry)
    if not found:
        raise StartupError("No DICOM or image files were found.")
    return list(found.values())


def place_of(file: str | Path) -> str:
    """The same however the path is spelt. Links stay, since each has a row of its own."""
    return os.path.abspath(file)  # noqa: PTH100
