"""The one entry from a file's bytes to a `Film`. The service calls it in a decoder process."""

import cv2
import numpy as np
from pydicom import Dataset

from cxr_screen.errors import UnreadableImage
from cxr_screen.imaging.dicom import is_dicom, open_dicom
from cxr_screen.imaging.film import Film, Picture
from cxr_screen.imaging.framing import DETAIL_SIZE, Pixels, resize, to_bytes, working_image
from cxr_screen.imaging.limits import check_bytes
from cxr_screen.imaging.raster import open_array, open_raster

PREVIEW_SIZE = 1024


def _open(source: bytes | Dataset | Pixels) -> Picture:
    if isinstance(source, np.ndarray):
        return open_array(source)
    if isinstance(source, Dataset):
        return open_dicom(source)
    if not source:
        raise UnreadableImage("The file is empty.")
    check_bytes(len(source))
    return open_dicom(source) if is_dicom(source) else open_raster(source)


def read_film(source: bytes | Dataset | Pixels, with_preview: bool = False) -> Film:
    """Reads a file's bytes, a dataset or a 2-D array of grey values, and changes none of them."""
    picture = _open(source)
    shrunk = picture.shrunk(DETAIL_SIZE)
    if shrunk.pixels.dtype.kind == "f" and not cv2.checkRange(shrunk.pixels)[0]:
        raise UnreadableImage("The image holds pixel values that are not finite numbers.")
    square, window = working_image(shrunk.pixels)
    across, down = np.multiply(shrunk.pixels.shape[::-1], shrunk.step)
    placement = np.array(
        [
            [(window.right - window.left) * across, 0, window.left * across + shrunk.origin],
            [0, (window.bottom - window.top) * down, window.top * down + shrunk.origin],
            [0, 0, 1],
        ]
    )
    preview = _preview(picture) if with_preview else None
    return Film(square, placement, picture.width, picture.height, picture.header, preview)


def _preview(picture: Picture) -> Pixels:
    scale = PREVIEW_SIZE / max(picture.width, picture.height)
    width, height = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
    return resize(
        to_bytes(picture.shrunk(max(min(width, height) * 3 // 4, 1)).pixels), width, height
    )
