"""Everything that the library takes as a film."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cxr_screen.errors import InvalidRequest, UnreadableImage
from cxr_screen.imaging.limits import MAX_BYTES, check_bytes, check_pixels

if TYPE_CHECKING:
    from pydicom import Dataset

Loaded: TypeAlias = "bytes | bytearray | memoryview | Dataset | NDArray[Any]"
FilmSource: TypeAlias = "str | os.PathLike[str] | BinaryIO | Loaded"


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # a closed file gives the second
        cause = getattr(error, "strerror", None) or "it is closed or has no valid name"
        raise UnreadableImage(f"The file cannot be read: {cause}.") from error


def load(source: Any) -> Loaded:
    """What a worker can be sent. Nothing past the limits is read or copied."""
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(len(source))
        return source
    if isinstance(source, str | os.PathLike):
        with _reading(), Path(source).open("rb") as file:
            check_bytes(size := os.fstat(file.fileno()).st_size)
            return load(file.read(size or MAX_BYTES + 1))  # a pipe or a device has no size
    if isinstance(source, np.ndarray):
        check_pixels(*(1, 1, *source.shape[:2])[:-3:-1])
        return source
    if hasattr(source, "read") and not isinstance(source, TextIOBase):
        with _reading():
            content = source.read(MAX_BYTES + 1)
        return load(content)
    from pydicom import Dataset

    if isinstance(source, Dataset):
        return source
    raise InvalidRequest(
        "A film is a path, bytes, a binary file object, a pydicom Dataset or a 2-D NumPy array, "
        f"not {type(source).__name__}."
    )
