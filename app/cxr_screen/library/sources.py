"""Everything that the library takes as a film."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cxr_screen.errors import InvalidRequest, UnreadableImage
from cxr_screen.imaging.limits import MIB, check_bytes, check_pixels
from cxr_screen.runtime.shared import Buffer

if TYPE_CHECKING:
    from pydicom import Dataset

type Loaded = bytes | bytearray | memoryview | Buffer | Dataset | NDArray[Any]
type FilmSource = str | os.PathLike[str] | BinaryIO | Loaded


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # a closed file gives the second
        cause = getattr(error, "strerror", None) or "it is closed or has no valid name"
        raise UnreadableImage(f"The file cannot be read: {cause}.") from error


def _read(file: BinaryIO) -> Buffer:
    content = Buffer()
    while piece := file.read(MIB // 4):
        check_bytes(len(content) + len(piece))
        content.extend(piece)
    return content


def read_file(path: str | os.PathLike[str]) -> Buffer:
    with _reading(), Path(path).open("rb") as file:
        check_bytes(os.fstat(file.fileno()).st_size)
        return _read(file)


def load(source: Any) -> Loaded:
    """What a worker can be sent. Nothing past the limits is read or copied."""
    if isinstance(source, Buffer):
        check_bytes(len(source))
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(memoryview(source).nbytes)
        return Buffer(memoryview(source).cast("B"))
    if isinstance(source, str | os.PathLike):
        return read_file(source)
    if isinstance(source, np.ndarray):
        if source.ndim > 1:
            check_pixels(source.shape[1], source.shape[0])
        return source
    if hasattr(source, "read") and not isinstance(source, TextIOBase):
        with _reading():
            return _read(source)
    from pydicom import Dataset

    if isinstance(source, Dataset):
        # Its elements alone, since it may also hold the open file that it was read from.
        with _reading():
            alone = Dataset({tag: source.get_item(tag) for tag in list(source.keys())})
        implicit, little_endian = source.original_encoding
        alone.set_original_encoding(implicit, little_endian, source.original_character_set)
        if meta := getattr(source, "file_meta", None):
            alone.file_meta = meta
        return alone
    raise InvalidRequest(
        "A film is a path, bytes, a binary file object, a pydicom Dataset or a 2-D NumPy array, "
        f"not {type(source).__name__}."
    )
