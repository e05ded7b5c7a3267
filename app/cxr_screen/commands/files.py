"""Output files that appear whole or not at all, and never in the place of someone else's."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex

from cxr_screen.errors import StartupError


def holds_data(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def not_ours(path: Path, kind: str, detail: str = "") -> StartupError:
    return StartupError(
        f"{path} is not {kind} that cxr-screen wrote{detail}, so it is left as it is. "
        "Name another output."
    )


def check_output(path: Path, kind: str, mark: re.Pattern[bytes]) -> None:
    """Refuses before the work, not after it. One of ours has the `mark` near its start."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise StartupError(f"{path} cannot be written: it is a folder, or its folder is missing.")
    if holds_data(path):
        with path.open("rb") as file:
            if not mark.search(file.read(4096)):
                raise not_ours(path, kind)


def write_whole(path: Path, parts: Iterable[bytes]) -> None:
    if path.exists() and not path.is_file():  # a device or a pipe
        with path.open("wb") as file:
            file.writelines(parts)
        return
    path = path.resolve()
    draft = path.with_name(f".{token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.writelines(parts)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
