"""Tells the file's faults from ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from cxr_screen.errors import UnreadableImage


def damaged(part: str) -> UnreadableImage:
    return UnreadableImage(f"The {part} is cut off or damaged.")


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Goes round a library's call on the file's bytes, and round none of our own code.

    Decoders' errors are of many types, and may quote patient data.
    """
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
            raise MemoryError from error
        raise damaged(part) from error
