"""The one entry from a file's bytes to a `Film`. The service calls it in a decoder process."""

import cv2
import numpy as np
from pydicom import Dataset

from cxr_screen.errors import UnreadableImage
from cxr_screen.imaging.dicom import is_dicom, open_dicom
from cxr_screen.imaging.film import Film, Picture
from cxr_screen.imaging.framing import DETAIL_SIZE, Pixels, resize, to_bytes, working_image
from cxr_screen.imaging.limits import check_bytes
from cxr_screen.imaging.patches import check_finite
from cxr_screen.imaging.raster import open_array, open_raster

PREVIEW_SIZE = 1024


def _open(source: bytes | memoryview | Dataset | Pixels) -> Picture:
    if isinstance(source, np.ndarray):
        return open_array(source)
    if isinstance(source, Dataset):
        return open_dicom(source)
    if not source:
        raise UnreadableImage("The file is empty.")
    check_bytes(len(source))
    return open_dicom(source) if is_dicom(source) else open_raster(bytes(source))


def _with_square_pixels(pixels: Pixels, aspect: float) -> Pixels:
    height, width = pixels.shape
    if abs(aspect - 1) < 0.01:
        return pixels
    return resize(pixels, round(width / min(aspect, 1)), round(height * max(aspect, 1)))


def read_film(
    source: bytes | memoryview | Dataset | Pixels,
    with_preview: bool = False,
    preview_size: int = PREVIEW_SIZE,
) -> Film:
    """Reads a file's bytes, a dataset or a 2-D array of grey values, and changes none of them.

    A preview's longer side is `preview_size` if the source has that many pixels, and at least 1024.
    """
    picture = _open(source)
    patch, notes, display = picture.shown(DETAIL_SIZE)
    check_finite(patch.pixels)
    square, window = working_image(_with_square_pixels(patch.pixels, picture.aspect))
    down, across = np.multiply(patch.pixels.shape, patch.step)
    placement = np.array(
        [
            [(window.right - window.left) * across, 0, window.left * across + patch.left],
            [0, (window.bottom - window.top) * down, window.top * down + patch.top],
            [0, 0, 1],
        ]
    )
    preview = _preview(picture, preview_size) if with_preview else None
    size = picture.width, picture.height
    return Film(square, placement, *size, picture.header, preview, notes, display, picture.aspect)


def _preview(picture: Picture, size: int) -> Pixels:
    """The whole source, black where it is not the film."""
    longer = max(picture.width, picture.height)
    size = max(min(size, longer), PREVIEW_SIZE)
    scale = size / longer
    width, height = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
    # A larger preview is for zooming in, so it needs all of its pixels.
    detail = 1 if size > PREVIEW_SIZE else 0.75
    patch = picture.shown(max(int(min(width, height) * detail), 1)).patch
    rows, columns = patch.pixels.shape
    left, right = _reach(patch.left, columns, patch.step, scale, width)
    top, bottom = _reach(patch.top, rows, patch.step, scale, height)
    # Bilinear sampling is far quicker, and skips no pixel of a patch under twice the size.
    method = cv2.INTER_LINEAR if patch.step * scale > 0.5 else cv2.INTER_AREA
    film = cv2.resize(to_bytes(patch.pixels), (right - left, bottom - top), interpolation=method)
    return cv2.copyMakeBorder(film, top, height - bottom, left, width - right, cv2.BORDER_CONSTANT)


def _reach(start: float, count: int, step: int, scale: float, size: int) -> tuple[int, int]:
    """Where a patch starts and ends in the preview. Shrinking drops up to a block at the end."""
    first = min(max(round(start * scale), 0), size - 1)
    last = max(round((start + count * step) * scale), first + 1)
    return first, size if last + step * scale >= size else last
